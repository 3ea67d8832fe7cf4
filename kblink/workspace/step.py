"""What a step of a build is given, and what it reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from kblink.settings import Settings

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Step:
    """The inputs of a step, and the empty folder that it fills."""

    settings: Settings
    inputs: Mapping[str, Path]
    """The folder of each asset that the step depends on."""
    output: Path
    scratch: Path
    """A folder that outlives a killed attempt with the same inputs: the place for checkpoints."""
    progress: Progress = print
    device: str = "cpu"
    threads: int = 1
    kb: str = ""
    files: Sequence[Path] = ()
    """The user's files that the step reads."""
    previous: Mapping[str, Path] = field(default_factory=dict)
    """The assets of the live release, if this step made its own there with the same settings."""


@dataclass(frozen=True)
class Check:
    """A finding about a step's output, shown as a Dagster asset check."""

    passed: bool
    description: str
    measured: bool = True
    """Without anything to measure, the UI shows it as not run."""

    @classmethod
    def unmeasured(cls, reason: str) -> Self:
        return cls(True, reason, measured=False)


@dataclass(frozen=True)
class Summary:
    """What the UI and the report show of a step. It is stored with the output, as JSON."""

    facts: dict[str, Any] = field(default_factory=dict)
    """Counts, timings and short notes."""
    preview: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    """One value for each epoch, by name."""
    checks: dict[str, Check] = field(default_factory=dict)
    trained_in: str | None = None
    """After a warm start, the version of the output in which the model was trained."""
    drift: float = 0.0
    """After a warm start, the share of the KB that has changed since that training."""
    notice: str = ""
    """What the step chose for the user, which a build prints."""
