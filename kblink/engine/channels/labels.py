"""The user's labels: what this very phrase has meant before, and how often each entity is meant."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from kblink.engine.channels.base import Channel, Feature, Retrieved, texts_of
from kblink.engine.channels.exact import Hits
from kblink.index.aliases import Form
from kblink.index.pairs import Pairs
from kblink.kb.texts import LABEL
from kblink.text.spans import Span


class Prepared(NamedTuple):
    hits: Hits
    unexpanded: Hits
    """For the phrase as it was written, where its abbreviations were spelt out."""


class Labelled(Channel):
    name = "labels"
    features: ClassVar = {
        "label_share": Feature(5.0, 5.0, needs_labels=True),
        "label_repeats": Feature(0.7, 0.7, needs_labels=True),
        "label_share_bag": Feature(2.0, 2.0, needs_labels=True),
        "label_share_unexpanded": Feature(1.5, 1.5, needs_labels=True),
        "label_frequency": Feature(0.4, 0.1, needs_labels=True),
        "ever_labelled": Feature(0.3, 0.0, needs_labels=True),
    }

    @cached_property
    def _frequency(self) -> np.ndarray:
        index, rows = self.index, self.index.groups["labels"]
        return np.bincount(index.entity[rows], index.count[rows], len(index.entities))

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        texts = texts_of(phrases), [p.surface * (p.surface != p.expanded) for p in phrases]
        hits, unexpanded = (Hits.of(self.index, each, [LABEL]) for each in texts)
        return Prepared(hits, unexpanded.where(unexpanded.form == Form.TEXT))

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        return ((hits.phrase, hits.entity) for hits in prepared)

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        repeats, share = self._counts(prepared.hits.where(prepared.hits.form == Form.TEXT), pairs)
        frequency = self._frequency[pairs.entity]
        return {
            "label_share": share,
            "label_repeats": np.log1p(repeats),
            "label_share_bag": self._counts(
                prepared.hits.where(prepared.hits.form == Form.BAG), pairs
            )[1],
            "label_share_unexpanded": self._counts(prepared.unexpanded, pairs)[1],
            "label_frequency": np.log1p(frequency),
            "ever_labelled": frequency > 0,
        }

    def _counts(self, hits: Hits, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """How many labels each pair has, and their share of its phrase's labels."""
        counts = self.index.count[hits.row]
        own = np.bincount(pairs.find(hits.phrase, hits.entity) + 1, counts, len(pairs) + 1)[1:]
        totals = np.bincount(hits.phrase, counts, pairs.phrase.max(initial=0) + 1)
        return own, own / np.maximum(totals[pairs.phrase], 1)

    def explain(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        return prepared.hits.reasons(pairs)
