"""An export: a zip archive that unpacks into a workspace with one KB, one release and no batch."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

from kblink.errors import KblinkError
from kblink.system.compression import open_archive
from kblink.workspace.config import CONFIG, CONFIG_FORMAT, Workspace
from kblink.workspace.files import require_known_format
from kblink.workspace.releases import Pointer, Release

_FORMAT, _RECORD = 1, "kblink-export.json"


def write_export(
    file: IO[bytes],
    kb: str,
    release: Release,
    outputs: Mapping[str, Path],
    files: Mapping[Path, Sequence[Path]],
    reviews: Sequence[Path],
    progress: Callable[[str], None],
) -> None:
    """`outputs` has each asset's folder, and `files` what to keep of each folder."""
    places = {folder: f"outputs/{asset}" for asset, folder in reversed([*outputs.items()])}
    release = replace(release, outputs={a: places[f] for a, f in outputs.items()}, previous=None)
    records = {
        _RECORD: {"format": _FORMAT, "kb": kb},
        f"kbs/{kb}/live.json": {"format": 1} | asdict(Pointer(release.release_id)),
        f"kbs/{kb}/releases/{release.release_id}.json": {"format": 1} | asdict(release),
    }
    with zipfile.ZipFile(
        file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for name, record in records.items():
            archive.writestr(name, json.dumps(record))
        archive.writestr(CONFIG, f"version = {CONFIG_FORMAT}\n[kbs.{kb}]\n")
        for review in reviews:
            archive.write(review, f"decisions/{kb}/{review.name}")
        for folder, paths in files.items():
            progress(f"exporting {kb}: {Path(places[folder]).name}")
            for path in paths:
                archive.write(path, f"kbs/{kb}/{places[folder]}/{path.relative_to(folder)}")


def is_export(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _RECORD in archive.namelist()
    return False


def unpack_export(path: Path, folder: Path) -> tuple[Workspace, str]:
    """The workspace that an export becomes in an empty folder, and the name of its KB."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise _no_export(path)
    with open_archive(path) as archive:
        try:
            if _RECORD not in archive.namelist():
                raise _no_export(path)
            record = json.loads(archive.read(_RECORD))
            require_known_format(path, record["format"], _FORMAT)
            archive.extractall(folder)
            return Workspace(folder), record["kb"]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
            raise KblinkError(f"{path} is damaged. Copy or export it again.") from None


def _no_export(path: Path) -> KblinkError:
    return KblinkError(f"{path} is no workspace folder, and no file that `kblink export` wrote.")
