"""A table KB's attributes: the columns, such as a brand or a price, that a row may have too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.model import read_stored
from kblink.tables.columns import column_key
from kblink.text.values import is_missing, numbers_in

AttributeKind = Literal["code", "number", "text"]
ATTRIBUTES = pl.Schema(dict.fromkeys(["entity_id", "attribute", "value", "kind"], pl.String()))

_SAMPLE = 2000
_NEARLY_ALL, _MOST = 0.9, 0.5


def with_kinds(values: pl.DataFrame, names: Sequence[str], declared: Sequence[str]) -> pl.DataFrame:
    """The values that say something, each with its attribute's kind. `declared` overrules that."""
    values = values.with_columns(pl.col("value").str.strip_chars())
    values = values.filter(
        pl.Series([not is_missing(v) for v in values["value"]], dtype=pl.Boolean)
    )
    values = values.unique().sort("attribute", "entity_id", "value")
    kinds = {str(name): kind_of(group["value"]) for (name,), group in values.group_by("attribute")}
    for name, _, kind in (entry.rpartition("=") for entry in declared):
        kinds[attribute_named(name, names)] = kind  # type: ignore[assignment]
    kind_column = pl.col("attribute").replace_strict(kinds, return_dtype=pl.String)
    return values.with_columns(kind=kind_column if kinds else None).cast(ATTRIBUTES)


def kind_of(values: pl.Series) -> AttributeKind:
    """Whole numbers of one length, as postcodes and barcodes are, count as codes."""
    sample = values.gather_every(max(1, len(values) // _SAMPLE))

    def share(holds: Sequence[bool] | pl.Series) -> float:
        return sum(holds) / len(sample)

    if share(sample.str.contains(r"^\d{4,}$")) >= _NEARLY_ALL:
        lengths = sample.str.len_chars()
        is_even = share(lengths == lengths.mode().min()) >= _NEARLY_ALL
        if is_even or lengths.min() >= 8 or sample.str.starts_with("0").any():  # type: ignore[operator]
            return "code"
    has_prefix = sample.str.contains(r"^\p{L}") & (sample.str.head(1).n_unique() > 1)
    if share(pl.Series([bool(numbers_in(v)) for v in sample]) & ~has_prefix) >= _NEARLY_ALL:
        return "number"
    is_code = sample.str.contains(r"\d") & (sample.str.count_matches(" ") < 3)
    return "code" if share(is_code) >= _MOST else "text"


def attribute_named(written: str, names: Sequence[str]) -> str:
    """The attribute that a name stands for, in any letter case."""
    for name in names:
        if column_key(name) == column_key(written):
            return name
    known = f"It has {', '.join(map(repr, names))}." if names else "It has none."
    raise KblinkError(
        f"The KB has no attribute {written!r}. {known} "
        "`kblink add NAME --attribute COLUMN` declares one, for the next build."
    )


def load_attributes(folder: Path) -> pl.DataFrame:
    """The attributes that were stored with a KB's tables, if any were."""
    is_stored = (folder / "attributes.parquet").exists()
    return read_stored(folder, "attributes") if is_stored else ATTRIBUTES.to_frame()
