"""Choosing where to train."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from kblink.errors import KblinkError


def available_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def claim_device(setting: str, lock: Callable[[str], FileLock], threads: int) -> Iterator[str]:
    """Yield a torch device. A GPU is held by a lock, as two runs can both win one pool slot."""
    import torch

    torch.set_num_threads(threads)
    gpus = torch.cuda.device_count() if setting != "cpu" else 0
    if setting == "cuda" and not gpus:
        raise KblinkError(
            "The setting device is 'cuda', but torch sees no CUDA device. "
            "Use `--set device=auto`, or install a CUDA build of torch."
        )
    if not gpus:
        yield "cpu"
        return
    while True:
        for gpu in range(gpus):
            try:
                held = lock(f"{socket.gethostname()}-cuda-{gpu}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield f"cuda:{gpu}"
            return
        time.sleep(1)
