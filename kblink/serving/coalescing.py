"""Answers concurrent requests together. A batch costs the engine little more than one phrase."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from kblink.engine.answerer import Answerer
from kblink.results import Query
from kblink.settings.resolve import Task

Row = Query | str

_MOST_ROWS, _MOST_CHARACTERS = 64, 8000
"""A longer request is answered in turns with the others."""


class _Part(NamedTuple):
    call: tuple[Answerer, Task, tuple[tuple[str, Any], ...]]
    rows: Sequence[Row]
    answers: asyncio.Future[list[Any]]


class Coalescer:
    """Use it from one event loop. Each KB has a thread of its own."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[_Part]] = defaultdict(deque)
        self._working: dict[str, asyncio.Task[None]] = {}
        self._threads: dict[str, ThreadPoolExecutor] = defaultdict(partial(ThreadPoolExecutor, 1))

    async def answer(
        self, answerer: Answerer, task: Task, rows: Sequence[Row], options: Mapping[str, Any]
    ) -> list[Any]:
        """What the answerer's `map` or `link` gives for the rows."""
        kb, call, answers = answerer.store.kb, (answerer, task, tuple(options.items())), []
        for some in _slices(rows):
            part = _Part(call, some, asyncio.get_running_loop().create_future())
            self._waiting[kb].append(part)
            if kb not in self._working or self._working[kb].done():
                self._working[kb] = asyncio.create_task(self._work(kb))
            answers += await part.answers
        return answers

    async def _work(self, kb: str) -> None:
        waiting, loop = self._waiting[kb], asyncio.get_running_loop()
        while waiting:
            parts = [waiting.popleft()]
            size = len(parts[0].rows)
            while waiting and waiting[0].call == parts[0].call:
                if (size := size + len(waiting[0].rows)) > _MOST_ROWS:
                    break
                parts.append(waiting.popleft())
            outcomes = await loop.run_in_executor(self._threads[kb], _answered, parts)
            for part, outcome in zip(parts, outcomes, strict=True):
                if part.answers.done():  # Its request was cancelled.
                    continue
                if isinstance(outcome, Exception):
                    part.answers.set_exception(outcome)
                else:
                    part.answers.set_result(outcome)


def _answered(parts: Sequence[_Part]) -> list[list[Any] | Exception]:
    """Each part's answers. After a failure each is tried alone, so that it fails no other."""
    answerer, task, options = parts[0].call
    try:
        rows = [row for part in parts for row in part.rows]
        answers = iter(getattr(answerer, task)(rows, **dict(options)))
    except Exception as error:
        return [error] if len(parts) == 1 else [_answered([part])[0] for part in parts]
    return [[next(answers) for _ in part.rows] for part in parts]


def _slices(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """At least one, so that the options of a request without rows are checked too."""
    first = characters = 0
    for at, row in enumerate(rows):
        if at - first == _MOST_ROWS or characters > _MOST_CHARACTERS:
            yield rows[first:at]
            first, characters = at, 0
        characters += len(row.text) if isinstance(row, Query) else 0
    yield rows[first:]
