"""A batch run: a file of texts, answered part by part, into a file and into the warehouse."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from kblink.answerer import Answerer
from kblink.errors import KblinkError
from kblink.kb.candidates import candidate_problems
from kblink.operations.review import for_review
from kblink.result_tables import link_table, match_table, with_links, with_matches
from kblink.settings.resolve import Task
from kblink.tables.read import read_batches
from kblink.tables.sssom import write_sssom
from kblink.tables.texts import TEXTS_COLUMNS, read_queries, read_texts
from kblink.tables.write import table_writer
from kblink.workspace.batches import recording

Write = Callable[[pl.DataFrame, pl.DataFrame], None]
"""Takes a part of the output, and the same answers as the warehouse stores them."""

_ROWS_TOGETHER = 5000
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class Source:
    path: Path
    column: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"

    def parts(self) -> Iterator[pl.DataFrame]:
        expect = (self.column or "text", *TEXTS_COLUMNS)
        return read_batches(
            self.path, expect=expect, sheet=self.sheet, encoding=self.encoding, size=_ROWS_TOGETHER
        )


@dataclass
class Outcome:
    statuses: Counter[str] = field(default_factory=Counter)
    stale_rows: int = 0
    """How many rows gave a candidate that is retired or unknown."""
    examples: list[str] = field(default_factory=list)

    def note_candidates(self, answerer: Answerer, given: pl.Series, first_row: int) -> None:
        for row, ids in enumerate(given.to_list(), first_row):
            if ids and (problems := candidate_problems(ids, answerer.entities)):
                self.stale_rows += 1
                if len(self.examples) < _PROBLEMS_SHOWN:
                    self.examples.append(f"row {row:,}: {problems[0]}")

    @property
    def stale(self) -> str:
        rows = f"Rows with a retired or unknown candidate: {self.stale_rows:,}"
        return "; ".join([rows, *self.examples]) + "."


def answer_table(
    answerer: Answerer,
    task: Task,
    table: pl.DataFrame,
    column: str | None,
    first_row: int,
    **options: Any,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The user's table with its answers, and the answers with only their row and text."""
    queries = read_queries(table, column, spans=task == "link")
    texts = read_texts(table, column, spans=False).select("text", "context", "candidates")
    if task == "map":
        matches = match_table(answerer.map(queries, **options))
        return with_matches(table, matches), texts.with_row_index("row", first_row).hstack(matches)
    links = link_table(answerer.link(queries, **options), first_row)
    return with_links(table, links, first_row), texts[links["row"] - first_row].hstack(links)


def answer_file(
    answerer: Answerer,
    task: Task,
    source: Source,
    write: Write | None = None,
    *,
    progress: Callable[[str], None],
    **options: Any,
) -> Outcome:
    """The warehouse shows the answers once it is refreshed."""
    outcome = Outcome()
    done = 0
    with recording(
        answerer.store, "mappings" if task == "map" else "links", str(source.path), options
    ) as record:
        for table in source.parts():
            output, answers = answer_table(
                answerer, task, table, source.column, done + 1, **options
            )
            if write:
                write(output, answers)
            record(answers)
            outcome.statuses.update(answers["match_status"])
            given = read_texts(table, source.column, spans=False)["candidates"]
            outcome.note_candidates(answerer, given, done + 1)
            done += len(table)
            progress(f"{done:,} rows")
    return outcome


@contextmanager
def output_writer(
    path: Path, kb: str, *, raw: bool = False, review: bool = False
) -> Iterator[Write]:
    parts: list[pl.DataFrame] = []
    if review and path.is_file():
        raise KblinkError(f"{path} exists, and may hold decisions. Name another, or delete it.")
    if path.name.lower().endswith(".sssom.tsv"):
        if review:
            raise KblinkError("--for-review needs a plain table, such as .xlsx, and not SSSOM.")
        yield lambda _, answers: parts.append(answers.drop("match_ranking", "context"))
        table = pl.concat(parts)
        write_sssom(
            path, table.with_columns(text="mention") if "mention" in table else table, kb=kb
        )
    else:
        with table_writer(path, raw=raw) as write:
            yield lambda output, _: parts.append(output) if review else write(output)
            if review:
                write(for_review(pl.concat(parts, how="vertical_relaxed")))
