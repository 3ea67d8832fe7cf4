"""Reading back, as labels, a table that `map` or `link` wrote."""

from pathlib import Path

import polars as pl

from kblink.compression import plain_suffix
from kblink.tables.columns import find_column
from kblink.tables.formulas import unescape_formulas


def as_labels(table: pl.DataFrame, path: Path, column: str | None = None) -> pl.DataFrame:
    """Undo the escapes, and drop what would be misread as a span. Other tables stay as they are."""
    if not find_column(table, "match_status"):
        return table
    if plain_suffix(path) not in (".xlsx", ".xlsm", ".parquet", ".jsonl"):
        table = unescape_formulas(table)
    # `link` adds these two, and prefixes them where the user's table had the name.
    is_linked = find_column(table, "row") and find_column(table, "mention")
    if not is_linked:
        users = ["start", "end", "mention"]
    else:
        users = ["mention"] if find_column(table, "match_mention") else []
    unread = {find_column(table, name) for name in users} - {column}
    return table.select(table[name] for name in table.columns if name not in unread)
