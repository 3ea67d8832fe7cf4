"""What the `tables` step stores beside a KB's tables: its languages and the user's shorthand."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from kblink.kb.language_choice import Languages
from kblink.workspace.files import read_record, write_record

_FILE = "vocabulary.json"


@dataclass(frozen=True)
class Vocabulary:
    """How the words of a KB and of its user's texts are read."""

    languages: Languages = field(default_factory=Languages)
    shorthand: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        write_record(folder / _FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A release from before this file was read as English, and still is."""
        if not (folder / _FILE).exists():
            return cls()
        stored = read_record(folder / _FILE)
        return cls(Languages(**stored["languages"]), stored["shorthand"])
