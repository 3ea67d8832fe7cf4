"""`warehouse.duckdb`: every KB's tables, derived from the stored outputs.

Any open DuckDB connection blocks writers, so the file is never written in place. Each refresh
builds a new database under `catalog/`, and then points the link `warehouse.duckdb` at it.
"""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl

from kblink.errors import KblinkError
from kblink.workspace.batches import stored_batches
from kblink.workspace.config import Workspace
from kblink.workspace.files import replacing
from kblink.workspace.releases import all_releases, live_release
from kblink.workspace.store import Output, Store

TABLES = ("entities", "names", "descriptions", "edges", "text_features", "entity_vectors")
"""The assets whose output holds a Parquet file of their name, which the warehouse shows."""

METRICS = pl.Schema(
    dict.fromkeys(["task", "model", "protocol", "metric"], pl.String())
    | {"value": pl.Float64(), "n": pl.Int64()}
)
_RELEASES = pl.Schema(
    {"release_id": pl.String, "build_id": pl.String, "created_at": pl.String, "live": pl.Boolean}
)
# A client that has just followed the link must still find its target.
_GRACE_SECONDS = 10


def refresh(workspace: Workspace) -> None:
    catalog = workspace.root / "catalog"
    catalog.mkdir(exist_ok=True)
    with workspace.lock("warehouse"):
        link = workspace.root / "warehouse.duckdb"
        previous = link.resolve()
        database = catalog / f"{uuid.uuid4().hex[:12]}.duckdb"
        try:
            _write(workspace, database)
        except BaseException:
            database.unlink(missing_ok=True)
            raise
        if previous.parent == catalog and previous.exists():
            previous.touch()
        with replacing(link) as draft:
            draft.symlink_to(database.relative_to(workspace.root))
        for old in catalog.iterdir():
            if old != database and time.time() - old.stat().st_mtime > _GRACE_SECONDS:
                old.unlink(missing_ok=True)


def connect(workspace: Workspace) -> duckdb.DuckDBPyConnection:
    """A read-only connection, in which the tables are `KB.TABLE`."""
    link = workspace.root / "warehouse.duckdb"
    if not any((workspace.root / "kbs" / kb).exists() for kb in workspace.kbs):
        raise KblinkError("The warehouse is empty, as nothing is built yet. Run `kblink build`.")
    try:
        return duckdb.connect(link, read_only=True)
    except (duckdb.IOException, duckdb.ConnectionException):
        # It is missing, damaged, or held by a client that opened it for writing.
        refresh(workspace)
        return duckdb.connect(link, read_only=True)


def live_release_id(workspace: Workspace, kb: str) -> str | None:
    """The release that the warehouse shows."""
    with connect(workspace) as connection:
        found = connection.execute(f'SELECT release_id FROM "{kb}".releases WHERE live').fetchone()
    return found and found[0]


def _write(workspace: Workspace, database: Path) -> None:
    with duckdb.connect() as connection:
        quoted = str(database).replace("'", "''")
        # Without the storage version, DuckDB 1.x clients cannot open the file.
        connection.execute(f"ATTACH '{quoted}' AS warehouse (STORAGE_VERSION 'v1.0.0')")
        for kb in workspace.kbs:
            connection.execute(f'CREATE SCHEMA warehouse."{kb}"')
            for name, table in _tables(workspace.store(kb)):
                connection.register("new", table)
                connection.execute(f'CREATE TABLE warehouse."{kb}".{name} AS FROM new')


def _tables(store: Store) -> Iterator[tuple[str, object]]:
    """Each table of a KB, as something that DuckDB can scan."""
    import pyarrow.dataset

    live = live_release(store)
    if live:
        folders = live.folders(store)
    else:
        folders = {name: output.folder for name in TABLES if (output := store.recorded(name))}
    for name in TABLES:
        if name in folders:
            yield name, pyarrow.dataset.dataset(folders[name] / f"{name}.parquet")
    yield "metrics", _metrics(store)
    releases = [(r.release_id, r.build_id, r.created_at, r == live) for r in all_releases(store)]
    table = pl.DataFrame(releases, schema=_RELEASES, orient="row")
    yield "releases", table.with_columns(pl.col("created_at").str.to_datetime("%FT%T+00:00"))
    for kind in ("mappings", "links"):
        yield kind, stored_batches(store, kind)


def _metrics(store: Store) -> pl.DataFrame:
    tables = [pl.DataFrame(schema={"build_id": pl.String} | METRICS)]
    for folder in store.outputs("report"):
        build_id = pl.lit(Output.load(folder).build_id).alias("build_id")
        tables.append(
            pl.read_parquet(folder / "metrics.parquet", glob=False).select(build_id, pl.all())
        )
    return pl.concat(tables)
