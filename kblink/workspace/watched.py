"""The user's files that a build reads, and whether they have changed or are still changing."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from kblink.system.compression import plain_suffix
from kblink.workspace.config import Workspace
from kblink.workspace.downloads import is_url
from kblink.workspace.files import Damaged, digest, file_digests
from kblink.workspace.releases import Release
from kblink.workspace.store import Output, Store


def label_files(workspace: Workspace, written: str | None) -> list[Path]:
    """The labelled file, and then any that is read along with it."""
    if not written:
        return []
    path = workspace.path(written)
    if plain_suffix(path) != ".gs":
        return [path]
    from kblink.labels.corpora.neel import tweets_file

    return [path, tweets_file(path)]


def cue_files(workspace: Workspace, kb: str) -> list[Path]:
    written = workspace.settings(kb).cues
    return [workspace.path(written)] if written else []


def synonym_files(workspace: Workspace, kb: str) -> list[Path]:
    written = workspace.settings(kb).synonyms
    return [workspace.path(written)] if written else []


def watched_files(workspace: Workspace, kb: str) -> list[Path]:
    settings = workspace.settings(kb)
    sources = [workspace.path(source) for source in settings.sources if not is_url(source)]
    labelled = (settings.labels, settings.dev, settings.test)
    labels = [path for written in labelled for path in label_files(workspace, written)]
    return sources + labels + cue_files(workspace, kb) + synonym_files(workspace, kb)


def stamp(paths: Sequence[Path]) -> str:
    """A hash of the files' names, sizes and times, which changes whenever one is written."""
    return digest(_changes(paths))


def quiet_seconds(paths: Sequence[Path]) -> float:
    """The seconds since the last write, by the inode's time, which a copy cannot set back."""
    return time.time() - max((changed for _, _, changed in _changes(paths)), default=0)


def wait_until_quiet(paths: Sequence[Path], seconds: int, progress: Callable[[str], None]) -> None:
    before = None
    while (left := seconds - quiet_seconds(paths)) > 0 and before != (before := stamp(paths)):
        progress("waiting for files that may still be being copied")
        time.sleep(min(left, seconds))


def was_built_from(store: Store, release: Release, paths: Sequence[Path]) -> bool:
    read: set[str] = set()
    for folder in set(release.folders(store).values()):
        with suppress(Damaged):
            read.update(Output.load(folder).read)
    return all(content(path) in read for path in paths)


def content(path: Path) -> str:
    return digest(file_digests(path))


def _changes(paths: Iterable[Path]) -> list[tuple[str, int, float]]:
    found = []
    for path in paths:
        for file in [path, *sorted(path.rglob("*"))]:
            with suppress(FileNotFoundError):
                status = file.stat()
                found.append((file.name, status.st_size, status.st_ctime))
    return found
