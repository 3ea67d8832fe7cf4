"""The queues that a server has open, and who is looking at which item."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from kblink.review.batch import Batch, Original, find_batch, read_original, source_of
from kblink.review.queue import Queue
from kblink.serving.live import OpenRelease
from kblink.web import subprocesses, work

_KEPT, _HELD_SECONDS = 6, 120
_SMALL_FILE = 200_000
"""Up to these bytes, reading a file takes less than starting a process for it."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    queue: Queue | None = None
    viewed: dict[str, tuple[int, float]] = field(default_factory=dict)


class Queues:
    def __init__(self) -> None:
        self._slots: dict[tuple[str, str], _Slot] = {}
        self._lock = threading.Lock()

    @contextmanager
    def open(self, opened: OpenRelease, batch_id: str) -> Iterator[Queue]:
        """A batch's queue with every decision so far, which no other thread uses meanwhile."""
        answerer = opened.answerer
        batch, key = find_batch(answerer.store, batch_id), (answerer.store.kb, batch_id)
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _Slot())
            for old in list(self._slots)[:-_KEPT]:
                del self._slots[old]
        with slot.lock:
            if slot.queue is None or slot.queue.answerer is not answerer:
                slot.queue = Queue(batch, answerer, _original(batch, answerer.workspace.root))
            slot.queue.follow()
            yield slot.queue

    def held_by_others(self, queue: Queue, author: str) -> dict[int, str]:
        """The items that other reviewers have on their screens, with their names."""
        viewed, since = self._viewed(queue), time.monotonic() - _HELD_SECONDS
        return {item: who for who, (item, at) in viewed.items() if who != author and at > since}

    def hold(self, queue: Queue, author: str, item: int) -> None:
        self._viewed(queue)[author] = item, time.monotonic()

    def _viewed(self, queue: Queue) -> dict[str, tuple[int, float]]:
        return self._slots.get((queue.batch.store.kb, queue.batch.id), _Slot()).viewed


def _original(batch: Batch, root: Path) -> Original | None:
    source = source_of(batch, root)
    if source is None or source.path.stat().st_size <= _SMALL_FILE:
        return read_original(batch, root)
    with TemporaryDirectory(prefix="kblink-serve-") as folder:
        copy = Path(folder) / "input.arrow"
        column = subprocesses.call(work.copy_original, root, batch.store.kb, batch.id, copy)
        if column is None:
            return None
        return Original(pl.read_ipc(copy.read_bytes()), replace(source, column=column))
