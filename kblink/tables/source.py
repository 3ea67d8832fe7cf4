"""An input file of texts, and how to read it."""

import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from kblink.tables.own_output import unescaped
from kblink.tables.read import read_batches
from kblink.tables.texts import TEXTS_COLUMNS

_CHUNK_ROWS = 2560


@dataclass(frozen=True)
class Source:
    path: Path
    column: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The column of each attribute whose name in the file is not the KB's."""
    context: str | None = "context"
    """The column of the text around each phrase, which is read if the file has it."""
    name: str | None = None
    """What the user calls the file, if that is not its path."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any], root: Path) -> Self:
        return cls(**{**record, "path": root / record["path"]})

    def record(self, root: Path) -> dict[str, Any]:
        """Its fields for JSON. A file under `root` is found again when that folder has moved."""
        path = self.path.absolute()
        path = path.relative_to(root) if path.is_relative_to(root) else path
        return vars(self) | {"path": str(path), "attributes": dict(self.attributes)}

    @property
    def expect(self) -> tuple[str, ...]:
        return (self.column or "text", *TEXTS_COLUMNS)

    def chunks(
        self, most_bytes: int | None = None
    ) -> Generator[tuple[int, pl.DataFrame], None, None]:
        """The table in chunks, each with the number of its first row."""
        first_row, read = 1, partial(read_batches, sheet=self.sheet, encoding=self.encoding)
        for table in read(self.path, expect=self.expect, size=_CHUNK_ROWS):
            parts = math.ceil(table.estimated_size() / most_bytes) if most_bytes else 1
            for part in table.iter_slices(math.ceil(len(table) / parts)) if parts > 1 else [table]:
                yield first_row, unescaped(part, self.path)
                first_row += len(part)
