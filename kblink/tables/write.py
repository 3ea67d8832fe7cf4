"""Tables written in the format that their extension names."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, cast

import polars as pl
import pyarrow.parquet as pq

from kblink.errors import KblinkError
from kblink.system.atomic import writing
from kblink.system.escaping import escaped
from kblink.tables.cells import flat, printable
from kblink.tables.destination import output_file
from kblink.tables.formulas import escape_formulas
from kblink.tables.lines import STANDARD_STREAM
from kblink.tables.workbook import xlsx_writer

Write = Callable[[pl.DataFrame], object]

EXTENSIONS = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ".csv.gz", ".tsv.gz", ".jsonl.gz")


@contextmanager
def table_writer(path: Path, *, raw: bool = False) -> Iterator[Write]:
    """Yield a function that appends a frame. All frames have the same columns.

    The file appears only when the block succeeds. `-` is CSV on standard output. `raw` leaves
    formulas in CSV and TSV unescaped.
    """
    name = ".csv" if path == STANDARD_STREAM else path.name.lower()
    if not name.endswith(EXTENSIONS):
        raise KblinkError(f"{path} names no output format. End it in {', '.join(EXTENSIONS)}.")
    destination = nullcontext(sys.stdout.buffer) if path == STANDARD_STREAM else output_file(path)
    with destination as file, ExitStack() as stack:
        if name.endswith(".gz"):
            zipped = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(zipped))
        with writing(path):
            append = _writer(name.removesuffix(".gz"), file, raw, stack)

        def write(frame: pl.DataFrame) -> None:
            with writing(path):
                append(frame)
                file.flush()

        try:
            yield write
        except BaseException:
            with suppress(OSError):  # On a full disk, closing fails too and would hide the cause.
                stack.close()
            raise
        with writing(path):
            stack.close()


def _writer(name: str, file: IO[bytes], raw: bool, stack: ExitStack) -> Write:
    """The function that appends a frame in the format of `name`. Closing `stack` ends the file."""
    if name.endswith(".xlsx"):
        return stack.enter_context(xlsx_writer(file))
    if name.endswith(".parquet"):
        return _parquet_writer(file, stack)
    if name.endswith(".jsonl"):
        return lambda frame: file.write(printable(frame).write_ndjson().encode())
    return _delimited_writer(file, "\t" if name.endswith(".tsv") else ",", raw)


def _delimited_writer(file: IO[bytes], separator: str, raw: bool) -> Write:
    is_first = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal is_first
        frame = flat(frame) if raw else escape_formulas(flat(frame))
        text = frame.write_csv(separator=separator, include_header=is_first)
        file.write((escaped(text) if file.isatty() else text).encode())
        is_first = False

    return write


def _parquet_writer(file: IO[bytes], stack: ExitStack) -> Write:
    writer: pq.ParquetWriter | None = None

    def write(frame: pl.DataFrame) -> None:
        nonlocal writer
        # A column of nulls has no type yet, and later frames may hold text in it.
        table = frame.cast({pl.Null: pl.String}).to_arrow()
        if writer is None:
            writer = stack.enter_context(pq.ParquetWriter(file, table.schema, compression="zstd"))
        writer.write_table(table.cast(writer.schema))

    return write
