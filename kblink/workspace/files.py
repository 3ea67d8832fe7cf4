"""Writing files so that a crash leaves the old or the new, and reading them by format version."""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kblink.errors import KblinkError

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
"""The version of everything under `kbs/`. Each JSON record carries it."""

_COARSEST_TICK_SECONDS = 2
_T = TypeVar("_T")


class Damaged(KblinkError):
    """A stored file cannot be read. A build goes on without it, and makes it again."""


def _damaged(path: Path) -> Damaged:
    return Damaged(f"{path} is missing or damaged. Run `kblink build` again.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then becomes `path`, durably and at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_record(path: Path, record: dict[str, Any]) -> None:
    with replacing(path) as draft:
        text = json.dumps({"format": FORMAT} | record, indent=1, ensure_ascii=False, default=str)
        draft.write_text(text, encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        version = record.pop("format")
    except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
        raise _damaged(path) from error
    require_known_format(path, version, FORMAT)
    return record


def load_record(make: Callable[..., _T], path: Path) -> _T:
    """`make` takes the record's fields as keywords."""
    try:
        return make(**read_record(path))
    except (TypeError, KeyError, AttributeError) as error:
        raise _damaged(path) from error


def read_parquet(path: Path) -> "pl.DataFrame":
    import polars as pl

    try:
        return pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _damaged(path) from error


def require_known_format(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, int) or version > newest:
        raise KblinkError(
            f"{path} has format {version!r}, but this kblink reads up to {newest}. Upgrade kblink."
        )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digests(path: Path, skip: Iterable[str] = ()) -> dict[str, str]:
    """The hash of a file, or of each file in a folder, by relative name."""
    if not path.exists():
        raise KblinkError(f"{path} does not exist.")
    base, files = (path, sorted(path.rglob("*"))) if path.is_dir() else (path.parent, [path])
    digests = {}
    for file in files:
        name = file.relative_to(base).as_posix()
        if file.is_file() and name not in skip:
            state = file.stat()
            # A second write within one tick of the file system's clock would leave no trace.
            is_settled = time.time() - state.st_ctime > _COARSEST_TICK_SECONDS
            stamp = (state.st_ino, state.st_size, state.st_ctime_ns) if is_settled else object()
            digests[name] = _sha256(file, stamp)
    return digests


@lru_cache(maxsize=1024)
def _sha256(file: Path, stamp: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
