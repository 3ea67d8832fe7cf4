"""A release's own files: what it changes, as tables and as a section of its report."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import jinja2
import polars as pl

from kblink.engine.answerer import Answerer
from kblink.engine.engine import load_engine
from kblink.kb.entities import Entities
from kblink.operations.changes import RemovedEntities, edited_entities, entity_changes
from kblink.operations.impact import impact
from kblink.operations.ingest import ingest
from kblink.system.atomic import replacing
from kblink.workspace.batches import KINDS
from kblink.workspace.config import Workspace
from kblink.workspace.files import Damaged, parquet_names, read_parquet
from kblink.workspace.releases import CHANGES, REPORT_PAGE, Release
from kblink.workspace.store import Store

_ROWS_SHOWN = 100


def write_notes(
    workspace: Workspace,
    kb: str,
    previous: Release | None,
    release: Release,
    verdict: str,
    progress: Callable[[str], None],
) -> None:
    settings, store = workspace.settings(kb), workspace.store(kb)
    if previous is None or previous.damaged(store, ["entities"]):
        damaged = f"Release {release.previous} is damaged, so nothing could be compared."
        _write_page(store, release, [damaged if previous else "This is the first release."])
        return
    old, new = Answerer(workspace, kb, previous), Answerer(workspace, kb, release)
    if previous.damaged(store):  # Only its entities and their names are needed.
        old.engine = load_engine({"entities": old.engine.outputs["entities"]}, kb)

    def whole() -> Entities:
        if not settings.roots:
            return new.entities
        sources = [workspace.path(source) for source in settings.sources]
        uncut = ingest(sources, settings.model_copy(update={"roots": []}), progress).kb
        return Entities(uncut.entities, uncut.edges)

    removed = RemovedEntities(new.entities, whole)
    changes, differing = entity_changes(old.entities, removed), impact(old, new, removed, progress)
    for name, table in (("entity_changes", changes), ("impact", differing)):
        with replacing(release.own_folder(store) / f"{name}.parquet") as draft:
            table.write_parquet(draft)
    asked = any(parquet_names(store.folder / KINDS[task]) for task in new.engine.tasks)
    earlier = _listed_before(differing, previous.own_folder(store))
    edits = edited_entities(old.engine.outputs["entities"], new.engine.outputs["entities"])
    sentences = [
        _of_the_kb(previous.release_id, changes, edits),
        _of_the_answers(previous.release_id, earlier)
        if asked
        else "No file has been answered yet, so no earlier answer can differ.",
        f"The check before the release: {verdict}",
    ]
    mention = pl.col("text").str.slice(pl.col("start"), pl.col("end") - pl.col("start"))
    answers = differing.select(
        "reason", pl.coalesce(mention, "text"), "old_id", "old_name", "new_id", "new_name"
    )
    replaced_by = pl.col("replaced_by").list.join(", ").replace("", None)
    _write_page(
        store,
        release,
        sentences,
        changes=_grouped(changes.with_columns(replaced_by), "change"),
        impact=_grouped(answers.filter(~earlier), "reason"),
        earlier=_grouped(answers.filter(earlier), "reason"),
    )


def _listed_before(differing: pl.DataFrame, previous: Path) -> pl.Series:
    """Whether each difference is one that the release before had too, and so is not this one's."""
    same = "text", "task", "context", "start", "end", "old_id", "new_id"
    before = set()
    with suppress(Damaged):
        before = set(read_parquet(previous / "impact.parquet").select(same).iter_rows())
    return pl.Series(
        [row in before for row in differing.select(same).iter_rows()], dtype=pl.Boolean
    )


def _of_the_kb(previous: str, changes: pl.DataFrame, edits: Mapping[str, int]) -> str:
    counts = changes["change"].value_counts().sort("change").rows()
    parts = [f"{count:,} {change}" for change, count in counts]
    parts += [f"{count:,} with other {what}" for what, count in edits.items() if count]
    if not parts:
        return f"The KB is as it was in {previous}. Only its labels, settings or models differ."
    return f"Entities, compared with {previous}: {', '.join(parts)}."


def _of_the_answers(previous: str, is_earlier: pl.Series) -> str:
    new, old = int((~is_earlier).sum()), int(is_earlier.sum())
    said = f"Texts of earlier files that this release answers otherwise: {new or 'none'}."
    return said + f" Those that {previous} already answered otherwise: {old:,}." * bool(old)


def _write_page(store: Store, release: Release, sentences: list[str], **lists: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kblink", "operations"), autoescape=True
    )
    section = environment.get_template("changes.html").render(
        release=release, sentences=sentences, shown=_ROWS_SHOWN, **lists
    )
    page = (release.folders(store)["report"] / REPORT_PAGE).read_text(encoding="utf-8")
    with replacing(release.own_folder(store) / REPORT_PAGE) as draft:
        draft.write_text(page.replace(CHANGES, section, 1), encoding="utf-8")


def _grouped(table: pl.DataFrame, by: str) -> list[tuple[str, pl.DataFrame]]:
    """Each group without the columns that are empty in it."""
    return [
        (key, group.select(column for column in group.drop(by) if column.count()))
        for (key,), group in table.group_by(by, maintain_order=True)
    ]
