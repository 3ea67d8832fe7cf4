"""The commands that set a workspace up: `init`, `add` and `settings`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

import typer

from kblink.cli.options import Folder, Name, find
from kblink.cli.terminal import occasionally, print_table, say
from kblink.errors import KblinkError

if TYPE_CHECKING:
    from kblink.settings import Settings
    from kblink.workspace.config import Workspace

# A source up to this size is read at once, so that its faults show before anything is written.
_READ_AT_ONCE = 8_000_000
_FILES = ("labels", "dev", "test", "cues", "synonyms", "studies.classes", "studies.word_vectors")
_MODELS = ("encoder", "reranker.model")
_READ_BY = ("sources", "format", "roots", "languages", "input_language", "synonyms", "reading.")


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR")] = None, workspace: Folder = None
) -> None:
    """Create a workspace."""
    from kblink.workspace.config import Workspace

    created = Workspace.create(folder or workspace)
    say(f"The workspace is {created.root}. Next, in that folder: kblink add NAME SOURCE")


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def add(
    name: Name,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help="Files, folders or http(s) URLs."),
    ] = None,
    format: Annotated[str | None, _option("F", "The format, if the source does not tell.")] = None,
    root: Annotated[list[str] | None, _option("ID", "Keep only this branch.")] = None,
    language: Annotated[list[str] | None, _option("TAG", "Keep this language; best first.")] = None,
    input_language: Annotated[
        str | None, _option("TAG", "The language of your texts, if it is not the KB's.")
    ] = None,
    id_column: Annotated[str | None, _option("COLUMN", "A table's column of ids.")] = None,
    name_column: Annotated[str | None, _option("COLUMN", "A table's column of names.")] = None,
    synonym_column: Annotated[list[str] | None, _option("COLUMN", "One of synonyms.")] = None,
    description_column: Annotated[
        list[str] | None, _option("COLUMN", "One of descriptions.")
    ] = None,
    attribute: Annotated[
        list[str] | None, _option("COLUMN", "One that the input may have too, such as a brand.")
    ] = None,
    require: Annotated[
        list[str] | None, _option("COLUMN", "An attribute in which an answer may not differ.")
    ] = None,
    synonyms: Annotated[str | None, _option("FILE", "Your own names and shorthand.")] = None,
    labels: Annotated[str | None, _option("FILE", "Labelled texts to train on.")] = None,
    dev: Annotated[str | None, _option("FILE", "Labelled texts to calibrate on.")] = None,
    test: Annotated[str | None, _option("FILE", "Labelled texts to report on.")] = None,
    complete_labels: Annotated[
        bool, typer.Option("--complete-labels", help="Labelled texts have all mentions labelled.")
    ] = False,
    cues: Annotated[str | None, _option("FILE", "Your own cues of negation and the like.")] = None,
    task: Annotated[
        list[str] | None, _option("map|link", "What to build; by default both.")
    ] = None,
    profile: Annotated[
        str | None, _option("NAME", "The set of defaults: fast, default, accurate or paper.")
    ] = None,
    sheet: Annotated[
        str | None,
        _option(
            "NAME",
            "The sheet of an XLSX source, or the table or query of a DuckDB one.",
            *("--sheet", "--table", "--query"),
        ),
    ] = None,
    labels_table: Annotated[str | None, _option("NAME", "The table or query of --labels.")] = None,
    dev_table: Annotated[str | None, _option("NAME", "That of --dev.")] = None,
    test_table: Annotated[str | None, _option("NAME", "That of --test.")] = None,
    vocabulary: Annotated[
        list[str] | None, _option("NAME", "Keep this source of UMLS, or vocabulary of OMOP.")
    ] = None,
    domain: Annotated[list[str] | None, _option("NAME", "Keep this domain of OMOP.")] = None,
    encoding: Annotated[str | None, _option("NAME", "The encoding of text tables.")] = None,
    assignments: Annotated[
        list[str] | None, _option("KEY=VALUE", "Any setting; KEY= restores its default.", "--set")
    ] = None,
    workspace: Folder = None,
) -> None:
    """Add a KB, or change only what is given of an existing one."""
    from kblink.tables.columns import column_key

    opened = find(workspace)
    given = {
        "sources": sources,
        "format": format,
        "roots": root,
        "languages": language,
        "input_language": input_language,
        "reading.id_column": id_column,
        "reading.name_column": name_column,
        "reading.synonym_columns": synonym_column,
        "reading.description_columns": description_column,
        "reading.attributes": attribute,
        "required_attributes": require,
        "synonyms": synonyms,
        "labels": labels,
        "dev": dev,
        "test": test,
        "complete_labels": complete_labels,
        "cues": cues,
        "tasks": task,
        "profile": profile,
        "reading.sheet": sheet,
        "labels_table": labels_table,
        "dev_table": dev_table,
        "test_table": test_table,
        "reading.vocabularies": vocabulary,
        "reading.domains": domain,
        "reading.encoding": encoding,
    }
    changes: dict[str, Any] = {key: value for key, value in given.items() if value}
    changes |= dict(map(_assignment, assignments or []))
    is_new = name not in opened.kbs
    if is_new and not changes.get("sources"):
        raise KblinkError(f"{name} is a new KB, so it needs a source: kblink add {name} SOURCE")
    if require:  # A required column need not be declared twice.
        declared = attribute or ([] if is_new else opened.settings(name).reading.attributes)
        new = [column for column in require if column_key(column) not in map(column_key, declared)]
        changes["reading.attributes"] = [*declared, *new]
    for key, value in changes.items():
        if key == "sources" and value:
            changes[key] = [opened.written(source) for source in value]
        elif value and (key in _FILES or (key in _MODELS and Path(value).is_dir())):
            changes[key] = opened.written(value)
    opened.update(name, changes, partial(_verify, opened, list(changes)))
    say(f"{'Added' if is_new else 'Changed'} {name}. Next: kblink build {name}")


def settings(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Show this KB's values.")
    ] = None,
    workspace: Folder = None,
) -> None:
    """List every setting, with its value and its meaning."""
    from kblink.settings import declared, flatten, resolve

    chosen = find(workspace).settings(name) if name else resolve({"sources": ["…"]})
    values = dict(flatten(chosen.model_dump(mode="json")))
    shown = {k: "" if v is None else json.dumps(v, ensure_ascii=False) for k, v in values.items()}
    rows = [(key, shown[key], field.description) for key, field in declared()]
    print_table(["setting", "value", "meaning"], rows)


def _assignment(written: str) -> tuple[str, Any]:
    from kblink.settings.resolve import require_declared

    key, equals, value = (part.strip() for part in written.partition("="))
    if not equals:
        raise KblinkError(f"--set takes KEY=VALUE, such as walks.lambda=0.5, not {written!r}.")
    if get_origin(require_declared(key).annotation) is list and value:
        return key, [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]
    return key, value or None


def _verify(workspace: "Workspace", changed: list[str], settings: "Settings") -> None:
    from kblink.kb.attributes import attribute_named
    from kblink.kb.read import detect_format
    from kblink.kb.synonyms import read_synonyms
    from kblink.operations.ingest import ingest, with_vocabulary
    from kblink.tables.texts import require_attribute_names
    from kblink.workspace.downloads import fetch, is_url

    require_attribute_names(settings.reading.attributes)
    for name in settings.required_attributes:
        attribute_named(name, settings.reading.attributes)
    if "schedule.cron" in changed and settings.schedule.cron:
        from kblink.pipelines.automation import build_schedule

        build_schedule("any", settings)
    if settings.encoder != "auto" and {"encoder", "pooling"} & {*changed}:
        from kblink.models.encoder.pretrained import load_pretrained, pooling_of

        folder = workspace.path(settings.encoder)
        name = str(folder) if folder.is_dir() else settings.encoder
        pooling = pooling_of(load_pretrained(name, settings.pooling))
        say(f"The encoder's pooling is {pooling}. `--set pooling=MODE` changes it.")
    for key in _FILES:
        if key in changed and (written := settings.pick((key,))[key]):
            path = workspace.path(written)
            if not path.is_file() or not path.stat().st_size:
                raise KblinkError(f"The {key} file {path} is missing or empty.")
    if "cues" in changed and settings.cues:
        from kblink.operations.cues import read_cues

        cues = read_cues(workspace.path(settings.cues), settings.reading.encoding)
        say(f"Cues of your own: {len(cues):,}.")
    if not any(key.startswith(_READ_BY) for key in changed):
        return
    for url in filter(is_url, settings.sources):
        fetch(url, workspace.path(url), settings.download_seconds, occasionally())
    sources = [workspace.path(source) for source in settings.sources]
    found = detect_format(sources, settings.format)
    files = [
        file for source in sources for file in (source.rglob("*") if source.is_dir() else [source])
    ]
    if sum(file.stat().st_size for file in files if file.is_file()) <= _READ_AT_ONCE:
        own = workspace.path(settings.synonyms) if settings.synonyms else None
        ingested, _, chosen = with_vocabulary(
            ingest(sources, settings, occasionally()), own, settings
        )
        active = ingested.kb.entities["active"].sum()
        say(f"The source has the format {found}, and {active:,} active entities.")
        for subject, choice in chosen.items():
            say(f"{subject.capitalize()}: {choice}.")
    elif settings.synonyms:
        read_synonyms(workspace.path(settings.synonyms), settings.reading.encoding)
