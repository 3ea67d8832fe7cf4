"""Releases: named sets of outputs, of which one is live and answers queries."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from kblink.workspace.files import read_record, replacing, write_record
from kblink.workspace.store import Output, Store

REPORT_PAGE = "report.html"


@dataclass(frozen=True)
class Release:
    release_id: str
    build_id: str
    created_at: str
    outputs: dict[str, str]
    """Each asset's folder, relative to the store, so that a workspace can move."""

    def folders(self, store: Store) -> dict[str, Path]:
        return {asset: store.folder / folder for asset, folder in self.outputs.items()}


def live_release(store: Store) -> Release | None:
    pointer = store.folder / "live.json"
    if not pointer.exists():
        return None
    return Release(**read_record(_path(store, read_record(pointer)["release_id"])))


def all_releases(store: Store) -> list[Release]:
    """Oldest first."""
    paths = sorted((store.folder / "releases").glob("r*.json"), key=lambda path: int(path.stem[1:]))
    return [Release(**read_record(path)) for path in paths]


def publish(store: Store, outputs: Mapping[str, Output]) -> Release:
    """Make these outputs live. If they are already, the release stays the same."""
    folders = {asset: store.relative(output.folder) for asset, output in outputs.items()}
    with store.lock("release"):
        live = live_release(store)
        if live and live.outputs == folders:
            return live
        number = max((int(release.release_id[1:]) for release in all_releases(store)), default=0)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        release = Release(f"r{number + 1}", outputs["report"].build_id, now, folders)
        write_record(_path(store, release.release_id), asdict(release))
        _make_live(store, release)
        return release


def _make_live(store: Store, release: Release) -> None:
    with replacing(store.folder / REPORT_PAGE) as draft:
        shutil.copyfile(release.folders(store)["report"] / REPORT_PAGE, draft)
    write_record(store.folder / "live.json", {"release_id": release.release_id})


def _path(store: Store, release_id: str) -> Path:
    return store.folder / "releases" / f"{release_id}.json"
