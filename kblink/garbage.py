"""Python's collector, in the processes that are kblink's own."""

import atexit
import gc
from functools import cache

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@cache
def collect_rarely() -> None:
    """Imports and answers make many objects and few cycles, and an ending process frees all."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
