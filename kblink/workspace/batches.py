"""The stored results of batch runs: the `mappings` and `links` tables."""

import json
import logging
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, cast

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from kblink.settings.resolve import Task
from kblink.system.atomic import replacing
from kblink.tables.results import MAP_COLUMNS, MENTION_COLUMNS, RESULT_COLUMNS
from kblink.tables.texts import ROW_ATTRIBUTES
from kblink.workspace.files import parquet_names, require_known_format
from kblink.workspace.store import Store

Kind = Literal["mappings", "links"]
KINDS: dict[Task, Kind] = {"map": "mappings", "link": "links"}

_log = logging.getLogger(__name__)
_FORMAT = 1
"""A new column needs no new format, as older batches read as null there."""
_CHUNK_ROWS = 4096
_TIME, _ASKED = "%Y%m%dT%H%M%S%f", "kblink_asked"
_ORIGIN = {
    "input": pl.String(),
    "row": pl.Int64(),
    "created_at": pl.Datetime("us"),
    "text": pl.String(),
    "context": pl.String(),
    "candidates": pl.List(pl.String),
}
_OPTIONS = {"under": pl.String(), "model": pl.String()}
"""With `_ORIGIN`, all that is needed to ask a later release the same question."""
_SCHEMAS = {
    "mappings": pl.Schema(_ORIGIN | MAP_COLUMNS | _OPTIONS | {"attributes": ROW_ATTRIBUTES}),
    "links": pl.Schema(_ORIGIN | MENTION_COLUMNS | RESULT_COLUMNS | {"under": pl.String()}),
}


def new_batch(store: Store, kind: Kind, key: str = "") -> Path:
    """The file for a run that starts now. Its stem is the batch's id, which ends in `key`."""
    return (
        store.folder / kind / f"{datetime.now(UTC):{_TIME}}-{key or uuid.uuid4().hex[:8]}.parquet"
    )


def created_at(batch: Path) -> datetime:
    """When a batch's run started, in UTC."""
    return datetime.strptime(batch.name.partition("-")[0], _TIME)


def how_asked(batch: Path) -> dict[str, Any]:
    """The `source` and `options` of a batch's run. The first release stored neither."""
    metadata = pyarrow.parquet.read_metadata(batch).metadata or {}
    return json.loads(metadata.get(_ASKED.encode(), "{}"))


@contextmanager
def recording(
    path: Path, name: str, options: Mapping[str, Any], source: Mapping[str, Any]
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that stores a chunk of a run's answers. An unfinished run stores none.

    `path` is from `new_batch`, and `source` says how to read the input file again.
    """
    kind = cast(Kind, path.parent.name)
    if not os.access(path.parents[3], os.W_OK):
        _log.warning("The workspace is read-only, so these answers are not kept in `%s`.", kind)
        yield lambda answers: None
        return
    now, asked = created_at(path), json.dumps({"source": source, "options": options})
    schema = _arrow_schema(kind).with_metadata({"kblink_format": str(_FORMAT), _ASKED: asked})
    with replacing(path) as draft, pyarrow.parquet.ParquetWriter(draft, schema) as writer:

        def record(answers: pl.DataFrame) -> None:
            given = {key: pl.lit(options.get(key), pl.String) for key in _OPTIONS}
            rows = answers.with_columns(input=pl.lit(name), created_at=now, **given)
            writer.write_table(rows.select(*_SCHEMAS[kind]).to_arrow().cast(schema))

        yield record


def stored_batches(
    store: Store, kind: Kind, names: Iterable[str] | None = None, columns: list[str] | None = None
) -> pa.RecordBatchReader:
    """A stream of the stored answers, from these sound files, or from all that are.

    Not a dataset, which would read all of a long run ahead of a slow consumer.
    """
    if names is None:
        names = sound_batches(store, kind, parquet_names(store.folder / kind))
    files = [store.folder / kind / name for name in names]
    schema = _arrow_schema(kind)
    schema = pa.schema(map(schema.field, columns or schema.names))

    def chunks() -> Iterator[pa.RecordBatch]:
        for path in files:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
                for chunk in file.iter_batches(_CHUNK_ROWS, columns=schema.names):
                    stored = dict(zip(chunk.column_names, chunk.columns, strict=True))
                    filled = [stored.get(name, pa.nulls(len(chunk))) for name in schema.names]
                    yield pa.record_batch(filled, schema.names).cast(schema)

    return pa.RecordBatchReader.from_batches(schema, chunks())


def sound_batches(store: Store, kind: Kind, names: Iterable[str]) -> list[str]:
    """Those of these files that can be read, oldest first. A newer format is an error."""
    return [name for name in sorted(names) if _is_sound(store.folder / kind / name)]


def _is_sound(path: Path) -> bool:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            version = (file.metadata.metadata or {}).get(b"kblink_format", 1)
            require_known_format(path, int(version), _FORMAT)
            file.scan_contents()
    except (OSError, ValueError, pa.ArrowException):
        _log.warning("%s is damaged, so its answers are left out. Restore or remove it.", path)
        return False
    return True


def _arrow_schema(kind: Kind) -> pa.Schema:
    return pl.DataFrame(schema=_SCHEMAS[kind]).to_arrow().schema
