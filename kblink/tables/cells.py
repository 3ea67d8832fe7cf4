"""Values that a format has no type for, as text."""

import polars as pl


def flat(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain value in each cell: lists and objects become JSON."""
    return pl.DataFrame({column.name: _flat(column) for column in printable(frame)})


def printable(frame: pl.DataFrame) -> pl.DataFrame:
    """Bytes become Base64, durations ISO 8601, and categories their names."""
    return pl.DataFrame({column.name: _printable(column) for column in frame})


def _flat(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        return column
    # Polars encodes only objects, so the value is wrapped in one and cut out again.
    wrapped = column.to_frame("v").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)


def _printable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("base64")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column
