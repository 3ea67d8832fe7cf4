"""Answers concurrent requests together. A batch costs the engine little more than one phrase."""

import asyncio
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from kblink.engine.answerer import Answerer
from kblink.results import Query
from kblink.settings.resolve import Task

Row = Query | str
Call = tuple[Task, tuple[tuple[str, Any], ...]]
"""A verb with its options. Only requests with the same call are answered together."""

_MOST_ROWS, _MOST_CHARACTERS = 64, 8000
"""A longer request is answered in turns with the others."""
_MOST_PAUSES, _PAUSE_SECONDS = 5, 0.001


class _Part(NamedTuple):
    call: Call
    rows: Sequence[Row]
    answers: asyncio.Future[list[Any]]


class Coalescer:
    """Answers from one release, in a thread of its own. Use it from one event loop."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer, self._thread = answerer, ThreadPoolExecutor(1)
        self._waiting: deque[_Part] = deque()
        self._working: asyncio.Task[None] | None = None
        self._clients = 0

    async def answer(
        self, task: Task, rows: Sequence[Row], options: Mapping[str, Any]
    ) -> list[Any]:
        """What the answerer's `map` or `link` gives for the rows."""
        answers = []
        for some in _slices(rows):
            part = _Part((task, tuple(options.items())), some, asyncio.Future())
            self._waiting.append(part)
            if not self._working or self._working.done():
                self._working = asyncio.create_task(self._work())
            answers += await part.answers
        return answers

    async def _work(self) -> None:
        while self._waiting:
            parts = await self._gathered()
            asked = self._answerer, parts[0].call, [part.rows for part in parts]
            outcomes = await asyncio.wrap_future(self._thread.submit(_answered, *asked))
            self._clients = len(parts) + len(self._waiting)
            for part, outcome in zip(parts, outcomes, strict=True):
                if part.answers.done():  # Its request was cancelled.
                    continue
                if isinstance(outcome, Exception):
                    part.answers.set_exception(outcome)
                else:
                    part.answers.set_result(outcome)

    async def _gathered(self) -> list[_Part]:
        """The next batch. The clients that were just answered get a moment to ask again."""
        waiting = self._waiting
        for _ in range(_MOST_PAUSES):
            if len(waiting) >= self._clients:
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        parts = [waiting.popleft()]
        rows = len(parts[0].rows)
        while waiting and waiting[0].call == parts[0].call:
            if (rows := rows + len(waiting[0].rows)) > _MOST_ROWS:
                break
            parts.append(waiting.popleft())
        return parts


def _answered(answerer: Answerer, call: Call, parts: Sequence[Sequence[Row]]) -> list[Any]:
    """Each part's answers, or its error. After a failure each is tried alone, to fail no other."""
    task, options = call
    try:
        rows = [row for part in parts for row in part]
        answers = iter(getattr(answerer, task)(rows, **dict(options)))
    except Exception as error:
        return [error] if len(parts) == 1 else [_answered(answerer, call, [p])[0] for p in parts]
    return [[next(answers) for _ in part] for part in parts]


def _slices(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """A request's rows in slices.

    At least one, so that the options of a request without rows are checked too.
    """
    first = characters = 0
    for at, row in enumerate(rows):
        if at - first == _MOST_ROWS or characters > _MOST_CHARACTERS:
            yield rows[first:at]
            first, characters = at, 0
        characters += len(row.text) if isinstance(row, Query) else 0
    yield rows[first:]
