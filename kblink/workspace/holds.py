"""Marking a file as in use, in a way that the system undoes when the process dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Any number of processes may hold a file, and none needs to be able to write."""
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        path.stat()  # It may have been removed while this waited.
        yield


@contextmanager
def unheld(path: Path) -> Iterator[bool]:
    """Yield whether the file is there and nobody holds it. If so, nobody can until the end."""
    try:
        file = path.open("r+b")
    except FileNotFoundError:
        yield False
        return
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield path.exists()
