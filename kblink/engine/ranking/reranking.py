"""Letting the cross-encoder reorder the few best candidates of the phrases in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.channels.base import texts_of
from kblink.engine.channels.encoder import Encoder
from kblink.engine.ranking.ranker import exact_matches
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.models.reranker.passages import passage
from kblink.models.reranker.stored import open_cross_encoder
from kblink.text.spans import Span
from kblink.training.devices import available_threads

DEFAULT_WEIGHT = 0.1
"""Where no examples can show a better one."""
_TOP = 5
_SURE = 0.9
"""A phrase is not in doubt if its best candidate has this share of all but NIL's probability."""
_LEAST_SHARE = 0.03
"""A candidate with less than this share of the best one's probability would not overtake it."""


class RerankerScores(NamedTuple):
    """The cross-encoder's scores of some rows of a batch."""

    rows: np.ndarray
    values: np.ndarray

    def applied(self, batch: CandidateBatch, logits: np.ndarray, weight: float) -> np.ndarray:
        """The logits with these rows reordered. Together they keep their probability."""
        phrase, before = batch.phrase[self.rows], batch.softmax(logits)[self.rows]
        after = before * np.exp(weight * self.values)
        kept = np.bincount(phrase, before)[phrase] / np.bincount(phrase, after)[phrase]
        moved = logits.copy()
        moved[self.rows] += weight * self.values + np.log(kept)
        return np.round(moved, 6)


class Reranker:
    def __init__(self, index: TextIndex) -> None:
        self._index, self._encoder = index, index.shared(Encoder)
        self._score = open_cross_encoder(index.outputs["reranker"], available_threads())

    def scores(
        self, phrases: Sequence[Span], batch: CandidateBatch, logits: np.ndarray
    ) -> RerankerScores:
        """`phrases` are by the numbers in `batch.phrase`."""
        share = batch.softmax(np.where(batch.entity == NIL, logits.min() - 50, logits))
        best, place = (
            batch.highest(share),
            np.argsort(batch.order(logits)) - batch.spread(batch.starts),
        )
        wanted = (best < _SURE) & ~batch.highest(exact_matches(batch)) & (batch.entity != NIL)
        rows = np.flatnonzero(wanted & (place < _TOP) & (share >= _LEAST_SHARE * best))
        if not len(rows):
            return RerankerScores(rows, np.zeros(0))
        asked, phrase = np.unique(batch.phrase[rows], return_inverse=True)
        spans = [phrases[at] for at in asked]
        pairs = Pairs(self._index, phrase, batch.entity[rows])
        names = self._encoder.closest("phrases", self._encoder.prepare(spans), pairs)
        texts, passages = texts_of(spans), [passage(self._index, row) for row in names.tolist()]
        return RerankerScores(rows, self._score([texts[at] for at in phrase], passages))
