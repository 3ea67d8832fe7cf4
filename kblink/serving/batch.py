"""Batch runs: answers a file of texts chunk by chunk, into a file and into the warehouse."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.kb.details import Details
from kblink.operations.review_file import distinct_with_candidates, for_review
from kblink.serving.chunks import AnsweredChunk, Columns, answer_chunk
from kblink.serving.workers import parallel_answers
from kblink.settings.resolve import Task
from kblink.tables.source import Source
from kblink.tables.sssom import write_sssom
from kblink.tables.write import table_writer
from kblink.workspace.batches import KINDS, new_batch, recording

Write = Callable[[AnsweredChunk], object]
Layout = Literal["plain", "review", "distinct"]
"""An output as the input has its rows, as a review file, or as one of distinct texts."""

_LINKED_BYTES = 200_000
"""`link` takes longer for a longer text, and a few hundred documents should use every core."""
_PROBLEMS_SHOWN = 5


@dataclass
class BatchSummary:
    batch: str
    """The id under which the answers are stored."""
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
    path = new_batch(answerer.store, KINDS[task])
    summary = BatchSummary(path.stem)
    columns = Columns(source.column, source.attributes, source.context)
    answer = partial(answer_chunk, task, columns, options)
    name, asked = source.name or str(source.path), source.record(answerer.workspace.root)
    with recording(path, name, options, asked) as record:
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
    path: Path, answerer: Answerer, *, raw: bool | None = None, layout: Layout = "plain"
) -> Iterator[Write]:
    """Yield a function that writes a chunk to `path`, as a table, a review file or SSSOM.

    Unless `raw` says otherwise, formulas are escaped in a table and not in SSSOM.
    """
    review = layout != "plain"
    if path.name.lower().endswith(".sssom.tsv"):
        if review:
            raise KblinkError("--for-review needs a plain table, such as .xlsx, and not SSSOM.")
        held: list[pl.DataFrame] = []
        yield lambda chunk: held.append(chunk.answers.drop("match_ranking", "context"))
        table = pl.concat(held)
        table = table.with_columns(text="mention" if "mention" in table else "text")
        write_sssom(path, table, kb=answerer.store.kb, escape=raw is False)
    else:
        with table_writer(path, raw=bool(raw)) as write:
            chunks: list[AnsweredChunk] = []
            yield chunks.append if review else lambda chunk: write(chunk.output)
            if review:
                table = pl.concat((chunk.output for chunk in chunks), how="vertical_relaxed")
                if layout == "distinct":
                    answers = pl.concat(chunk.answers for chunk in chunks)
                    details = Details(answerer.entities, answerer.engine.outputs["entities"])
                    table = distinct_with_candidates(table, answers, details)
                write(for_review(table, chunks[0].column, chunks[0].paired))
