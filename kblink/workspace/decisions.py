"""Reviewers' decisions on disk: one file for each review, which is never changed or removed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.labels.model import NIL
from kblink.workspace.files import Damaged, read_record, sync, write_record

SUFFIX = ".review.json"

_TABLE = pl.Schema(
    {
        "text": pl.String(),
        "context": pl.String(),
        "start": pl.Int64(),
        "end": pl.Int64(),
        "entity_id": pl.String(),
        "author": pl.String(),
        "decided_at": pl.String(),
    }
)


class Decision(NamedTuple):
    text: str
    context: str | None
    start: int | None
    end: int | None
    entity_ids: list[str]
    """Any of them is right, and the first is the answer. None at all means NIL."""
    author: str
    decided_at: str
    namesakes: Sequence[str] = ()
    """For a phrase decided as NIL, the entities that had it as a name, which were turned down."""


def review_files(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob(f"[0-9]*-*{SUFFIX}"))


def read_decisions(files: Sequence[Path]) -> list[Decision]:
    decisions = []
    for path in files:
        try:
            decisions += [Decision(**row) for row in read_record(path)["decisions"]]
        except (Damaged, KeyError, TypeError):
            raise KblinkError(
                f"{path} is damaged, and no build can make decisions again. Restore it from a "
                "backup, or move it away and hand its table to `kblink review` once more."
            ) from None
    return decisions


def append_review(folder: Path, decisions: Sequence[Decision], source: str) -> None:
    """The caller holds the KB's `decisions` lock. Files are numbered, since clocks can go back."""
    number = max((int(path.name.partition("-")[0]) for path in review_files(folder)), default=0)
    path = folder / f"{number + 1:06}-{decisions[0].decided_at[:10]}{SUFFIX}"
    write_record(path, {"source": source, "decisions": [each._asdict() for each in decisions]})
    for parent in folder.parents[:2]:  # The first review makes the folders too.
        sync(parent)


def decision_table(decisions: Sequence[Decision]) -> pl.DataFrame:
    """As a Labels table, with the author and the time."""
    rows = [(*d[:4], "|".join(d.entity_ids) or NIL, d.author, d.decided_at) for d in decisions]
    table = pl.DataFrame(rows, schema=_TABLE, orient="row")
    return table.with_columns(pl.col("decided_at").str.to_datetime("%FT%T%.f+00:00"))
