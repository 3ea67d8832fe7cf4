"""`doctor`."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from kblink.cli.options import Folder
from kblink.cli.terminal import print_table, say
from kblink.errors import KblinkError
from kblink.workspace import ENVIRONMENT_VARIABLE

_PACKAGES = "kblink torch transformers onnxruntime numba numpy polars duckdb dagster gensim"


def doctor(
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train, as the setting does.")
    ] = "auto",
    workspace: Folder = None,
) -> None:
    """Describe this machine, and train each model for a few steps on its device and on the CPU."""
    from filelock import FileLock

    from kblink.training.devices import available_threads, claim_device, limit_torch

    folder = workspace or Path(os.environ.get(ENVIRONMENT_VARIABLE) or ".")
    print_table(["This machine", ""], list(_facts(folder)))
    limit_torch(available_threads())
    with (
        tempfile.TemporaryDirectory() as locks,
        claim_device(device, lambda name: FileLock(Path(locks, name))) as chosen,
    ):
        say(f"Training on {chosen}.")
        rows = list(_trials(chosen))
    table = [["Model", f"Loss on {chosen}", "On the CPU", "Result"], *rows]
    header, *shown = ([*row[:2], row[3]] if chosen == "cpu" else row for row in table)
    print_table(header, shown)
    if failed := [name for name, *_, result in rows if result != "ok"]:
        advice = "Reinstall torch." if chosen == "cpu" else "Build with `--set device=cpu`."
        raise KblinkError(f"On {chosen}, these did not train well: {', '.join(failed)}. {advice}")


def _facts(folder: Path) -> Iterator[tuple[str, str]]:
    from importlib.metadata import version

    import torch

    from kblink.training.devices import available_threads
    from kblink.training.precision import has_bfloat16

    yield "Python", f"{platform.python_version()}, on {platform.platform()}"
    yield from ((name, version(name)) for name in _PACKAGES.split())
    abilities = torch.backends.cpu.get_cpu_capability()
    yield "CPU", abilities + ", with bfloat16" * has_bfloat16(torch.device("cpu"))
    yield "threads", f"{available_threads()}, of {os.cpu_count()} cores"
    yield "memory", _size(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    yield "CUDA", torch.version.cuda or "none in this build of torch"
    for number in range(torch.cuda.device_count()):
        try:
            gpu = torch.cuda.get_device_properties(number)
            yield f"cuda:{number}", f"{gpu.name}, {_size(gpu.total_memory)}"
        except RuntimeError as error:
            yield f"cuda:{number}", str(error)
    for place in (folder.expanduser().absolute(), Path(tempfile.gettempdir())):
        yield "free space", f"{_size(shutil.disk_usage(place).free)} in {place}"


def _trials(device: str) -> Iterator[tuple[str, str, str, str]]:
    from kblink.models.trials import TRIALS, agrees, run_trial

    for name in TRIALS:
        try:
            on_cpu = run_trial(name, "cpu")
            losses = on_cpu if device == "cpu" else run_trial(name, device)
        except RuntimeError as error:
            yield name, "", "", str(error).strip().partition("\n")[0]
        else:
            own, expected = ("{:.3f} to {:.3f}".format(*each) for each in (losses, on_cpu))
            yield name, own, expected, "ok" if agrees(losses, on_cpu) else "the loss is off"


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
