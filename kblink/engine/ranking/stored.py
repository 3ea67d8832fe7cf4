"""What the `mapper` step learns, as it is stored."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from kblink.engine.ranking.ranker import PhraseRanker
from kblink.training.calibration import Calibration
from kblink.workspace.files import read_record, write_record

_UPGRADES = [lambda record: None]
"""Format 2 adds the fields that have defaults, which are what format 1 meant."""


@dataclass(frozen=True)
class MapperModel:
    channels: list[str]
    """The channels that the ranker consults."""
    ranker: PhraseRanker
    precision: float
    calibrations: dict[str, Calibration]
    """For each model that can answer."""
    nil_threshold: float = 1.0
    """NIL's share against the best candidate above which the answer is `none`."""
    waived_reasons: list[str] = field(default_factory=list)
    """The reasons for review that the labels showed to be needless."""
    reranker_weight: float = 0.0

    def save(self, folder: Path) -> None:
        record = asdict(self) | {"ranker": self.ranker.to_json()}
        write_record(folder / "model.json", record, len(_UPGRADES) + 1)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_record(folder / "model.json", _UPGRADES)
        stored["ranker"] = PhraseRanker.from_json(stored["ranker"])
        stored["calibrations"] = {m: Calibration(**c) for m, c in stored["calibrations"].items()}
        return cls(**stored)
