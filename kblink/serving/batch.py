"""Batch runs: answers a file of texts chunk by chunk, into a file and into the warehouse."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.operations.review import for_review
from kblink.serving.chunks import AnsweredChunk, answer_chunk
from kblink.serving.workers import parallel_answers
from kblink.settings.resolve import Task
from kblink.tables.own_output import unescaped
from kblink.tables.read import read_batches
from kblink.tables.sssom import write_sssom
from kblink.tables.texts import TEXTS_COLUMNS
from kblink.tables.write import table_writer
from kblink.workspace.batches import Kind, recording

Write = Callable[[AnsweredChunk], object]

_CHUNK_ROWS = 2560
_LINKED_BYTES = 200_000
"""`link` takes longer for a longer text, and a few hundred documents should use every core."""
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class Source:
    """An input file, and how to read it."""

    path: Path
    column: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The column of each attribute whose name in the file is not the KB's."""

    @property
    def expect(self) -> tuple[str, ...]:
        return (self.column or "text", *TEXTS_COLUMNS)

    def chunks(self, most_bytes: int | None = None) -> Iterator[tuple[int, pl.DataFrame]]:
        """The table in chunks, each with the number of its first row."""
        first_row, read = 1, partial(read_batches, sheet=self.sheet, encoding=self.encoding)
        for table in read(self.path, expect=self.expect, size=_CHUNK_ROWS):
            parts = math.ceil(table.estimated_size() / most_bytes) if most_bytes else 1
            for part in table.iter_slices(math.ceil(len(table) / parts)) if parts > 1 else [table]:
                yield first_row, unescaped(part, self.path)
                first_row += len(part)


@dataclass
class BatchSummary:
    statuses: Counter[str] = field(default_factory=Counter)
    stale_rows: int = 0
    """How many rows gave a candidate that is retired or unknown."""
    examples: list[str] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    """Those of which any row had a value."""

    @property
    def stale(self) -> str:
        rows = f"Rows with a retired or unknown candidate: {self.stale_rows:,}"
        return "; ".join([rows, *self.examples]) + "."


def answer_file(
    answerer: Answerer,
    task: Task,
    source: Source,
    write: Write | None = None,
    *,
    progress: Callable[[str], None],
    **options: Any,
) -> BatchSummary:
    """Answer every row of a file and store the answers. The caller refreshes the warehouse."""
    summary = BatchSummary()
    kind: Kind = "mappings" if task == "map" else "links"
    answer = partial(answer_chunk, task, source.column, source.attributes, options)
    with recording(answerer.store, kind, str(source.path), options) as record:
        chunks = source.chunks(_LINKED_BYTES if task == "link" else None)
        for chunk in parallel_answers(answerer, answer, chunks):
            if write:
                write(chunk)
            record(chunk.answers)
            summary.statuses.update(chunk.answers["match_status"])
            given = chunk.answers["attributes"].explode(empty_as_null=False).struct["name"]
            summary.attributes.update(given.drop_nulls().unique())
            summary.stale_rows += len(chunk.stale)
            summary.examples += chunk.stale[: _PROBLEMS_SHOWN - len(summary.examples)]
            progress(f"answered {chunk.last_row:,} rows")
    return summary


@contextmanager
def output_writer(
    path: Path, kb: str, *, raw: bool = False, review: bool = False
) -> Iterator[Write]:
    """Yield a function that writes a chunk to `path`, as a table, a review file or SSSOM."""
    if path.name.lower().endswith(".sssom.tsv"):
        if review:
            raise KblinkError("--for-review needs a plain table, such as .xlsx, and not SSSOM.")
        held: list[pl.DataFrame] = []
        yield lambda chunk: held.append(chunk.answers.drop("match_ranking", "context"))
        table = pl.concat(held)
        write_sssom(
            path, table.with_columns(text="mention" if "mention" in table else "text"), kb=kb
        )
    else:
        with table_writer(path, raw=raw) as write:
            chunks: list[AnsweredChunk] = []
            yield chunks.append if review else lambda chunk: write(chunk.output)
            if review:
                table = pl.concat((chunk.output for chunk in chunks), how="vertical_relaxed")
                write(for_review(table, chunks[0].column, chunks[0].paired))
