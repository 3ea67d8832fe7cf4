"""Writes a batch's input with its answers as the reviewers have left them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kblink.engine.answerer import DEFAULT_TOP, Answerer
from kblink.engine.overrule import with_parts
from kblink.results import Link, Match, Query, Ranked
from kblink.review.batch import Batch, Original, read_original, stored_answers
from kblink.review.queue import Queue
from kblink.serving.batch import output_writer
from kblink.serving.chunks import AnsweredChunk
from kblink.tables.results import link_table, match_table, with_links, with_matches
from kblink.tables.source import Source
from kblink.tables.texts import queries_of, read_texts, stored_queries

Location = tuple[int, int | None, int | None]
"""An answer's row and, for a link, its span."""


class Suggestion(NamedTuple):
    """What decisions on other texts suggest for one that waits. No id means not in the KB."""

    entity_id: str | None
    confidence: float
    evidence: str


def suggestions_of(queue: Queue) -> dict[Location, Suggestion]:
    by_item = {
        item: Suggestion(
            next(iter(queue.suggestion(item)), None),
            round(float(queue.confidence[item]), 4),
            queue.precedent(item),
        )
        for item in queue.reranked()
    }
    at = np.flatnonzero(np.isin(queue.item_of, list(by_item)))
    locations = zip(_locations(queue.answers[at]), queue.item_of[at].tolist(), strict=True)
    return {location: by_item[item] for location, item in locations}


def write_reviewed(
    answerer: Answerer, batch: Batch, suggestions: Mapping[Location, Suggestion], path: Path
) -> None:
    """Write the file. The decisions' and suggestions' ids are looked up in `answerer`'s release."""
    stored = batch.answers
    original = read_original(batch, answerer.workspace.root) or _stored_input(stored)
    answers = stored_answers(stored, batch.task)
    for at, (location, text) in enumerate(zip(_locations(stored), stored["text"], strict=True)):
        if location in suggestions:
            answers[at] = _suggested(answers[at], suggestions[location], answerer)
            if batch.task == "map":
                answers[at] = with_parts(answers[at], partial(answerer.engine.locate, text))
    decided = _mapped if batch.task == "map" else _linked
    output, results = decided(answerer, batch, original, answers)
    with output_writer(path, answerer, raw=False) as write:
        write(AnsweredChunk(output, results, [], len(original.table), "", {}))


def _mapped(
    answerer: Answerer, batch: Batch, original: Original, answers: list[Match]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    under, top = batch.options.get("under"), batch.options.get("top", DEFAULT_TOP)
    matches = match_table(answerer.decided(stored_queries(batch.answers), answers, under, top))
    table = original.table.head(len(matches))  # Rows may have been added to the file since.
    return with_matches(table, matches), batch.answers["text", "context"].hstack(matches)


def _linked(
    answerer: Answerer, batch: Batch, original: Original, answers: list[Any]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    (table, source), decisions = original, answerer.decisions()
    under = answerer.still_under(batch.options.get("under"))
    top = batch.options.get("top", DEFAULT_TOP)
    found: dict[int, list[Link]] = defaultdict(list)
    spans: dict[str, set[tuple[int | None, int | None]]] = defaultdict(set)
    for (row, text), link in zip(batch.answers["row", "text"].iter_rows(), answers, strict=True):
        found[row].append(link)
        spans[text].add((link.start, link.end))

    def decided(row: int, query: Query | str) -> list[Link]:
        """A row's links, with the decisions applied.

        Without its file, a row that marked one span must not gain those of the other rows.
        """
        if isinstance(query, str):
            return found[row]
        others = spans[query.text] - {(link.start, link.end) for link in found[row]}
        links = answerer.decided_links(query, found[row], decisions, under, top)
        return [link for link in links if (link.start, link.end) not in others]

    texts = read_texts(table, source.column, context=source.context)
    links = link_table([decided(*each) for each in enumerate(queries_of(texts), 1)])
    return with_links(table, links), texts["text", "context"][links["row"] - 1].hstack(links)


def _stored_input(stored: pl.DataFrame) -> Original:
    """The texts that a batch keeps, each in its row, for when its file is gone."""
    rows = pl.DataFrame({"row": pl.int_range(1, len(stored) and stored["row"][-1] + 1, eager=True)})
    texts = stored["row", "text", "context"].unique("row")
    table = rows.join(texts, "row", "left", maintain_order="left").drop("row")
    return Original(table if table["context"].count() else table.drop("context"), Source(Path()))


def _suggested(answer: Match, suggestion: Suggestion, answerer: Answerer) -> Match:
    entity_id, confidence, evidence = suggestion
    answer = replace(answer, match_confidence=confidence, match_evidence=evidence, match_parts=[])
    if entity_id is None:
        return replace(answer, match_id=None, match_name=None, match_status="none")
    name = answerer.entities.names[answerer.entities.number[entity_id]]
    others: list[Ranked] = [
        entry | {"score": min(entry["score"], confidence)}
        for entry in answer.match_ranking
        if entry["id"] != entity_id
    ]
    ranking = [Ranked(id=entity_id, name=name, score=confidence), *others]
    ranking = ranking[: max(1, len(answer.match_ranking))]
    return replace(
        answer, match_id=entity_id, match_name=name, match_status="review", match_ranking=ranking
    )


def _locations(answers: pl.DataFrame) -> list[Location]:
    if "start" in answers:
        return answers["row", "start", "end"].rows()
    return [(row, None, None) for row in answers["row"]]
