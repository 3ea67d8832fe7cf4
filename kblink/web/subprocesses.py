"""Runs a function in a subprocess, so that it does not hold the server's GIL.

The function goes by its name, and its arguments and result as JSON.
"""

import json
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from kblink.errors import KblinkError

_T = TypeVar("_T")

_channel: IO[bytes] | None = None
"""In the child, the pipe to its parent."""


def call(
    function: Callable[..., _T],
    *arguments: Any,
    on_line: Callable[[str], object] = lambda line: None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> _T:
    """The function's result. `on_line` gets what it prints, and `on_progress` what it `report`s."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve_call()"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0) as child:
        assert child.stdin and child.stdout and child.stderr
        printed = threading.Thread(target=_pass_lines, args=(child.stderr, on_line), daemon=True)
        printed.start()
        kind, value = "error", "The work was stopped, perhaps for lack of memory."
        with suppress(BrokenPipeError, json.JSONDecodeError):
            _write(child.stdin, f"{function.__module__}:{function.__name__}", arguments)
            while (message := json.loads(child.stdout.readline()))[0] == "progress":
                on_progress(*message[1])
            kind, value = message
        with suppress(BrokenPipeError):
            child.stdin.close()
        printed.join(5)
    if kind == "error":
        raise KblinkError(value)
    return value  # type: ignore[return-value]


def report(done: int, total: int) -> None:
    """Tell the parent how far the work is."""
    _send("progress", (done, total))


def serve_call() -> None:
    """The child's side. It ends, with all that it started, when its parent lets go or dies."""
    from kblink.system.memory import collect_rarely

    global _channel
    _channel, orders = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.nice(10)
    collect_rarely()
    name, arguments = json.loads(orders.readline())
    threading.Thread(target=_end_after, args=(orders,)).start()
    try:
        _send("result", pkgutil.resolve_name(name)(*arguments))
    except (KblinkError, OSError) as error:
        _send("error", str(error))
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        _send("error", f"kblink failed unexpectedly: {error!r}")


def _send(kind: str, value: object) -> None:
    if _channel:
        sys.stdout.flush()
        _write(_channel, kind, value)


def _write(pipe: IO[bytes], *message: object) -> None:
    pipe.write(f"{json.dumps(message, default=os.fspath)}\n".encode())
    pipe.flush()


def _end_after(orders: IO[bytes]) -> None:
    orders.read()
    os.killpg(0, signal.SIGKILL)


def _pass_lines(stream: IO[bytes], on_line: Callable[[str], object]) -> None:
    with suppress(ValueError):  # It was closed meanwhile.
        for line in stream:
            if text := line.decode(errors="replace").strip():
                on_line(text)
