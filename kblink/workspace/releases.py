"""Releases: named sets of outputs, of which one is live and answers queries."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from kblink.errors import KblinkError
from kblink.system.atomic import replacing
from kblink.system.locks import shared_lock
from kblink.workspace.files import Damaged, load_record, write_record
from kblink.workspace.store import Output, Store

REPORT_PAGE = "report.html"
CHANGES = "<!-- changes -->"
"""Where in that page a release puts what it changes, which a build does not know yet."""


@dataclass(frozen=True)
class Release:
    release_id: str
    build_id: str
    created_at: str
    outputs: dict[str, str]
    """Each asset's folder, relative to the store, so that a workspace can move."""
    previous: str | None = None
    """The release that was live before it."""

    def folders(self, store: Store) -> dict[str, Path]:
        return {asset: store.folder / folder for asset, folder in self.outputs.items()}

    def own_folder(self, store: Store) -> Path:
        """The folder of the release's own files, such as its changes and their impact."""
        return store.folder / "releases" / self.release_id

    def damaged(self, store: Store, assets: Iterable[str] | None = None) -> str | None:
        """The first of these assets, or of all, whose files are not as they were written."""
        for folder, asset in {self.outputs[a]: a for a in assets or self.outputs}.items():
            with suppress(Damaged):
                if Output.load(store.folder / folder).intact():
                    continue
            return asset
        return None


@dataclass(frozen=True)
class Pointer:
    """Which release is live, and why."""

    release_id: str
    as_of: float = 0
    """When its build started, or it was rolled back to. An older build must not replace it."""
    rolled_back: bool = False


def pointer_file(store: Store) -> Path:
    return store.folder / "live.json"


def live_release(store: Store) -> Release | None:
    if not pointer_file(store).exists():
        return None
    pointer = load_record(Pointer, pointer_file(store))
    return load_record(Release, _path(store, pointer.release_id))


@contextmanager
def live_in_use(store: Store) -> Iterator[Release | None]:
    """The live release, which is not pruned until the block ends, even if another goes live."""
    with ExitStack() as stack:
        while True:
            named = effective_pointer(store)
            try:
                if release := live_release(store):
                    stack.enter_context(shared_lock(_path(store, release.release_id)))
                break
            except (Damaged, FileNotFoundError):
                if effective_pointer(store) == named:  # Else it was replaced and pruned just now.
                    raise
        yield release


def effective_pointer(store: Store) -> Pointer:
    """The pointer to the live release or, if its records are damaged, to the newest."""
    with suppress(Damaged):
        pointer = load_record(Pointer, pointer_file(store))
        load_record(Release, _path(store, pointer.release_id))
        return pointer
    releases = all_releases(store)
    return Pointer(releases[-1].release_id if releases else "")


def pointer_is_damaged(store: Store) -> bool:
    """Whether the live release cannot be told, so that a rollback may have been lost."""
    try:
        live_release(store)
    except Damaged:
        return True
    return False


def effective_release(store: Store) -> Release | None:
    release_id = effective_pointer(store).release_id
    return load_record(Release, _path(store, release_id)) if release_id else None


def release_records(store: Store) -> list[Path]:
    """The JSON files of the kept releases, oldest first."""
    paths = (path for path in store.folder.glob("releases/r*.json") if path.stem[1:].isdecimal())
    return sorted(paths, key=lambda path: int(path.stem[1:]))


def all_releases(store: Store) -> list[Release]:
    """The kept releases, oldest first, without those whose record is damaged."""
    releases = []
    for path in release_records(store):
        with suppress(Damaged):
            releases.append(load_record(Release, path))
    return releases


def next_release(
    store: Store, build_id: str, outputs: dict[str, str], previous: Release | None
) -> Release:
    """A release with the next number. The caller holds the `release` lock until it is live."""
    number = max((int(path.stem[1:]) for path in release_records(store)), default=0)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Release(
        f"r{number + 1}", build_id, now, outputs, previous.release_id if previous else None
    )


def write_release(store: Store, release: Release) -> None:
    write_record(_path(store, release.release_id), asdict(release))


def make_live(store: Store, release: Release, pointer: Pointer) -> None:
    """Write the pointer, and publish the release's report. The caller holds the `pointer` lock."""
    page = release.own_folder(store) / REPORT_PAGE
    with replacing(store.folder / REPORT_PAGE) as draft:
        shutil.copyfile(
            page if page.exists() else release.folders(store)["report"] / REPORT_PAGE, draft
        )
        write_record(pointer_file(store), asdict(pointer))


def republish_report(store: Store) -> None:
    """Publish the live release's report, which a kill just after the pointer may have prevented."""
    with store.lock("pointer"):
        if live := live_release(store):
            make_live(store, live, effective_pointer(store))


def roll_back(store: Store, release_id: str | None) -> Pointer:
    """Make a kept release live: by default, the one that was live before."""
    with store.lock("pointer"):
        live, kept = effective_release(store), {r.release_id: r for r in all_releases(store)}
        if live is None:
            raise KblinkError(f"{store.kb} has no release yet. Run `kblink build {store.kb}`.")
        wanted = (release_id or live.previous or "").strip().lower()
        if wanted not in kept:
            lacking = f"release {wanted!r}" if wanted else f"release before {live.release_id}"
            raise KblinkError(f"{store.kb} has no {lacking}. It has: {', '.join(kept)}.")
        if damaged := kept[wanted].damaged(store):
            raise KblinkError(
                f"The stored {damaged} of {wanted} is damaged, so {live.release_id} stays live. "
                f"Name another release: {', '.join(kept)}."
            )
        pointer = Pointer(wanted, time.time(), rolled_back=wanted != list(kept)[-1])
        make_live(store, kept[wanted], pointer)
        return pointer


def _path(store: Store, release_id: str) -> Path:
    return store.folder / "releases" / f"{release_id}.json"
