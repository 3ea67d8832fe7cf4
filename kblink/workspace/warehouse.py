"""`warehouse.duckdb`: every KB's tables, derived from the stored files.

Any open DuckDB connection blocks writers, so the file is never written in place. A refresh copies
it under `catalog/`, writes the tables whose files have changed, and points the link at the copy.
"""

import logging
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import get_args

import duckdb
import polars as pl
import pyarrow.dataset

from kblink.errors import KblinkError
from kblink.system.atomic import replacing
from kblink.workspace.batches import Kind, sound_batches, stored_batches
from kblink.workspace.config import Workspace
from kblink.workspace.decisions import decision_table, read_decisions, review_files
from kblink.workspace.files import Damaged, read_parquet
from kblink.workspace.freshness import (
    FileStates,
    file_state,
    record_sources,
    release_sources,
    shown_outputs,
    shown_sources,
    stored_sources,
)
from kblink.workspace.history import all_metrics
from kblink.workspace.releases import Release, all_releases, live_in_use
from kblink.workspace.schemas import BUILT, RELEASE_TABLES, RELEASES
from kblink.workspace.store import Output, Store

_log = logging.getLogger(__name__)
# A client that has just followed the link must still find its target.
_GRACE_SECONDS = 10
# Without the storage version, DuckDB 1.x clients cannot open the file. Row groups are small since
# DuckDB holds a whole one in memory while it writes it.
_OPTIONS = "STORAGE_VERSION 'v1.0.0', ROW_GROUP_SIZE 16384"


def refresh(workspace: Workspace, *, force: bool = False, wait: bool = True) -> None:
    """Bring the warehouse up to date, unless the workspace is read-only.

    `force` makes a new file even if it is. Without `wait`, another writer raises `Timeout`.
    """
    if not workspace.is_writable:
        return
    with workspace.lock("warehouse").acquire(blocking=wait):
        if not force and _shows_all_it_can(workspace):
            return
        previous, catalog = workspace.warehouse.resolve(), workspace.root / "catalog"
        database = catalog / f"{uuid.uuid4().hex[:12]}.duckdb"
        try:
            with replacing(database) as draft:
                sources = _write(workspace, draft)
            record_sources(database, sources)
            with replacing(workspace.warehouse, follow_links=False) as draft:
                draft.symlink_to(database.relative_to(workspace.root))
        except (duckdb.Error, OSError) as error:
            database.unlink(missing_ok=True)
            raise KblinkError(
                f"The warehouse is out of date, as it could not be written: {error} "
                "Nothing is lost, and the next command tries again."
            ) from None
        if previous.parent == catalog and previous.exists():
            previous.touch()
        for old in catalog.glob("[!.]*"):
            if old.stem != database.stem and time.time() - old.stat().st_mtime > _GRACE_SECONDS:
                old.unlink(missing_ok=True)


def connect(workspace: Workspace) -> duckdb.DuckDBPyConnection:
    """A read-only connection to up-to-date tables, which are named `KB.TABLE`."""
    if workspace.is_empty:
        raise KblinkError("The warehouse is empty, as nothing is built yet. Run `kblink build`.")
    unopenable = duckdb.IOException, duckdb.ConnectionException
    with suppress(*unopenable):  # It is damaged, or held by a client that may write to it.
        if _shows_all_it_can(workspace):
            return duckdb.connect(workspace.warehouse, read_only=True)
    with suppress(KblinkError):
        refresh(workspace.require_writable(), force=True)
        return duckdb.connect(workspace.warehouse, read_only=True)
    with tempfile.TemporaryDirectory() as folder:  # The workspace is read-only, or its disk full.
        _write(workspace, database := Path(folder) / "warehouse.duckdb")
        return duckdb.connect(database, read_only=True)


def _shows_all_it_can(workspace: Workspace) -> bool:
    """Whether the warehouse is current, but for batches that are damaged."""
    shown, stored = shown_sources(workspace.warehouse.resolve()), stored_sources(workspace)
    for kb, kind in product(workspace.kbs, get_args(Kind)):
        store, names = workspace.store(kb), stored[f"{kb}/{kind}"]
        unshown = set(names) - set(shown.get(f"{kb}/{kind}", names))
        if not any(sound_batches(store, kind, [name]) for name in unshown):
            names[:] = [name for name in names if name not in unshown]
    return shown == stored


def _write(workspace: Workspace, database: Path) -> FileStates:
    """Write a database, from a copy of the warehouse if that is sound, and return its sources."""
    previous, sources = workspace.warehouse.resolve(), stored_sources(workspace)
    shown = shown_sources(previous)
    batches = [f"{kb}/{kind}" for kb in workspace.kbs for kind in get_args(Kind)]
    # What was deleted must not linger in a copy, not even in its free blocks.
    has_all_batches = all(set(shown.get(key, ())) <= set(sources[key]) for key in batches)
    if shown and shown.keys() <= sources.keys() and has_all_batches:
        shutil.copyfile(previous, database)
        with suppress(duckdb.Error):
            if shown_sources(previous):  # Else a client wrote to it meanwhile.
                return _update(workspace, database, shown, sources)
        for unfinished in database.parent.glob(f"{database.name}*"):
            unfinished.unlink()
    return _update(workspace, database, {}, sources)


def _update(
    workspace: Workspace, database: Path, shown: FileStates, sources: FileStates
) -> FileStates:
    """Write the tables whose sources differ from those shown. New batches are appended."""
    previous, written = workspace.warehouse.resolve(), dict(sources)
    stale = {key for key in sources if sources[key] != shown.get(key)}
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        # Else DuckDB holds several groups of rows for each thread, so memory grows with a run.
        connection.execute("SET threads = 1; SET write_buffer_row_group_count = 1")
        connection.execute(f"ATTACH {_quoted(database)} AS warehouse ({_OPTIONS})")
        for kb in workspace.kbs:
            connection.execute(f'CREATE SCHEMA IF NOT EXISTS warehouse."{kb}"')
            store = workspace.store(kb)
            if f"{kb}/release" in stale:
                try:
                    with live_in_use(store) as live:
                        written[f"{kb}/release"] = release_sources(store, live)
                        _create_built(connection, store, live)
                        _create(connection, kb, dict(_release_tables(store, live)))
                except Damaged as error:
                    _log.warning("%s Until then, %s is out of date.", error, kb)
                    _create(connection, kb, {name: each.to_frame() for name, each in BUILT.items()})
                    _create(connection, kb, dict(_release_tables(store, None)))
                    _keep_previous(connection, kb, previous, [*BUILT, "releases"])
            if f"{kb}/metrics" in stale:
                _create(connection, kb, {"metrics": all_metrics(store)})
            if f"{kb}/decisions" in stale:
                try:
                    decisions = read_decisions(review_files(workspace.decisions(kb)))
                    _create(connection, kb, {"decisions": decision_table(decisions)})
                except KblinkError as error:  # The other KBs must not suffer.
                    _log.warning("%s", error)
                    _create(connection, kb, {"decisions": decision_table([])})
                    _keep_previous(connection, kb, previous, ["decisions"])
            for kind in get_args(Kind):
                key, table = f"{kb}/{kind}", f'warehouse."{kb}".{kind}'
                old = shown.get(key, [])
                new = sound_batches(store, kind, set(sources[key]) - set(old))
                written[key] = sorted(old + new)
                connection.register("new", stored_batches(store, kind, new))
                verb = f"INSERT INTO {table}" if key in shown else f"CREATE TABLE {table} AS"
                connection.execute(f"{verb} FROM new")
        connection.execute("CHECKPOINT warehouse")  # Closing would hide a failure to write.
    return written


def _create(connection: duckdb.DuckDBPyConnection, kb: str, tables: Mapping[str, object]) -> None:
    for name, table in tables.items():
        connection.register("new", table)
        connection.execute(f'CREATE OR REPLACE TABLE warehouse."{kb}".{name} AS FROM new')


def _create_built(
    connection: duckdb.DuckDBPyConnection, store: Store, live: Release | None
) -> None:
    """Write the tables of built assets. A table's comment names the file that it already shows."""
    folders = shown_outputs(store, live)
    comments = (
        "SELECT table_name, comment FROM duckdb_tables() "
        "WHERE database_name = 'warehouse' AND schema_name = ?"
    )
    shown = dict(connection.execute(comments, [store.kb]).fetchall())
    for name, schema in BUILT.items():
        if name not in folders:
            _create(connection, store.kb, {name: schema.to_frame()})
            continue
        if shown.get(name) == (state := file_state(file := folders[name] / f"{name}.parquet")):
            continue
        try:
            _create(connection, store.kb, {name: pyarrow.dataset.dataset(file)})
        except (OSError, pyarrow.ArrowException, duckdb.Error):
            if Output.load(folders[name]).intact():
                raise
            raise Damaged(f"{folders[name]} is damaged. Run `kblink build` again.") from None
        connection.execute(f'COMMENT ON TABLE warehouse."{store.kb}".{name} IS {_quoted(state)}')


def _release_tables(store: Store, live: Release | None) -> Iterator[tuple[str, pl.DataFrame]]:
    releases = all_releases(store)
    rows = [(r.release_id, r.build_id, r.created_at, r == live) for r in releases]
    table = pl.DataFrame(rows, schema=RELEASES, orient="row")
    yield "releases", table.with_columns(pl.col("created_at").str.to_datetime("%FT%T+00:00"))
    for name, schema in RELEASE_TABLES.items():
        parts = [pl.DataFrame(schema={"release_id": pl.String} | schema)]
        for release in releases:
            with suppress(Damaged):
                part = read_parquet(release.own_folder(store) / f"{name}.parquet")
                release_id = pl.repeat(release.release_id, pl.len()).alias("release_id")
                parts.append(part.select(release_id, pl.all()))
        yield name, pl.concat(parts, how="diagonal")


def _keep_previous(
    connection: duckdb.DuckDBPyConnection, kb: str, previous: Path, names: list[str]
) -> None:
    """Keep what the last warehouse had of damaged tables, if it can be opened."""
    with suppress(duckdb.Error):
        connection.execute(f"ATTACH IF NOT EXISTS {_quoted(previous)} AS old (READ_ONLY)")
        for name in names:
            table = f'"{kb}".{name}'
            connection.execute(f"CREATE OR REPLACE TABLE warehouse.{table} AS FROM old.{table}")


def _quoted(text: Path | str) -> str:
    return "'" + str(text).replace("'", "''") + "'"
