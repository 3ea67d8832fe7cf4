"""The commands `map` and `link`."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kblink.cli.options import AnswersOutput, Folder, Name, Raw, find
from kblink.cli.terminal import occasionally, print_table, say
from kblink.errors import KblinkError
from kblink.kernels.compiled import interpreted
from kblink.results import Match, Part

if TYPE_CHECKING:
    import polars as pl

    from kblink.engine.answerer import Answerer
    from kblink.serving.batch import Layout
    from kblink.settings.resolve import Task
    from kblink.tables.source import Source

_FEW_TEXTS, _SHORT_RANKING, _SMALL_KB = 3, 20, 50_000
"""Up to these sizes, plain Python finishes before the compiled kernels would have loaded."""

Texts = Annotated[list[str] | None, typer.Argument(metavar="TEXT", show_default=False)]
Input = Annotated[
    Path | None,
    typer.Option("--input", metavar="FILE", help="A table of texts; - is standard input."),
]
Column = Annotated[
    list[str] | None, typer.Option(metavar="C", help="The column that holds the text.")
]
Top = Annotated[
    int | None, typer.Option(metavar="K", help="The length of each ranking; 5 by default.")
]
Under = Annotated[str | None, typer.Option(metavar="ID", help="Answer within this branch.")]
Sheet = Annotated[
    str | None,
    typer.Option(
        *("--sheet", "--table", "--query"),
        metavar="NAME",
        help="The sheet of an XLSX input, or the table or query of a DuckDB file.",
    ),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of the input.")]
Context = Annotated[str | None, typer.Option(metavar="TEXT", help="The document around each TEXT.")]
ForReview = Annotated[
    bool,
    typer.Option("--for-review", help="Add `entity_id` to fill in, and put doubtful rows first."),
]
Distinct = Annotated[
    bool,
    typer.Option(
        "--distinct", help="A review file with one row for each text, and candidates' definitions."
    ),
]
Attribute = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KB_COLUMN=INPUT_COLUMN",
        help="Read an attribute from a column of another name. Beside TEXT, give its value.",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Write over a file that may hold decisions.")]


def last_column(columns: list[str] | None) -> str | None:
    """The last `--column`, with a warning if others were given."""
    if columns and len(set(columns)) > 1:
        say(f"--column was given more than once. Only the last, {columns[-1]!r}, is read.")
    return columns[-1] if columns else None


def map_(
    name: Name,
    texts: Texts = None,
    input_file: Input = None,
    output: AnswersOutput = None,
    column: Column = None,
    top: Top = None,
    under: Under = None,
    model: Annotated[str, typer.Option(metavar="hybrid|ms-lstm")] = "hybrid",
    attribute: Attribute = None,
    context: Context = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    for_review: ForReview = False,
    distinct: Distinct = False,
    force: Force = False,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Map each whole phrase to an entity."""
    answerer, given = _prepare(workspace, name, texts, context, input_file, column, sheet, encoding)
    if attribute:
        given = _with_attributes(given, attribute, answerer)
    layout = _layout(for_review, distinct)
    _answer(answerer, "map", given, output, raw, layout, force, top, under=under, model=model)


def link(
    name: Name,
    texts: Texts = None,
    input_file: Input = None,
    output: AnswersOutput = None,
    column: Column = None,
    top: Top = None,
    under: Under = None,
    nested: Annotated[
        bool, typer.Option("--nested", help="Also give mentions that lie inside longer ones.")
    ] = False,
    context: Context = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    for_review: ForReview = False,
    distinct: Distinct = False,
    force: Force = False,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Link each mention in a text to an entity."""
    answerer, given = _prepare(workspace, name, texts, context, input_file, column, sheet, encoding)
    layout = _layout(for_review, distinct)
    _answer(answerer, "link", given, output, raw, layout, force, top, under=under, nested=nested)


def _layout(for_review: bool, distinct: bool) -> "Layout":
    return "distinct" if distinct else "review" if for_review else "plain"


def _prepare(
    workspace: Path | None,
    name: str,
    texts: list[str] | None,
    context: str | None,
    input_file: Path | None,
    column: list[str] | None,
    sheet: str | None,
    encoding: str,
) -> "tuple[Answerer, Source | pl.DataFrame]":
    if bool(texts) == bool(input_file):
        raise KblinkError("Give either some texts or --input FILE.")
    if input_file and context:
        raise KblinkError("--context goes with texts. In a file, give each row a `context` column.")
    import polars as pl

    from kblink.engine.answerer import Answerer

    answerer = Answerer(find(workspace), name)
    if input_file:
        from kblink.tables.source import Source

        return answerer, Source(input_file, last_column(column), sheet, encoding)
    if texts and len(texts) == 1 and "." in texts[0] and os.path.isfile(texts[0]):  # noqa: PTH113
        say(f"Taking {texts[0]!r} as a text. To read that file, put --input before it.")
    table = pl.DataFrame({"text": [text.encode(errors="replace").decode() for text in texts or []]})
    return answerer, table.with_columns(context=pl.lit(context)) if context else table


def _with_attributes(
    given: "Source | pl.DataFrame", written: list[str], answerer: "Answerer"
) -> "Source | pl.DataFrame":
    """A file with its columns paired, or typed texts with a column for each value."""
    import polars as pl

    from kblink.kb.attributes import attribute_named

    pairs: dict[str, str] = {}
    for entry in written:
        name, equals, other = (part.strip() for part in entry.partition("="))
        if not other and (equals or isinstance(given, pl.DataFrame)):
            raise KblinkError(f"--attribute {entry!r} lacks its right side, as in brand=Maker.")
        name = attribute_named(name, list(answerer.entities.attribute_kinds))
        if pairs.setdefault(name, other or name) != (other or name):
            raise KblinkError(f"--attribute gives {name!r} twice. Keep one.")
    if isinstance(given, pl.DataFrame):
        return given.with_columns(pl.lit(value).alias(name) for name, value in pairs.items())
    return replace(given, attributes=pairs)


def _answer(
    answerer: "Answerer",
    task: "Task",
    given: "Source | pl.DataFrame",
    output: Path | None,
    raw: bool,
    layout: "Layout",
    force: bool,
    top: int | None,
    **options: Any,
) -> None:
    import polars as pl

    review = layout != "plain"
    if top is not None:
        options["top"] = top
    if isinstance(given, pl.DataFrame) and not output and not review:
        _show(answerer, task, given, options)
        return
    from kblink.serving.batch import answer_file, output_writer
    from kblink.serving.chunks import Columns, answer_chunk
    from kblink.serving.overwrites import check_output
    from kblink.workspace import warehouse

    source, output = None if isinstance(given, pl.DataFrame) else given, output or Path("-")
    check_output(answerer, task, source, output, review, force)
    with output_writer(output, answerer, raw=raw or None, layout=layout) as write:
        if isinstance(given, pl.DataFrame):
            write(answer_chunk(task, Columns(), options, answerer, 1, given))
            return
        summary = answer_file(answerer, task, given, write, progress=occasionally(), **options)
    warehouse.refresh(answerer.workspace)
    if summary.stale_rows:
        say(summary.stale)
    if task == "map" and (lacking := answerer.entities.attribute_kinds.keys() - summary.attributes):
        say(
            f"No row has a value for {', '.join(sorted(lacking))}, so only the texts were searched "
            "for that. To read a column of another name, use --attribute KB_COLUMN=INPUT_COLUMN."
        )
    statuses = summary.statuses
    each = f": {counted(statuses)}" if statuses else ""
    say(f"{statuses.total():,} answers from release {answerer.release}{each}.")


def counted(statuses: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items())) or "none"


def _show(
    answerer: "Answerer", task: "Task", given: "pl.DataFrame", options: dict[str, Any]
) -> None:
    """Print the answers. Importing the file writers and the warehouse would double its time."""
    from kblink.tables.texts import read_queries

    attributes = answerer.entities.attribute_columns()
    queries = read_queries(given, None, spans=task == "link", attributes=attributes)
    found: list[tuple[list[Any], Match]]
    if task == "map":
        header = ["text"]
        is_small = len(queries) <= _FEW_TEXTS and options.get("top", 0) <= _SHORT_RANKING
        with interpreted() if is_small and len(answerer.entities) <= _SMALL_KB else nullcontext():
            matches = answerer.map(queries, **options)
        found = [([text], match) for text, match in zip(given["text"], matches, strict=True)]
    else:
        header, linked = ["row", "start", "end", "mention"], answerer.link(queries, **options)
        found = [([n, k.start, k.end, k.mention], k) for n, ks in enumerate(linked, 1) for k in ks]
    rows: list[list[Any]] = []
    for cells, match in found:
        answer = [match.match_id, match.match_name, f"{match.match_confidence:.3f}"]
        said = [match.match_status, match.match_assertion, match.match_evidence]
        rows.append([*cells, *answer, *said])
        parts = match.match_parts if task == "map" and len(match.match_parts) > 1 else []
        rows += [_part_row(cells[0], part) for part in parts]
        shown = {match.match_id, *(part["id"] for part in parts)}
        rows += [
            [
                *[""] * len(header),
                each["id"],
                each["name"],
                "",
                "",
                "",
                f"score {each['score']:.3f}",
            ]
            for each in match.match_ranking
            if "top" in options and each["id"] not in shown
        ]
    if rows:
        print_table([*header, "id", "name", "confidence", "status", "assertion", "evidence"], rows)
    else:
        say("No mention was found.")


def _part_row(text: str, part: Part) -> list[str]:
    words, confidence = text[part["start"] : part["end"]], f"{part['confidence']:.3f}"
    return [f"  {words}", part["id"], part["name"], confidence, "", part["assertion"], "a part"]
