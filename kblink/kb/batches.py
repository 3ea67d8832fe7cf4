"""Reads a large delimited file a batch at a time, so that only its wanted rows are held."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from kblink.kb.sources import MAX_LINE, SourceFile

_BATCH_BYTES = 2**24


def text_batches(file: SourceFile) -> Iterator[str]:
    """The file's text in pieces of whole lines."""
    with file.open() as stream:
        while batch := stream.read(_BATCH_BYTES) + stream.readline(MAX_LINE):
            try:
                yield batch.decode("utf-8-sig")
            except UnicodeDecodeError:
                raise file.error("it is not UTF-8 text, or is cut short") from None


def numbered_lines(text: str, first_line: int) -> pl.DataFrame:
    """A batch's lines, as `line`, with their numbers in the file, as `at`."""
    return pl.Series("line", text.split("\n")).to_frame().with_row_index("at", first_line)


def table_kind(header: Iterable[str], tables: Mapping[str, Iterable[str]]) -> str | None:
    """The first kind of table whose columns are all in the header."""
    present = set(header)
    return next((kind for kind, columns in tables.items() if present.issuperset(columns)), None)


def unquoted_rows(
    file: SourceFile, separator: str, columns: Sequence[str], skipped: int = 0
) -> Iterator[pl.DataFrame]:
    """The rows after the first `skipped` lines, as text. Quotation marks mean nothing."""
    first_line, line = 1, pl.col("line")
    for text in text_batches(file):
        lines = numbered_lines(text, first_line)
        first_line += len(lines) - 1
        lines = lines.with_columns(line.str.strip_suffix("\r"))
        lines = lines.filter(line.str.strip_chars(f" {separator}") != "", pl.col("at") > skipped)
        faulty = lines.filter(line.str.count_matches(separator, literal=True) != len(columns) - 1)
        if len(faulty) and faulty["at"][0] == first_line:
            raise file.cut_short(first_line)
        if len(faulty):
            raise file.error("the row has too few or too many fields", faulty["at"][0])
        cells = line.str.split_exact(separator, len(columns) - 1).struct.rename_fields(columns)
        yield lines.select(cells).unnest("line")


def quoted_rows(
    file: SourceFile, separator: str, columns: Sequence[str], skipped: int
) -> Iterator[pl.DataFrame]:
    """As `unquoted_rows`, for CSV."""
    text, schema = "", dict.fromkeys(columns, pl.String)
    for more in text_batches(file):
        text += more.split("\n", skipped)[-1] if more.count("\n") >= skipped else ""
        skipped = 0
        if text.count('"') % 2 == 0 and text.strip():  # Else a quoted field goes on.
            try:
                rows = pl.read_csv(
                    io.StringIO(text), has_header=False, separator=separator, schema=schema
                )
            except pl.exceptions.PolarsError as error:
                raise file.error(f"it is not valid CSV ({str(error).splitlines()[0]})") from None
            yield rows.filter(pl.any_horizontal(pl.all().is_not_null())).fill_null("")
            text = ""
    if text.strip():
        raise file.cut_short()
