"""An output file that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from kblink.errors import KblinkError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A temporary file beside `path`, which takes its place if the block succeeds."""
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.partial")
    with writing(path):
        if target.exists() and not target.is_file():
            raise KblinkError(f"{path} is a folder or a device. Name a file to write.")
        if not target.parent.is_dir():
            raise KblinkError(f"The folder {path.parent} does not exist. Create it first.")
        file = temporary.open("xb")
    try:
        with writing(path):
            if target.exists():
                shutil.copymode(target, temporary)
        yield file
        with writing(path):
            file.flush()
            os.fsync(file.fileno())
            file.close()
            temporary.replace(target)
    finally:
        with suppress(OSError):  # On a full disk, closing fails too and would hide the cause.
            file.close()
        temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the system's refusals as problems with `path`."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, as `head` does.
    except OSError as error:
        raise KblinkError(
            f"{path} cannot be written: {error.strerror or error}. Fix that, or write elsewhere."
        ) from None
