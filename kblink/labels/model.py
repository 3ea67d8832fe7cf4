"""Labelled rows, checked against a KB."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from kblink.kb.model import read_stored
from kblink.results import Query
from kblink.tables.texts import ROW_ATTRIBUTES, attributes_of

NIL = "NIL"
"""The label of a text whose entity is not in the KB."""

TABLE = pl.Schema(
    {
        "row": pl.Int64(),
        "text": pl.String(),
        "context": pl.String(),
        "start": pl.Int64(),
        "end": pl.Int64(),
        "candidates": pl.List(pl.String),
        "entity_ids": pl.List(pl.String),
        "unknown": pl.Boolean(),
        "attributes": ROW_ATTRIBUTES,
    }
)
COMPLETE = pl.Schema(
    {name: TABLE[name] for name in ("text", "context", "start", "end", "entity_ids", "unknown")}
    | {"negated": pl.Boolean()}
)
"""The texts in which every mention is labelled: a row for each mention, or one with no span."""
PROBLEMS = pl.Schema({"row": pl.Int64(), "problem": pl.String(), "kind": pl.String()})


@dataclass(frozen=True)
class Labels:
    """The usable rows of a labelled file, and what was wrong with any. Rows count from 1.

    `entity_ids` and `candidates` hold active ids only. Empty `entity_ids` mean NIL, unless the row
    is `unknown`: it named ids, but none is in the KB. Such a row is never trained on, and counts
    as wrong in dev and test.
    """

    table: pl.DataFrame
    problems: pl.DataFrame
    unlabelled: int = 0
    """How many rows were skipped for having no label."""
    complete: pl.DataFrame = field(default_factory=COMPLETE.to_frame)

    @classmethod
    def empty(cls) -> Self:
        return cls(TABLE.to_frame(), PROBLEMS.to_frame())

    def save(self, folder: Path) -> None:
        self.table.write_parquet(
            folder / "labels.parquet", metadata={"unlabelled": str(self.unlabelled)}
        )
        self.problems.write_parquet(folder / "problems.parquet")
        if len(self.complete):
            self.complete.write_parquet(folder / "complete.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        unlabelled = int(pl.read_parquet_metadata(folder / "labels.parquet")["unlabelled"])
        has_complete = (folder / "complete.parquet").exists()
        complete = read_stored(folder, "complete") if has_complete else COMPLETE.to_frame()
        table, problems = read_stored(folder, "labels"), read_stored(folder, "problems")
        if "attributes" not in table:
            table = table.with_columns(attributes=pl.lit(None, ROW_ATTRIBUTES))
        return cls(table, problems, unlabelled, complete)


def query_of(row: Mapping[str, Any]) -> Query:
    """What a row of `Labels.table` asks."""
    given = None if row["candidates"] is None else tuple(row["candidates"])
    attributes = attributes_of(row["attributes"])
    return Query(row["text"], row["context"], row["start"], row["end"], given, attributes)
