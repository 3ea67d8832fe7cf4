"""What the routes of one server share."""

import logging
import threading
from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from kblink.errors import KblinkError
from kblink.operations.decisions import DecisionRequest, record_decisions, undo_decisions
from kblink.serving.live import LiveReleases, OpenRelease
from kblink.web import work
from kblink.web.jobs import Jobs
from kblink.web.queues import Queues
from kblink.workspace.config import Workspace
from kblink.workspace.decisions import Decision

_REFRESH_SECONDS = 30
"""A refresh copies the warehouse, so one serves all the decisions of this time."""


class Service:
    def __init__(self, workspace: Workspace, token: str | None) -> None:
        self.workspace, self.token = workspace, token
        self.releases, self.jobs, self.queues = LiveReleases(workspace), Jobs(), Queues()
        self._refresh: threading.Timer | None = None

    def record(
        self, opened: OpenRelease, asked: Sequence[DecisionRequest], author: str, source: str
    ) -> list[Decision]:
        """Store decisions now, and have the warehouse show them soon."""
        recorded = record_decisions(opened.answerer, asked, author, source)
        self._refresh_soon()
        return recorded

    def undo(self, opened: OpenRelease, decided_at: str, author: str) -> None:
        undo_decisions(opened.answerer, decided_at, author)
        self._refresh_soon()

    def close(self) -> None:
        if self._refresh:
            self._refresh.cancel()
            try:
                work.refresh(str(self.workspace.root))
            except KblinkError as error:
                logging.getLogger(__name__).warning("%s", error)
        self.jobs.close()

    def _refresh_soon(self) -> None:
        if self._refresh is None:
            self._refresh = threading.Timer(_REFRESH_SECONDS, self._start_refresh)
            self._refresh.daemon = True
            self._refresh.start()

    def _start_refresh(self) -> None:
        self._refresh = None
        self.jobs.start("warehouse", work.refresh, self.workspace.root)


async def service_of(request: Request) -> Service:
    return request.app.state.service


async def release_of(request: Request, name: str) -> OpenRelease:
    releases: LiveReleases = request.app.state.service.releases
    return releases.if_current(name) or await run_in_threadpool(releases.__getitem__, name)


Shared = Annotated[Service, Depends(service_of)]
Live = Annotated[OpenRelease, Depends(release_of)]
