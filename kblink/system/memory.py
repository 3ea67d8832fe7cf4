"""The size of caches, and the tuning of the garbage collector."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

CACHE_SIZE = 2**15
"""The size of a cache of words or texts. The common words fit, and a long file adds no more."""
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@cache
def collect_rarely() -> None:
    """Collect garbage less often, and not at exit: kblink makes many objects and few cycles."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """As `collect_rarely`, for one call from a program whose own setting must stay."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
