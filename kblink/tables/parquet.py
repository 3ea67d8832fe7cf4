"""Parquet, a batch at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from kblink.compression import open_binary
from kblink.errors import KblinkError


def read_parquet(path: Path, size: int) -> Iterator[pl.DataFrame]:
    with open_binary(path) as stream:
        # Parquet is read from its end, which a compressed stream or a pipe cannot do.
        is_plain = path.suffix.lower() == ".parquet" and path.is_file()
        with path.open("rb") if is_plain else io.BytesIO(stream.read()) as seekable:
            try:
                file = pq.ParquetFile(seekable)
                batches = file.iter_batches(size, use_threads=False)
                if not file.metadata.num_rows:
                    batches = [file.schema_arrow.empty_table()]
                for batch in batches:
                    batch.validate(full=True)  # Polars trusts Arrow's strings to be UTF-8.
                    yield pl.DataFrame(batch)
            except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError) as error:
                raise KblinkError(
                    f"{path} is not a readable Parquet file ({str(error).strip()}). "
                    "Export or copy it again."
                ) from None
