"""The files that were uploaded in the review app. A file's own name is only ever recorded."""

import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kblink.errors import KblinkError
from kblink.system.compression import plain_suffix
from kblink.tables.read import SUFFIXES, not_a_table
from kblink.workspace.config import Workspace
from kblink.workspace.files import read_record, write_record

_RECORD, _KEPT = "upload.json", "answered"
_UNANSWERED_SECONDS = 24 * 3600
_LONGEST_NAME = 200


def new_upload(workspace: Workspace, name: str) -> Path:
    """The path to write an upload to. The name of its folder is the upload's id."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))[-_LONGEST_NAME:] or "file"
    if (suffix := plain_suffix(PurePosixPath(name))) not in SUFFIXES:
        raise not_a_table(name, suffix)
    _remove_unanswered(workspace)
    folder = _folder(workspace) / secrets.token_hex(8)
    write_record(folder / _RECORD, {"name": name, "file": f"table{suffix}"})
    return folder / f"table{suffix}"


def find_upload(workspace: Workspace, upload_id: str) -> tuple[Path, str]:
    """An upload's file, and what its user called it."""
    folder = _folder(workspace) / upload_id
    if not re.fullmatch("[0-9a-f]{16}", upload_id) or not (folder / _RECORD).exists():
        raise KblinkError("That upload is no longer here. Choose the file again.")
    record = read_record(folder / _RECORD)
    return folder / record["file"], record["name"]


def keep_upload(workspace: Workspace, path: Path) -> None:
    """Mark a file, if it is an upload, as the input of a batch."""
    if path.parent.parent == _folder(workspace):
        (path.parent / _KEPT).touch()


def _remove_unanswered(workspace: Workspace) -> None:
    for record in _folder(workspace).glob(f"*/{_RECORD}"):
        with suppress(FileNotFoundError):
            is_old = time.time() - record.stat().st_mtime > _UNANSWERED_SECONDS
            if is_old and not record.with_name(_KEPT).exists():
                shutil.rmtree(record.parent, ignore_errors=True)


def _folder(workspace: Workspace) -> Path:
    return workspace.root / "uploads"
