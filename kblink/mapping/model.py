"""What the `mapper` step learns, as it is stored."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from kblink.evaluation.calibration import Calibration
from kblink.mapping.ranker import Correction
from kblink.workspace.files import read_record, write_record


@dataclass(frozen=True)
class MapperModel:
    channels: list[str]
    """Those that the ranker consults."""
    corrections: list[Correction]
    precision: float
    calibrations: dict[str, Calibration]
    """For each model that can answer."""

    def save(self, folder: Path) -> None:
        corrections = [correction.to_json() for correction in self.corrections]
        write_record(folder / "model.json", asdict(self) | {"corrections": corrections})

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_record(folder / "model.json")
        return cls(
            stored["channels"],
            [Correction.from_json(correction) for correction in stored["corrections"]],
            stored["precision"],
            {model: Calibration(**line) for model, line in stored["calibrations"].items()},
        )
