"""Long work that the app starts and then watches: answering a file, a download or a build."""

import logging
import secrets
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kblink.errors import KblinkError
from kblink.web import subprocesses

_KEPT_SECONDS, _LINES = 3600, 200


@dataclass
class Job:
    id: str
    lane: str
    """Jobs of one lane run one at a time."""
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    result: Any = None
    """What its function returned, or why it failed."""
    progress: tuple[int, int] | None = None
    lines: deque[str] = field(default_factory=lambda: deque(maxlen=_LINES))
    reword: Callable[[str], str] = str
    """Turns a message for the command line into one for the app."""
    file: tuple[Path, str] | None = None
    """What it writes, and the name to download that under."""
    ended: float | None = None

    def view(self) -> dict[str, Any]:
        result = self.reword(self.result) if self.state == "failed" else self.result
        lines = list(map(self.reword, self.lines.copy()))
        facts = {"id": self.id, "state": self.state, "progress": self.progress}
        return facts | {"result": result, "lines": lines}


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lanes: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._scratch = tempfile.TemporaryDirectory(prefix="kblink-serve-")

    def get(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def latest(self, lane: str) -> Job | None:
        return next((job for job in reversed([*self._jobs.values()]) if job.lane == lane), None)

    def new_file(self, suffix: str) -> Path:
        """A path for a job's output, which goes when the job is forgotten."""
        return Path(self._scratch.name) / f"{secrets.token_hex(8)}{suffix}"

    def start(self, lane: str, function: Callable[..., Any], *arguments: Any, **own: Any) -> Job:
        """Call the function in a subprocess. `own` are further fields of the job."""
        self._forget_old()
        job = Job(secrets.token_hex(8), lane, **own)
        self._jobs[job.id] = job
        running = self._lanes[lane], job, function, arguments
        threading.Thread(target=_run, args=running, daemon=True).start()
        return job

    def close(self) -> None:
        self._scratch.cleanup()

    def _forget_old(self) -> None:
        for job in [*self._jobs.values()]:
            if job.ended and time.monotonic() - job.ended > _KEPT_SECONDS:
                self._jobs.pop(job.id, None)
                if job.file:
                    job.file[0].unlink(missing_ok=True)


def _run(lane: threading.Lock, job: Job, function: Callable[..., Any], arguments: Any) -> None:
    def on_progress(done: int, total: int) -> None:
        job.progress = done, total

    with lane:
        job.state = "running"
        try:
            job.result = subprocesses.call(
                function, *arguments, on_line=job.lines.append, on_progress=on_progress
            )
            job.state = "done"
        except (KblinkError, OSError) as error:
            job.result, job.state = str(error), "failed"
        except Exception:  # Else the page would wait for ever.
            logging.getLogger(__name__).exception("A job failed.")
            job.result, job.state = "The server failed. Its log says why.", "failed"
        job.ended = time.monotonic()
