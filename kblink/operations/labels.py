"""The step that reads a labelled file."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from kblink.engine.decisions import Decisions, Subject, subject_of
from kblink.kb.entities import Entities
from kblink.kb.wikitext import Split
from kblink.labels.check import check_labels
from kblink.labels.complete import with_decided, with_phrases
from kblink.labels.model import Labels, query_of
from kblink.labels.read import read_labels
from kblink.system.compression import plain_suffix
from kblink.tables.database import DATABASES
from kblink.workspace.decisions import SUFFIX, decision_table, read_decisions
from kblink.workspace.step import Check, Step, Summary

_SHOWN = 5


def build_labels(step: Step, split: Split = "labels") -> Summary:
    """Store the labels of the step's labelled file, overridden by the decisions of its reviews."""
    reviews = [file for file in step.files if file.name.endswith(SUFFIX)]
    path = next((file for file in step.files if file not in reviews), None)
    own, entities = Labels.empty(), Entities.load(step.inputs["entities"])
    if path is not None:
        step.progress(f"Reading the labels in {path.name}")
        encoding, sheet = step.settings.reading.encoding, step.settings.labels_sheet
        sheet = (
            getattr(step.settings, f"{split}_table") if plain_suffix(path) in DATABASES else sheet
        )
        types, complete = step.settings.reading.mention_types, step.settings.complete_labels
        own = read_labels(
            path,
            entities,
            encoding=encoding,
            sheet=sheet,
            types=types,
            complete=complete,
            split=split,
        )
    labels = _with_decisions(own, reviews, entities) if reviews else own
    (with_phrases(labels) if len(labels.complete) else labels).save(step.output)
    table = labels.table
    mentions = table["start"].count()
    kinds = labels.problems.group_by("kind").len().sort("kind")
    facts = {
        "phrases": table.height - mentions,
        "mentions": mentions,
        "nil": table.filter(pl.col("entity_ids").list.len() == 0, ~pl.col("unknown")).height,
        "decisions": table.filter(pl.col("row") > (own.table["row"].max() or 0)).height,
        "unlabelled": labels.unlabelled,
        "problems": labels.problems.height,
    } | {f"{kind.replace(' ', '_')}s": count for kind, count in kinds.iter_rows()}
    preview = table.head(_SHOWN).select(
        "row",
        pl.col("text").str.head(200),
        mention=pl.col("text").str.slice("start", pl.col("end") - pl.col("start")),
        entity_ids=pl.col("entity_ids").list.join("|"),
    )
    return Summary(facts, preview.to_dicts(), checks={"usable": _usable(own, path)})


def _with_decisions(labels: Labels, reviews: list[Path], entities: Entities) -> Labels:
    in_force = Decisions(read_decisions(reviews)).in_force
    table = decision_table(list(in_force.values()))
    asked = table.select("text", "context", "start", "end", "entity_id")
    decided = check_labels(asked, entities).table
    decided = decided.with_columns(table["attributes"].gather(decided["row"] - 1))
    decided = decided.filter(~pl.col("unknown")).with_columns(
        pl.col("row") + pl.lit(labels.table["row"].max() or 0)
    )
    subjects = set(_subjects(decided))
    kept = pl.Series([each not in subjects for each in _subjects(labels.table)], dtype=pl.Boolean)
    table, complete = pl.concat([labels.table.filter(kept), decided]), labels.complete
    return replace(labels, table=table, complete=with_decided(complete, decided))


def _subjects(table: pl.DataFrame) -> list[Subject]:
    """The phrase or mention that each row labels, by which a decision replaces a label."""
    return [subject_of(query_of(row)) for row in table.iter_rows(named=True)]


def _usable(labels: Labels, path: Path | None) -> Check:
    if path is None:
        return Check.unmeasured("No labels were given.")
    problems = labels.problems
    if problems.height:
        first = problems.head(_SHOWN).select(pl.format("row {}: {}", "row", "problem")).to_series()
        return Check(
            False,
            f"{path.name} has problems in {problems['row'].n_unique():,} of its rows, all listed "
            f"in problems.parquet. The first: {'; '.join(first)}.",
        )
    if labels.table.is_empty():
        return Check(False, f"{path.name} has no labelled rows. Fill in its entity_id column.")
    return Check(True, f"All {labels.table.height:,} labelled rows are usable.")
