"""A stored batch of answers, and the file that it answered."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.results import DECIDED_BY, Link, Match
from kblink.settings.resolve import Task
from kblink.tables.columns import as_strings
from kblink.tables.results import MAP_COLUMNS, MENTION_COLUMNS, RESULT_COLUMNS
from kblink.tables.source import Source
from kblink.workspace.batches import KINDS, created_at, how_asked, sound_batches, stored_batches
from kblink.workspace.files import parquet_names
from kblink.workspace.store import Store

_ID = re.compile(r"\d{8}T\d{12}-[0-9a-f]{8}")


class UnknownBatch(KblinkError):
    """An id names no stored batch."""


class Original(NamedTuple):
    """A batch's input as it is now."""

    table: pl.DataFrame
    source: Source
    """With the name of its text column."""


@dataclass(frozen=True)
class Batch:
    store: Store
    task: Task
    id: str

    @property
    def path(self) -> Path:
        return self.store.folder / KINDS[self.task] / f"{self.id}.parquet"

    @property
    def created_at(self) -> datetime:
        return created_at(self.path)

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The stored rows. Those that a decision answered are for review, until it is applied."""
        if not sound_batches(self.store, KINDS[self.task], [self.path.name]):
            raise KblinkError(f"{self.path} is damaged. Restore it, or answer its file again.")
        stored = stored_batches(self.store, KINDS[self.task], [self.path.name]).read_all()
        was_decided = pl.col("match_evidence").str.starts_with(DECIDED_BY)
        was_decided &= pl.col("match_status") != "review"

        def instead(column: str, value: object) -> pl.Expr:
            return pl.when(was_decided).then(pl.lit(value)).otherwise(column).alias(column)

        return (
            pl.DataFrame(stored)
            .rechunk()
            .with_columns(
                instead("match_confidence", 0.0),
                instead("match_evidence", "an earlier decision, which no longer holds"),
                pl.when(was_decided & pl.col("match_id").is_not_null())
                .then(pl.lit("review"))
                .otherwise("match_status")
                .alias("match_status"),
            )
        )

    @cached_property
    def options(self) -> dict[str, Any]:
        """Those of its run, as `map` or `link` takes them."""
        first = self.answers.head(1).to_dicts()
        columns = {key: row[key] for row in first for key in ("under", "model") if row.get(key)}
        return how_asked(self.path).get("options", columns)


def stored_answers(rows: pl.DataFrame, task: Task) -> list[Match]:
    """Rows of a batch as answers. Those of the first release have no parts."""
    if task == "link":
        return [Link(**row) for row in rows.select(*MENTION_COLUMNS, *RESULT_COLUMNS).to_dicts()]
    filled = rows.select(*MAP_COLUMNS).with_columns(pl.col("match_parts").fill_null([]))
    return [Match(**row) for row in filled.to_dicts()]


def find_batch(store: Store, batch_id: str) -> Batch:
    for task in KINDS if _ID.fullmatch(batch_id) else ():
        if (batch := Batch(store, task, batch_id)).path.is_file():
            return batch
    raise UnknownBatch(f"{store.kb} has no batch {batch_id[:60]!r}.")


def all_batches(store: Store) -> list[Batch]:
    """The newest first."""
    found = [
        Batch(store, task, stem)
        for task, kind in KINDS.items()
        for name in parquet_names(store.folder / kind)
        if _ID.fullmatch(stem := name.removesuffix(".parquet"))
    ]
    return sorted(found, key=lambda batch: batch.id, reverse=True)


@lru_cache(maxsize=1024)
def overview(store: Store, task: Task, batch_id: str) -> dict[str, Any]:
    """A batch's input, release and counts by status, as they were when it was answered."""
    batch = Batch(store, task, batch_id)
    facts = {"id": batch_id, "task": task, "created_at": f"{batch.created_at:%FT%T}Z"}
    try:
        table = pl.read_parquet(
            batch.path, columns=["input", "match_release", "match_status"], glob=False
        )
    except (pl.exceptions.PolarsError, OSError):
        return facts | {"name": "(damaged)", "release": None, "statuses": {}}
    if len(table):
        name, release, _ = table.row(0)
    else:
        source = how_asked(batch.path).get("source", {})
        name, release = source.get("name") or source.get("path") or "(no answers)", None
    statuses = dict(table["match_status"].value_counts().iter_rows())
    return facts | {"name": Path(name).name, "release": release, "statuses": statuses}


def source_of(batch: Batch, root: Path) -> Source | None:
    """Where the batch's input was. The first release stored only the path, as it was typed."""
    if record := how_asked(batch.path).get("source"):
        source = Source.from_record(record, root)
    else:
        source = Source(root / batch.answers["input"].head(1).str.join().item())
    return source if source.path.is_file() else None


def read_original(batch: Batch, root: Path) -> Original | None:
    """A batch's input, if it is still there and some column has each of its texts in its row."""
    if (source := source_of(batch, root)) is None:
        return None
    texts = batch.answers
    with suppress(KblinkError):
        table = pl.concat(chunk for _, chunk in source.chunks())
        rows = texts["row"] - 1
        for column in sorted(table.columns, key=lambda name: name != (source.column or "text")):
            with suppress(KblinkError, pl.exceptions.OutOfBoundsError):
                cells = as_strings(table[column], ids=False).fill_null("")
                if cells.gather(rows).equals(texts["text"]):
                    return Original(table.rechunk(), replace(source, column=column))
    return None
