"""Character trigrams of each item of a phrase, which find a misspelt name in a long address."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Inclusion, Retrieved
from kblink.engine.channels.characters import Characters
from kblink.index.pairs import Pairs
from kblink.kernels.products import sparse_products
from kblink.kernels.ragged import offsets_of, owners
from kblink.text.analysis import split_items
from kblink.text.spans import Span
from kblink.text.tokens import normal_words

_MOST_ITEMS = 8
_SPECIFIC = 25
"""An item of so many letters counts in full. A short one is like some name by chance."""


class Prepared(NamedTuple):
    offsets: np.ndarray
    """Where each phrase's items start. A phrase of one item has none."""
    vectors: sparse.csr_array
    specificity: np.ndarray


class Items(Channel):
    name = "items"
    inclusion = Inclusion.OPTIONAL
    features: ClassVar = {
        "item_characters": Feature(0.0, 0.0, similarity=True, needs_labels=True),
        "long_item_characters": Feature(0.0, 0.0, similarity=True, needs_labels=True),
    }

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        split = (
            [w for item in split_items(p.expanded) if (w := normal_words(item))] for p in phrases
        )
        items = [own[:_MOST_ITEMS] if len(own) > 1 else [] for own in split]
        words = [item for own in items for item in own]
        lengths = np.array([sum(map(len, item)) for item in words])
        vectors = self.index.shared(Characters).vectors(words)
        return Prepared(
            offsets_of(list(map(len, items))), vectors, np.minimum(1, lengths / _SPECIFIC)
        )

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        if prepared.vectors.nnz:
            item, entity = next(self.index.shared(Characters).retrieve(prepared.vectors, k // 3))
            yield owners(prepared.offsets)[item], entity

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        (phrase, rows), counts = pairs.texts("names"), np.diff(prepared.offsets)
        names, best = self.index.stored("trigrams"), np.zeros((2, len(rows)))
        for place in range(counts.max(initial=0)):
            at = np.flatnonzero(counts[phrase] > place)
            item = prepared.offsets[phrase[at]] + place
            cosines = sparse_products(prepared.vectors, item, names, rows[at])
            best[:, at] = np.maximum(best[:, at], [cosines, cosines * prepared.specificity[item]])
        return {
            name: pairs.best("names", own) for name, own in zip(self.features, best, strict=True)
        }
