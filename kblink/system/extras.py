"""Names the install that has a package which `kblink-answer` lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from kblink.errors import KblinkError


@contextmanager
def needing(install: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise KblinkError(f"This needs {error.name}, which comes with {install}.") from None
