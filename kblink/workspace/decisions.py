"""Reviewers' decisions on disk: one file for each review, which is never changed or removed."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.labels.model import NIL
from kblink.results import Attributes
from kblink.system.atomic import sync
from kblink.tables.texts import attributes_cell
from kblink.workspace.files import Damaged, read_record, write_record
from kblink.workspace.schemas import DECISIONS

SUFFIX = ".review.json"
_REVIEW = re.compile(rf"[0-9]+-.*{re.escape(SUFFIX)}")
_UPGRADES = [lambda record: None] * 3
_ADDED_IN = {"all_of": 2, "attributes": 3, "comment": 4, "withdrawn": 4}
"""The format that added each of these fields, whose default is what earlier formats meant."""


class Decision(NamedTuple):
    text: str
    context: str | None
    start: int | None
    end: int | None
    entity_ids: list[str]
    """The right entities, of which the first is the answer. An empty list means NIL."""
    author: str
    decided_at: str
    namesakes: Sequence[str] = ()
    """For a phrase decided as NIL, the entities that had it as a name, which were turned down."""
    all_of: bool = False
    """Whether the phrase says every one of `entity_ids`. Otherwise any one of them is right."""
    attributes: Attributes = ()
    comment: str = ""
    withdrawn: bool = False
    """Whether it only takes back the decision before it, so that the models answer again."""


def now() -> str:
    """The time as `decided_at` holds it."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def review_names(folder: Path) -> list[str]:
    """The names of a KB's reviews, oldest first. `Path.glob` is several times slower."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return sorted(filter(_REVIEW.fullmatch, names))


def review_files(folder: Path) -> list[Path]:
    return [folder / name for name in review_names(folder)]


def read_decisions(files: Sequence[Path]) -> list[Decision]:
    decisions = []
    for path in files:
        try:
            for row in read_record(path, _UPGRADES)["decisions"]:
                attributes = tuple(row.pop("attributes", {}).items())
                decisions.append(Decision(**row, attributes=attributes))
        except (Damaged, KeyError, TypeError, AttributeError):
            raise KblinkError(
                f"{path} is damaged, and no build can make decisions again. Restore it from a "
                "backup, or move it away and hand its table to `kblink review` once more."
            ) from None
    return decisions


def append_review(folder: Path, decisions: Sequence[Decision], source: str) -> None:
    """Write a review as the next numbered file. The caller holds the KB's `decisions` lock."""
    number = max((int(name.partition("-")[0]) for name in review_names(folder)), default=0)
    path = folder / f"{number + 1:06}-{decisions[0].decided_at[:10]}{SUFFIX}"
    rows = [each._asdict() | {"attributes": dict(each.attributes)} for each in decisions]
    # The oldest format that holds them, so that an earlier kblink can still read the workspace.
    version = max([1, *(added for key, added in _ADDED_IN.items() if any(r[key] for r in rows))])
    rows = [{key: row[key] for key in row if _ADDED_IN.get(key, 1) <= version} for row in rows]
    write_record(path, {"source": source, "decisions": rows}, version)
    for parent in folder.parents[:2]:  # The first review makes the folders too.
        sync(parent)


def decision_table(decisions: Sequence[Decision]) -> pl.DataFrame:
    """The decisions as a Labels table, with the author and the time. A withdrawal has no id."""
    rows = [
        (
            *d[:4],
            None if d.withdrawn else "|".join(d.entity_ids) or NIL,
            d.author,
            d.decided_at,
            d.all_of,
            attributes_cell(d.attributes),
            d.comment or None,
        )
        for d in decisions
    ]
    table = pl.DataFrame(rows, schema=DECISIONS, orient="row")
    return table.with_columns(pl.col("decided_at").str.to_datetime("%FT%T%.f+00:00"))
