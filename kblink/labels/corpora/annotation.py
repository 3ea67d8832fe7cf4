"""What every corpus reader yields."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

IsKnown = Callable[[str], bool]


class Annotation(NamedTuple):
    """A row of a Labels table. Offsets stay as written, so that a bad one spoils only its row."""

    text: str | None
    entity_id: list[str]
    start: str | None = None
    end: str | None = None
    mention: str | None = None


def as_table(annotations: Iterable[Annotation]) -> pl.DataFrame:
    schema = dict.fromkeys(Annotation._fields, pl.String) | {"entity_id": pl.List(pl.String)}
    return pl.DataFrame(list(annotations), schema, orient="row")
