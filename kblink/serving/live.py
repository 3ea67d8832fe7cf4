"""The live release of each KB of a workspace, for a process that outlasts releases."""

import gc
import logging
import threading
from collections import defaultdict
from dataclasses import dataclass

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.results import Query
from kblink.serving.coalescing import Coalescer
from kblink.serving.lookup import Lookup
from kblink.workspace.config import Workspace
from kblink.workspace.files import change_stamp
from kblink.workspace.releases import live_release, pointer_file

_log = logging.getLogger(__name__)


class Unavailable(KblinkError):
    """The workspace has no such KB, or no release of it."""


@dataclass(frozen=True, eq=False)
class OpenRelease:
    answerer: Answerer
    lookup: Lookup
    coalescer: Coalescer


class LiveReleases:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._open: dict[str, tuple[OpenRelease, object]] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def if_current(self, kb: str) -> OpenRelease | None:
        """The KB's open release, if it is known to be the live one. This never waits."""
        opened, stamp = self._open.get(kb, (None, None))
        is_current = opened and stamp == change_stamp(pointer_file(opened.answerer.store))
        return opened if is_current else None

    def __getitem__(self, kb: str) -> OpenRelease:
        """The live release. If a new one cannot be loaded, the one before goes on answering."""
        if opened := self.if_current(kb):
            return opened
        try:
            store = self.workspace.store(kb)
        except KblinkError as error:
            raise Unavailable(str(error)) from None
        with self._locks[kb]:
            stamp, (opened, _) = change_stamp(pointer_file(store)), self._open.get(kb, (None, None))
            if stamp is None and opened is None:
                raise Unavailable(f"{kb} has no release yet. Build one with `kblink build {kb}`.")
            try:
                if opened is None or opened.answerer.record != live_release(store):
                    opened = self._load(kb)
                    gc.collect()  # Frees the release before last, so that it can be pruned.
            except KblinkError as error:
                if opened is None:
                    raise
                _log.warning("%s Release %s goes on answering.", error, opened.answerer.release)
            self._open[kb] = opened, stamp
            return opened

    def _load(self, kb: str) -> OpenRelease:
        answerer = Answerer(self.workspace, kb)
        for task in answerer.engine.tasks:  # Its models load now, so a fault shows before a swap.
            getattr(answerer.engine, task)([Query("a first text, or two")], top=1)
        return OpenRelease(answerer, Lookup(answerer.engine), Coalescer(answerer))
