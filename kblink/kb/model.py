"""The four tables that every reader yields."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self

import polars as pl

IS_A = "is_a"

NameKind = Literal["preferred", "own", "exact", "narrow", "broad", "related"]
"""`own` is a name that the user added to the KB."""
DescriptionKind = Literal["definition", "comment", "example"]

_STRINGS = pl.List(pl.String)
ENTITIES = pl.Schema(
    {
        "entity_id": pl.String(),
        "name": pl.String(),
        "active": pl.Boolean(),
        "replaced_by": _STRINGS,
        "consider": _STRINGS,
        "alt_ids": _STRINGS,
        "types": _STRINGS,
        "popularity": pl.Float64(),
    }
)
TEXTS = pl.Schema(dict.fromkeys(["entity_id", "text", "kind", "language"], pl.String()))
EDGES = pl.Schema(dict.fromkeys(["subject_id", "predicate", "object_id"], pl.String()))


@dataclass(frozen=True)
class KnowledgeBase:
    """A KB as four tables, sorted and without duplicates, so equal content gives equal files.

    Every entity has one `preferred` row in `names`, equal to its `name`. Lists are empty rather
    than null; `popularity` and `language` are null where the source gives none. Both ends of an
    edge are in `entities`. `replaced_by` can be followed blindly, while `consider` needs a person.
    """

    entities: pl.DataFrame
    names: pl.DataFrame
    descriptions: pl.DataFrame
    edges: pl.DataFrame

    def save(self, folder: Path) -> None:
        for table in fields(self):
            getattr(self, table.name).write_parquet(folder / f"{table.name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(read_stored(folder, table.name) for table in fields(cls)))


def read_stored(folder: Path, table: str) -> pl.DataFrame:
    return pl.read_parquet(folder / f"{table}.parquet", glob=False)
