"""Which stored files the warehouse shows, and whether they have changed. It reads none of them."""

from contextlib import suppress
from pathlib import Path

from kblink.workspace.config import Workspace
from kblink.workspace.files import Damaged, parquet_names, read_record, write_record
from kblink.workspace.releases import Release, live_release, release_records
from kblink.workspace.store import LATEST, Store

FileStates = dict[str, list[str]]
"""The files behind each part of the warehouse, by `KB/PART`."""

_LAYOUT = 4
"""Raise it when a table gains a column, so that older warehouses are written again."""


def is_current(workspace: Workspace) -> bool:
    return shown_sources(workspace.warehouse.resolve()) == stored_sources(workspace)


def stored_sources(workspace: Workspace) -> FileStates:
    """The sources as they are now. Batches never change, so their names are enough."""
    sources: FileStates = {}
    for kb in workspace.kbs:
        store = workspace.store(kb)
        sources[f"{kb}/release"] = []
        with suppress(Damaged):
            sources[f"{kb}/release"] = release_sources(store, live_release(store))
        sources[f"{kb}/decisions"] = sorted(map(file_state, workspace.decisions(kb).glob("*.json")))
        reports = store.folder.glob("outputs/report/*/metrics.parquet")
        for part in ("mappings", "links", "metrics"):
            sources[f"{kb}/{part}"] = parquet_names(store.folder / part)
        sources[f"{kb}/metrics"] += sorted(map(file_state, reports))
    return sources


def release_sources(store: Store, live: Release | None) -> list[str]:
    """The files behind the tables of releases. The indexes in a release's folder are not."""
    tables = [folder / f"{name}.parquet" for name, folder in shown_outputs(store, live).items()]
    own = [*release_records(store), *sorted(store.folder.glob("releases/*/*.parquet"))]
    return [live.release_id if live else "", *map(file_state, tables + own)]


def shown_outputs(store: Store, live: Release | None) -> dict[str, Path]:
    """The folder of each asset of the live release or, until there is one, of the latest build."""
    if live:
        return live.folders(store)
    assets = sorted(path.stem for path in store.folder.glob(f"builds/{LATEST}/*.json"))
    return {asset: output.folder for asset in assets if (output := store.recorded(asset))}


def shown_sources(database: Path) -> FileStates:
    """The sources that a database was written from; none if unknown, or if a client changed it."""
    with suppress(Damaged):
        record = read_record(database.with_suffix(".json"))
        if record.get("database") == [_LAYOUT, file_state(database)]:
            return record.get("sources", {})
    return {}


def record_sources(database: Path, sources: FileStates) -> None:
    record = {"database": [_LAYOUT, file_state(database)], "sources": sources}
    write_record(database.with_suffix(".json"), record)


def file_state(path: Path) -> str:
    """A text that changes when a file does, but not when the workspace moves."""
    with suppress(OSError):
        state = path.stat()
        return f"{path.parent.name}/{path.name} {state.st_size} {state.st_mtime_ns}"
    return ""
