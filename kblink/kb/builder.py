"""Collect a reader's facts: in any order, with duplicates and dangling references allowed."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.model import EDGES, TEXTS, DescriptionKind, NameKind
from kblink.settings.reading import Reading

MAX_WARNINGS = 50
GENUS = "genus of a definition"
"""The predicate from a defined class to its genus: `is_a` if it has no other parent."""

ListColumn = Literal["replaced_by", "consider", "alt_ids", "types"]

_ENTITIES = pl.Schema(
    {"entity_id": pl.String(), "active": pl.Boolean(), "popularity": pl.Float64()}
)
_LISTED = pl.Schema(dict.fromkeys(["entity_id", "column", "value"], pl.String()))
_ATTRIBUTES = pl.Schema(dict.fromkeys(["entity_id", "attribute", "value"], pl.String()))


class Rows:
    """A table that grows by rows or by frames. Rows turn columnar in batches, to save memory."""

    def __init__(self, schema: pl.Schema) -> None:
        self._schema = schema
        self._frames: list[pl.DataFrame] = []
        self._rows: list[tuple[object, ...]] = []

    def append(self, *row: object) -> None:
        self._rows.append(row)
        if len(self._rows) == 100_000:
            self._flush()

    def extend(self, frame: pl.DataFrame, **columns: str | pl.Expr | pl.Series | None) -> None:
        """Add a frame's rows, after computing `columns` on it. Columns that it lacks are null."""
        self._flush()
        wanted = pl.selectors.by_name(self._schema, require_all=False)
        self._frames.append(frame.with_columns(**columns).select(wanted))

    def collect(self) -> pl.DataFrame:
        self._flush()
        return pl.concat(self._frames, how="diagonal_relaxed").select(self._schema.names())

    def _flush(self) -> None:
        self._frames.append(pl.DataFrame(self._rows, self._schema, orient="row"))
        self._rows = []


class Builder:
    """Collects a KB's rows, warnings and skip counts while it is read, and holds the options.

    Among equally good `preferred` names, the one given first is shown.
    """

    def __init__(
        self,
        options: Reading,
        languages: Sequence[str],
        progress: Callable[[str], None],
        shown_language: str | None = None,
    ) -> None:
        self.options, self.languages, self.progress = options, languages, progress
        self.shown_language = shown_language
        """The language in which to show an entity that has a name in it."""
        self.entities = Rows(_ENTITIES)
        self.names = Rows(TEXTS)
        self.descriptions = Rows(TEXTS)
        self.edges = Rows(EDGES)
        self.listed = Rows(_LISTED)
        self.attributes = Rows(_ATTRIBUTES)
        self.skipped: Counter[str] = Counter()
        self.unread: Counter[str] = Counter()
        """How many texts each predicate has that was not read."""
        self.notices: list[str] = []
        """The reader's choices that the user can change. Unlike warnings, they are no faults."""
        self._warnings: list[str] = []
        self._unlisted_warnings = 0

    def entity(self, entity_id: str, active: bool = True, popularity: float | None = None) -> None:
        """Declare an entity. It is retired if any of its declarations says so."""
        self.entities.append(entity_id, active, popularity)

    def name(self, entity_id: str, text: str, kind: NameKind, language: str | None = None) -> None:
        self.names.append(entity_id, text, kind, language)

    def description(
        self, entity_id: str, text: str, kind: DescriptionKind, language: str | None = None
    ) -> None:
        self.descriptions.append(entity_id, text, kind, language)

    def edge(self, subject_id: str, predicate: str, object_id: str) -> None:
        self.edges.append(subject_id, predicate, object_id)

    def add_to(self, column: ListColumn, entity_id: str, value: str) -> None:
        self.listed.append(entity_id, column, value)

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def keep(self, table: pl.DataFrame, wanted: pl.Expr, otherwise: str) -> pl.DataFrame:
        """Filter a table, counting the other rows as skipped for that reason."""
        kept = table.filter(wanted)
        self.skip(otherwise, len(table) - len(kept))
        return kept

    def warn(self, message: str) -> None:
        if len(self._warnings) < MAX_WARNINGS:
            self._warnings.append(message)
        else:
            self._unlisted_warnings += 1

    @property
    def warnings(self) -> list[str]:
        more = [f"… and {self._unlisted_warnings:,} more."] if self._unlisted_warnings else []
        return self._warnings + more


def require_present(wanted: Sequence[str], present: Iterable[str], what: str) -> None:
    """Refuse a filter that names a value which the KB has in no letter case."""
    known = {value.casefold(): value for value in present}
    if lacking := [value for value in wanted if value.casefold() not in known]:
        listed = ", ".join(sorted(known.values()))[:600]
        raise KblinkError(f"The KB has no {what} {lacking[0]!r}. It has: {listed}.")


def is_among(column: str, wanted: Sequence[str]) -> pl.Expr:
    """Whether a value is one that a filter names. An empty filter names all."""
    lowered = [value.lower() for value in wanted]
    return pl.col(column).str.to_lowercase().is_in(lowered) | (not wanted)
