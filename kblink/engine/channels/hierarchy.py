"""Whether a phrase's words choose an entity over its parents, or fit its children as well."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Inclusion, texts_of, words_of
from kblink.index.pairs import Pairs
from kblink.index.texts import MatrixBuilders, TextIndex
from kblink.index.words import Weighted, WordIndex
from kblink.kernels.products import sparse_products
from kblink.kernels.sparse_rows import presence
from kblink.text.folding import singular
from kblink.text.spans import Span

_LEVELS = 3
"""How far down an entity's descendants are counted."""


def _named(index: TextIndex) -> sparse.csr_array:
    """The words of each entity's names."""
    return presence(index.membership("names") @ index.shared(WordIndex).rows.present)


def _own(index: TextIndex) -> sparse.csr_array:
    """The words of each entity's names that no parent's have."""
    named = index.shared(_named)
    own = named - named.multiply(presence(index.is_a @ named))
    own.eliminate_zeros()
    return own.tocsr()


def _of_children(index: TextIndex) -> sparse.csr_array:
    """For each entity and word, about the share of its children that have it."""
    weights = sparse.diags_array(1 / (index.is_a.sum(axis=0, dtype=np.float32) + 1))
    return (weights @ index.is_a.T @ index.shared(_named)).tocsr()


_MATRICES: MatrixBuilders = {"own_words": _own, "children_words": _of_children}


class Prepared(NamedTuple):
    words: Weighted
    is_general: np.ndarray
    """Whether a phrase has a word such as "problems", which names no particular thing."""


class Hierarchy(Channel):
    name = "hierarchy"
    inclusion = Inclusion.UNTIL_LABELLED
    features: ClassVar = {
        "phrase_beyond_parents": Feature(-0.7, -1.8, (-1.1, -0.8)),
        "phrase_in_children": Feature(0.9, -2.8, (1.4, 0.1)),
        "general_phrase_for_a_branch": Feature(0.1, 0.1, (0.0, 0.1)),
    }

    @classmethod
    def runs_on(cls, index: TextIndex) -> bool:
        return index.is_a.nnz > 0

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        index.store(_MATRICES)

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._general = frozenset(map(singular, index.analyser.general_words))
        below = np.zeros(len(index.entities))
        for _ in range(_LEVELS):
            below = index.is_a.T @ (below + 1)
        self._breadth = np.log1p(below)

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        is_general = [not self._general.isdisjoint(map(singular, w)) for w in words_of(phrases)]
        return Prepared(self.index.shared(WordIndex).read(texts_of(phrases)), np.array(is_general))

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        def share_in(name: str) -> np.ndarray:
            matrix = self.index.matrix(name, _MATRICES)
            return sparse_products(prepared.words.shares, pairs.phrase, matrix, pairs.entity)

        breadth = self._breadth[pairs.entity]
        return {
            "phrase_beyond_parents": share_in("own_words"),
            "phrase_in_children": share_in("children_words"),
            "general_phrase_for_a_branch": prepared.is_general[pairs.phrase] * breadth,
        }
