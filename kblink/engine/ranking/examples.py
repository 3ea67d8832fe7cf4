"""Phrases with known answers, which the channels did not train on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.candidates.retriever import PHRASES_TOGETHER, Retriever
from kblink.engine.ranking.correction import LabelledBatch
from kblink.engine.spans import phrase_span
from kblink.kb.entities import Entities
from kblink.labels.model import query_of
from kblink.results import Query


class PhraseExample(NamedTuple):
    query: Query
    answers: frozenset[int]
    """Empty when nothing in the KB is right."""


def labelled_examples(
    labels: pl.DataFrame, entities: Entities, limit: int | None = None
) -> list[PhraseExample]:
    """Examples from the rows of a Labels table that have no span."""
    rows = _sample(labels.filter(pl.col("start").is_null()), limit)
    return [
        PhraseExample(query_of(row), frozenset(entities.number[i] for i in row["entity_ids"]))
        for row in rows.iter_rows(named=True)
    ]


def text_examples(texts: pl.DataFrame, limit: int | None = None) -> list[PhraseExample]:
    """Examples from rows of the `texts` asset."""
    rows = _sample(texts, limit)["text", "entity"].iter_rows()
    return [PhraseExample(Query(text), frozenset([entity])) for text, entity in rows]


def labelled_batch(
    examples: Sequence[PhraseExample],
    retriever: Retriever,
    from_labels: bool,
    progress: Callable[[str], None],
) -> LabelledBatch:
    phrases, batches = [phrase_span(e.query, retriever.index) for e in examples], []
    for start in range(0, len(phrases), PHRASES_TOGETHER):
        part = phrases[start : start + PHRASES_TOGETHER]
        batches.append(retriever.retrieve(part, retriever.prepare(part)))
        progress(f"scored {start + len(part):,} of {len(phrases):,} phrases")
    batch = CandidateBatch.joined(batches)
    pairs = zip(batch.phrase.tolist(), batch.entity.tolist(), strict=True)
    right = np.array([entity in examples[at].answers for at, entity in pairs])
    return LabelledBatch(batch, right, from_labels, phrases)


def _sample(table: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    return table if limit is None or len(table) <= limit else table.sample(limit, seed=0)
