"""The earlier answers that a new release would give differently."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.engine.decide import unanswered
from kblink.operations.changes import RemovedEntities
from kblink.results import HYBRID, MS_LSTM, Match, Query
from kblink.settings.resolve import Task
from kblink.tables.texts import attributes_cell, stored_queries
from kblink.workspace.batches import KINDS, stored_batches
from kblink.workspace.schemas import IMPACT

_ROWS_TOGETHER = 5000


def impact(
    old: Answerer, new: Answerer, removed: RemovedEntities, progress: Callable[[str], None]
) -> pl.DataFrame:
    """Ask again, as it was asked, each distinct question of the batch runs."""
    rows: list[tuple[Any, ...]] = []
    for task in new.engine.tasks:
        earlier, done = _latest_answers(new, task), 0
        for (under, model), group in earlier.group_by("under", "model", maintain_order=True):
            for part in group.iter_slices(_ROWS_TOGETHER):
                rows += _differences(old, new, removed, task, part, under, model)
                done += len(part)
                progress(f"asked {done:,} of {len(earlier):,} earlier {KINDS[task]} again")
    table = pl.DataFrame(rows, schema=IMPACT, orient="row")
    return table.unique(maintain_order=True).sort("reason", "text", maintain_order=True)


def _latest_answers(answerer: Answerer, task: Task) -> pl.DataFrame:
    own = ["under", "model", "attributes"] if task == "map" else ["under", "start", "end"]
    asked = ["text", "context", "candidates", *own]
    columns = [*asked, "match_id", "match_name", "match_status"]
    table = pl.DataFrame(stored_batches(answerer.store, KINDS[task], columns=columns).read_all())
    absent = dict.fromkeys({"under", "model", "attributes", "start", "end"} - set(own))
    answered = table.filter(pl.col("match_status") != "error")
    return answered.unique(asked, keep="last", maintain_order=True).with_columns(**absent)


def _differences(
    old: Answerer,
    new: Answerer,
    removed: RemovedEntities,
    task: Task,
    earlier: pl.DataFrame,
    under: str | None,
    model: str | None,
) -> Iterator[tuple[Any, ...]]:
    queries = stored_queries(earlier)
    given = earlier["match_id", "match_name", "match_status"].iter_rows()
    stored = [Match(entity, name, 0, status, "", [], "") for entity, name, status in given]
    # What a reviewer has corrected since is not the doing of this release.
    answers = zip(
        old.decided(queries, stored, under, stored=True),
        _ask(new, task, queries, stored, under, model),
        strict=True,
    )
    for query, (was, now) in zip(queries, answers, strict=True):
        if was.match_id != now.match_id:
            removal = removed.of(was.match_id) if was.match_id else None
            reason = (
                removal[0] if removal else "better match" if now.match_id else "no longer matched"
            )
            ids, names = (was.match_id, now.match_id), (was.match_name, now.match_name)
            where = query.context, query.start, query.end, attributes_cell(query.attributes)
            yield query.text, *ids, reason, *names, task, *where


def _ask(
    new: Answerer,
    task: Task,
    queries: Sequence[Query],
    stored: Sequence[Match],
    under: str | None,
    model: str | None,
) -> Sequence[Match]:
    if under and not new.entities.meant_by(under):
        return [unanswered("", new.release, is_refused=False)] * len(queries)
    if task == "link":
        return _link_again(new, queries, stored, under)
    model = model if model == MS_LSTM and "ms_lstm" in new.engine.outputs else HYBRID
    return new.map(queries, top=1, under=under, model=model)


def _link_again(
    new: Answerer, queries: Sequence[Query], stored: Sequence[Match], under: str | None
) -> list[Match]:
    """The answers for stored spans. One that was found by its context may need that again."""
    answers: list[Match] = [link for (link,) in new.link(queries, top=1, under=under)]
    changed = [at for at, was in enumerate(stored) if was.match_id != answers[at].match_id]
    whole = {at: queries[at]._replace(start=None, end=None) for at in changed}
    texts = list(dict.fromkeys(whole.values()))
    found = dict(zip(texts, new.link(texts, top=1, under=under, nested=True), strict=True))
    for at, text in whole.items():
        there = [k for k in found[text] if (k.start, k.end) == (queries[at].start, queries[at].end)]
        same = [link for link in there if link.match_id == stored[at].match_id]
        answers[at] = next(iter(same or there * (answers[at].match_id is None)), answers[at])
    return answers
