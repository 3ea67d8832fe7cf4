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
from kblink.serving.concept_map import concept_map, is_concept_map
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
    has_candidates: bool = False
    stale_rows: int = 0
    """How many rows gave a candidate that is retired or unknown."""
    examples: list[str] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    """Those of which any row had a value."""

    @property
    def stale(self) -> str:
        rows = f"Rows with a retired or unknown candidate: {self.stale_rows:,}"
        return "; ".join([rows, *self.examples]) + "."


def answered_chunks(
    answerer: Answerer, task: Task, source: Source, options: dict[str, Any]
) -> Iterator[AnsweredChunk]:
    columns = Columns(source.column, source.attributes, source.context)
    chunks = source.chunks(_LINKED_BYTES if task == "link" else None)
    return parallel_answers(answerer, partial(answer_chunk, task, columns, options), chunks)


def answer_file(
    answerer: Answerer,
    task: Task,
    source: Source,
    write: Write | None = None,
    *,
    progress: Callable[[str], None],
    key: str = "",
    **options: Any,
) -> BatchSummary:
    """Answer every row of a file and store the answers. The caller refreshes the warehouse."""
    path = new_batch(answerer.store, KINDS[task], key)
    summary = BatchSummary(path.stem)
    name, asked = source.name or str(source.path), source.record(answerer.workspace.root)
    with recording(path, name, options, asked) as record:
        for chunk in answered_chunks(answerer, task, source, options):
            if write:
                write(chunk)
            record(chunk.answers)
            summary.statuses.update(chunk.answers["match_status"])
            given = chunk.answers["attributes"].explode(empty_as_null=False).struct["name"]
            summary.attributes.update(given.drop_nulls().unique())
            summary.has_candidates |= chunk.answers["candidates"].count() > 0 or bool(chunk.stale)
            summary.stale_rows += len(chunk.stale)
            summary.examples += chunk.stale[: _PROBLEMS_SHOWN - len(summary.examples)]
            progress(f"answered {chunk.last_row:,} rows")
    return summary


@contextmanager
def output_writer(
    path: Path, answerer: Answerer, *, raw: bool | None = None, layout: Layout = "plain"
) -> Iterator[Write]:
    """Yield a function that writes a chunk to `path`, in the form of its name and `layout`.

    Unless `raw` says otherwise, formulas are escaped, but not in SSSOM or OMOP's map.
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
        return
    is_omop = not review and is_concept_map(path, answerer.entities)
    # An ETL joins on the codes of a SOURCE_TO_CONCEPT_MAP, so those must stay as they are.
    with table_writer(path, raw=is_omop if raw is None else raw) as write:
        if not review and not is_omop:
            yield lambda chunk: write(chunk.output)
            return
        chunks: list[AnsweredChunk] = []
        yield chunks.append
        table = pl.concat((chunk.output for chunk in chunks), how="vertical_relaxed")
        answers = pl.concat(chunk.answers for chunk in chunks)
        if is_omop:
            write(concept_map(table, answers, answerer.entities))
            return
        if layout == "distinct":
            details = Details(answerer.entities, answerer.engine.outputs["entities"])
            table = distinct_with_candidates(table, answers, details)
        write(for_review(table, chunks[0].column, chunks[0].paired))
