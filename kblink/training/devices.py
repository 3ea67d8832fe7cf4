"""The device and the threads that a step may use."""

import ctypes
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import FileLock, Timeout

from kblink.errors import KblinkError

_PROBE_SECONDS = 120
_PROBE = """import sys, torch
sys.excepthook = lambda kind, error, trace: print(error)
ones = torch.ones(2, 2, device=sys.argv[1])
(ones @ ones).cpu()"""


def available_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_torch(threads: int) -> None:
    import torch

    torch.set_num_threads(threads)


def claim_device(setting: str, lock: Callable[[str], FileLock]) -> AbstractContextManager[str]:
    """The torch device for the setting `device`, held for as long as the context lasts."""
    gpus = 0
    if setting == "cuda" or (setting == "auto" and _may_have_gpu()):
        import torch

        gpus = torch.cuda.device_count()
    return claim_gpu(list(range(gpus)), lock, required=setting == "cuda")


@contextmanager
def claim_gpu(gpus: list[int], lock: Callable[[str], FileLock], *, required: bool) -> Iterator[str]:
    """Yield the first free GPU that works, else the CPU. Its lock keeps other steps off it."""
    fault = ""
    while gpus:
        gpu, *gpus = gpus
        try:
            held = lock(f"{socket.gethostname()}-cuda-{gpu}").acquire(timeout=0.2)
        except Timeout:
            gpus.append(gpu)
            continue
        with held:
            if not (fault := _fault(f"cuda:{gpu}")):
                yield f"cuda:{gpu}"
                return
    if required:
        raise KblinkError(
            f"The setting device is 'cuda', but {fault or 'torch sees no CUDA device'}. Give "
            "`kblink add` the option `--set device=auto`, or check the driver and torch's build."
        )
    if fault:
        logging.getLogger(__name__).warning("warning: training on the CPU, as %s.", fault)
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Else even a CPU's optimiser would call on CUDA.
    yield "cpu"


def _fault(device: str) -> str:
    """Why a device cannot compute, or "". Another process tries it: CUDA cannot be shut down."""
    command = [sys.executable, "-P", "-c", _PROBE, device]
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return f"{device} does not respond"
    cause = probe.stdout.strip().partition("\n")[0].rstrip(".") or f"exit status {probe.returncode}"
    return f"{device} does not work: {cause}" if probe.returncode else ""


def _may_have_gpu() -> bool:
    """Whether NVIDIA's driver may be installed. Asking torch takes longer than a short step."""
    try:
        return sys.platform != "linux" or bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False
