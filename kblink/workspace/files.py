"""Stored files: JSON records with a format version, Parquet tables, and hashes of content."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kblink.errors import KblinkError
from kblink.system.atomic import replacing, writing

if TYPE_CHECKING:
    import polars as pl

_COARSEST_TICK_SECONDS = 2
_T = TypeVar("_T")


class Damaged(KblinkError):
    """A stored file cannot be read. A build goes on without it, and makes it again."""


@contextmanager
def reading(path: Path, *errors: type[BaseException]) -> Iterator[None]:
    """Raise `Damaged` for what a missing or malformed file causes, and for these errors."""
    errors += (OSError, ValueError, KeyError, AttributeError, TypeError)
    try:
        yield
    except errors as error:
        raise Damaged(f"{path} is missing or damaged. Run `kblink build` again.") from error


def write_record(path: Path, record: dict[str, Any], version: int = 1) -> None:
    """Write a JSON object, with the version of its format."""
    with replacing(path) as draft, writing(path):
        text = json.dumps({"format": version} | record, indent=1, ensure_ascii=False, default=str)
        draft.write_text(text, encoding="utf-8", errors="replace")  # A file name may not be UTF-8.


def read_record(path: Path, upgrades: Sequence[Callable[[dict], None]] = ()) -> dict[str, Any]:
    """Read a JSON object. `upgrades` take it from format 1 to 2, from 2 to 3, and so on."""
    with reading(path):
        record = json.loads(path.read_bytes())
        version = record.pop("format")
        require_known_format(path, version, len(upgrades) + 1)
        for upgrade in upgrades[version - 1 :]:
            upgrade(record)
    return record


def load_record(make: Callable[..., _T], path: Path) -> _T:
    """Read a JSON object, and pass its fields to `make` as keywords."""
    with reading(path):
        return make(**read_record(path))


def read_parquet(path: Path) -> "pl.DataFrame":
    import polars as pl

    with reading(path, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return pl.read_parquet(path, glob=False)


def parquet_names(folder: Path) -> list[str]:
    """The sorted names of a folder's Parquet files. `Path.glob` is several times slower."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return sorted(name for name in names if name.endswith(".parquet"))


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
            digests[name] = _sha256(file, change_stamp(file))
    return digests


def change_stamp(path: Path) -> object:
    """A value that equals an earlier one only if the file or folder has not changed since."""
    try:
        state = path.stat()
    except FileNotFoundError:
        return None
    # A second write within one tick of the file system's clock would leave no trace.
    is_settled = time.time() - state.st_ctime > _COARSEST_TICK_SECONDS
    return (state.st_ino, state.st_size, state.st_ctime_ns) if is_settled else object()


@lru_cache(maxsize=1024)
def _sha256(file: Path, stamp: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
