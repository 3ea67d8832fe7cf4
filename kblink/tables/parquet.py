"""Reads Parquet in batches."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.exceptions import PanicException, PolarsError

from kblink.errors import KblinkError
from kblink.system.compression import open_binary


def parquet_batches(path: Path, size: int) -> Iterator[pl.DataFrame]:
    with open_binary(path) as stream:
        # Parquet is read from its end, which a compressed stream or a pipe cannot do.
        is_plain = path.suffix.lower() == ".parquet" and path.is_file()
        with path.open("rb") if is_plain else io.BytesIO(stream.read()) as seekable:
            try:
                file = pq.ParquetFile(seekable)
                batches = file.iter_batches(size, use_threads=False)
                missing = file.metadata.num_rows
                for batch in batches if missing else [file.read()]:
                    batch.validate(full=True)  # Polars trusts Arrow's strings to be UTF-8.
                    missing -= batch.num_rows
                    yield pl.DataFrame(batch)
                if missing:
                    raise ValueError("its rows do not match its own count")
            except (pa.ArrowException, PanicException, PolarsError, OSError, ValueError) as error:
                raise KblinkError(
                    f"{path} is not a readable Parquet file ({str(error).strip()}). "
                    "Export or copy it again."
                ) from None
