"""Files read the same whether plain, gzipped or bzip2ed."""

import bz2
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from kblink.errors import KblinkError

# Real data expands less than 50 times, and gzip at most 1,032 times. Small files are exempt.
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 64 * 2**20

_MAGIC = {b"\x1f\x8b": gzip.open} | {b"BZh%d1AY&SY" % size: bz2.open for size in range(1, 10)}


def plain_suffix(path: PurePath) -> str:
    """The extension that tells the content: `.tsv` for `x.TSV.gz`."""
    name = path.name.lower().removesuffix(".gz").removesuffix(".bz2")
    return PurePath(name).suffix


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed as it is read. The stream cannot seek."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise KblinkError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise KblinkError(f"{path} is a folder. Name a file in it.") from None
    except OSError as error:
        raise KblinkError(f"{path} cannot be opened: {error.strerror}.") from None
    with file:
        yield decompressed(file, str(path), path.stat().st_size)


def decompressed(stream: IO[bytes], name: str, stored_size: int) -> IO[bytes]:
    """Wrap a stream that takes `stored_size` bytes on disk. Its first bytes tell its packing."""
    limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * stored_size)
    guarded = io.BufferedReader(_Guarded(stream, name, limit), 2**16)
    start = guarded.peek()
    for magic, unpack in _MAGIC.items():
        if start.startswith(magic):
            return io.BufferedReader(_Guarded(unpack(guarded), name, limit), 2**16)
    return guarded


class _Guarded(io.RawIOBase):
    """Turns damage into KblinkError at the read that meets it, and stops at the size limit."""

    def __init__(self, stream: Any, name: str, limit: int) -> None:
        self._stream, self._name, self._left = stream, name, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except EOFError:
            raise KblinkError(f"{self._name} is cut short. Download or copy it again.") from None
        except (OSError, zlib.error, zipfile.BadZipFile) as error:
            raise KblinkError(
                f"{self._name} is damaged ({error}). Download or copy it again."
            ) from None
        self._left -= count
        if self._left < 0:
            raise KblinkError(
                f"{self._name} expands to more than {MAX_EXPANSION} times its size. "
                "If you trust it, unpack it first."
            )
        return count
