"""Records the decisions that reviewers filled in on a review file."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.engine.decisions import Subject, subject_of
from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.labels.check import check_labels, label_rows
from kblink.labels.model import NIL
from kblink.tables.columns import as_lists, find_column, without
from kblink.tables.own_output import TEXT_COLUMN, as_labels
from kblink.tables.read import read_table
from kblink.tables.texts import TEXTS_COLUMNS, attributes_of
from kblink.workspace import warehouse
from kblink.workspace.decisions import Decision, append_review, now

# A space is needed after a comma or plus sign between digits: "1,200" and "4E+17" are numbers.
_ID_IN_A_LIST = re.compile(r"(?:[^\s,;+]|[,+](?=\d))+")


@dataclass(frozen=True)
class Review:
    """What became of the rows of one review file."""

    recorded: int
    known: int
    """Decisions that were in force already."""
    blank: int
    refused: dict[int, str]
    """The reason, by row. Rows count from 1, below the header."""
    replaced: dict[int, Decision]
    """The decisions of other reviewers that no longer hold, by the row that replaced each."""


def read_review(path: Path, column: str | None, sheet: str | None, encoding: str) -> pl.DataFrame:
    expect = (column or "text", *TEXTS_COLUMNS, "entity_id", TEXT_COLUMN)
    table = read_table(path, expect=expect, sheet=sheet, encoding=encoding)
    if not column and "match_status" in table and not find_column(table, TEXT_COLUMN):
        logging.getLogger(__name__).warning(
            "%s names no column, so `text` is read. If `map` had --column, repeat it.", path
        )
    return without(as_labels(table, path, column), "candidates")


def has_unrecorded(answerer: Answerer, table: pl.DataFrame) -> bool:
    """Whether a review file has a filled-in row that was never recorded as a decision."""
    if not as_lists(table[str(find_column(table, "entity_id"))]).list.len().sum():
        return False
    _, decisions, refused = _decisions(table, answerer.entities, "")
    filled = {(subject, tuple(each.entity_ids)) for subject, (_, each) in decisions.items()}
    return bool(refused or filled - answerer.decisions().made)


def record_review(
    answerer: Answerer, table: pl.DataFrame, author: str, source: str, revert: bool
) -> Review:
    """Record each valid row as a decision. A corrected file then adds only what was missing."""
    try:
        blank, decisions, refused = _decisions(table, answerer.entities, author)
    except KblinkError as error:
        hint = "" if find_column(table, "text") else " Or name the text with --column."
        raise KblinkError(f"{source}: {error}{hint}") from None
    workspace, store = answerer.workspace, answerer.store
    with store.lock("decisions"):
        history = answerer.decisions()
        new, known, replaced = [], 0, {}
        for subject, (row, decision) in decisions.items():
            latest = history.in_force.get(subject)
            decision = decision._replace(namesakes=answerer.namesakes(decision))
            is_same = latest and latest.entity_ids == decision.entity_ids
            was_replaced = not is_same and (subject, tuple(decision.entity_ids)) in history.made
            # A file that was recorded as "any of these" keeps that meaning when handed in again.
            is_same = is_same and not (revert and latest and latest.all_of != decision.all_of)
            if latest and is_same and set(decision.namesakes) <= set(latest.namesakes):
                known += 1
            elif was_replaced and not revert:
                refused[row] = (
                    f"{(latest or history.history(decision)[-1]).author} has decided otherwise "
                    "since this answer was given. To bring it back, pass --revert"
                )
            else:
                new.append(decision)
                if latest and not is_same and latest.author != author:
                    replaced[row] = latest
        if new:
            append_review(workspace.decisions(store.kb), new, source)
    warehouse.refresh(workspace)
    return Review(len(new), known, blank, dict(sorted(refused.items())), replaced)


def _decisions(
    table: pl.DataFrame, entities: Entities, author: str
) -> tuple[int, dict[Subject, tuple[int, Decision]], dict[int, str]]:
    """The count of blank rows, each subject's row and decision, and why any row is refused."""
    written = [_listed(ids or [], entities) for ids in label_rows(table)["entity_ids"].to_list()]
    column = pl.Series(find_column(table, "entity_id"), written, pl.List(pl.String))
    labels = check_labels(table.with_columns(column), entities)
    time = now()
    unknown = labels.table.filter("unknown")["row"].implode()
    faults = labels.problems.filter((pl.col("kind") != "retired id") | pl.col("row").is_in(unknown))
    refused: dict[int, str] = dict(faults["row", "problem"].iter_rows())
    by_subject: dict[Subject, dict[int, Decision]] = defaultdict(dict)
    columns = ["row", "text", "context", "start", "end", "entity_ids", "attributes"]
    for row, text, context, start, end, ids, values in labels.table[columns].iter_rows():
        meant = {i: entities.meant_by(i) for i in written[row - 1]}
        all_of = start is None and len({tuple(each) for each in meant.values() if each}) > 1
        if all_of and (split := [i for i in meant if len(meant[i]) > 1]):
            choices = ", ".join(meant[split[0]])
            refused.setdefault(row, f"{split[0]} is retired. Give those that apply of {choices}")
        if row not in refused:
            decision = Decision(
                text, context, start, end, ids, author, time, (), all_of, attributes_of(values)
            )
            by_subject[subject_of(decision)][row] = decision
    decisions = {}
    for subject, rows in by_subject.items():
        lists = (sorted(d.entity_ids) if d.all_of else d.entity_ids for d in rows.values())
        answers = sorted({"|".join(ids) or NIL for ids in lists})
        if len(answers) == 1:
            decisions[subject] = next(iter(rows.items()))
        else:
            conflict = f"{subject[0][:80]!r} is decided both as {answers[0]} and as {answers[1]}"
            refused |= dict.fromkeys(rows, conflict)
    return labels.unlabelled, decisions, refused


def _listed(written: list[str], entities: Entities) -> list[str]:
    """A cell's ids. People also list them with commas, semicolons, plus signs or spaces."""
    if len(written) != 1 or entities.find(written[0]):
        return written
    ids = _ID_IN_A_LIST.findall(written[0])
    return ids if len(ids) > 1 and all(map(entities.find, ids)) else written
