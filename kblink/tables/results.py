"""Answers as table columns."""

from collections.abc import Sequence
from importlib.util import find_spec

import polars as pl

from kblink.results import Link, Match
from kblink.tables.columns import find_column
from kblink.tables.texts import as_offsets

RESULT_COLUMNS: dict[str, pl.DataType] = {
    "match_id": pl.String(),
    "match_name": pl.String(),
    "match_confidence": pl.Float64(),
    "match_status": pl.String(),
    "match_evidence": pl.String(),
    "match_ranking": pl.List(pl.Struct({"id": pl.String, "name": pl.String, "score": pl.Float64})),
    "match_release": pl.String(),
    "match_assertion": pl.String(),
}
_PART = {"id": pl.String, "name": pl.String, "confidence": pl.Float64, "assertion": pl.String}
PARTS_COLUMN: dict[str, pl.DataType] = {
    "match_parts": pl.List(pl.Struct(_PART | {"start": pl.Int64, "end": pl.Int64}))
}
MAP_COLUMNS = RESULT_COLUMNS | PARTS_COLUMN
MENTION_COLUMNS: dict[str, pl.DataType] = {
    "start": pl.Int64(),
    "end": pl.Int64(),
    "mention": pl.String(),
}


def match_table(matches: Sequence[Match]) -> pl.DataFrame:
    return _table(matches, MAP_COLUMNS)


def link_table(links: Sequence[Sequence[Link]], first_row: int = 1) -> pl.DataFrame:
    """A table with one row for each link, and the number of the input row that it was found in."""
    rows = [row for row, found in enumerate(links, first_row) for _ in found]
    table = _table([link for found in links for link in found], MENTION_COLUMNS | RESULT_COLUMNS)
    return table.insert_column(0, pl.Series("row", rows, dtype=pl.Int64))


def _table(answers: Sequence[Match], schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """The answers' fields as columns. Arrow builds the nested rankings many times faster."""
    columns = {column: [getattr(answer, column) for answer in answers] for column in schema}
    if not find_spec("pyarrow"):  # The install that only answers.
        return pl.DataFrame(columns, schema)
    import pyarrow as pa

    return pl.DataFrame(pa.table(columns, pl.DataFrame(schema=schema).to_arrow().schema))


def with_matches(table: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """The user's columns, then the results. Results of an earlier run are replaced."""
    return table.drop(MAP_COLUMNS, strict=False).hstack(matches)


def with_links(table: pl.DataFrame, links: pl.DataFrame, first_row: int = 1) -> pl.DataFrame:
    """As `with_matches`, with an input row repeated for each of its mentions."""
    rows = table[links["row"] - first_row]
    for offset in ("start", "end"):
        if own := find_column(table, offset):
            # The user's own spans stay as they were written, and found ones fill the gaps.
            written, found = rows[own], links[offset]
            blank = as_offsets(written).is_null()
            if written.dtype.is_numeric() or written.dtype == pl.Null:
                is_held = found.cast(written.dtype, strict=False).count() == found.count()
                kind = written.dtype if is_held else found.dtype
            else:
                kind = pl.String()
            filled = found.cast(kind).zip_with(blank, written.cast(kind, strict=False)).alias(own)
            rows, links = rows.with_columns(filled), links.drop(offset)
    taken = {name: f"match_{name}" for name in ("row", "mention") if find_column(table, name)}
    return with_matches(rows.drop(taken.values(), strict=False), links.rename(taken))
