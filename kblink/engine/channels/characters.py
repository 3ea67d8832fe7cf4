"""TF-IDF of character trigrams, which forgives typing errors and word endings."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import (
    Channel,
    Feature,
    Inclusion,
    Retrieved,
    first_distinct,
    words_of,
)
from kblink.index.matrices import map_matrix, store_matrix
from kblink.index.pairs import Pairs
from kblink.index.postings import Postings, by_term
from kblink.index.texts import Group, TextIndex
from kblink.index.tfidf import TEXTS_TOGETHER, Terms, Tfidf, trigrams_of
from kblink.kernels.products import sparse_products
from kblink.kernels.ragged import pieces
from kblink.text.normal_forms import same_words
from kblink.text.spans import Span
from kblink.text.tokens import NormalWords

_SPELT_ALIKE = 0.7
_SETTLED = 0.5


def trigrams(texts: Sequence[NormalWords]) -> Terms:
    return trigrams_of([f" {same_words(words)} " for words in texts])


_SEARCHED: tuple[Group, ...] = ("names", "labels")


def _by_trigram(index: TextIndex, group: Group) -> sparse.csr_array:
    return by_term(index.stored("trigrams")[index.groups[group]])


def _search(index: TextIndex, group: Group) -> tuple[np.ndarray, Postings]:
    """Some rows and their postings. Held-out rows are so few that the stored postings serve."""
    if index.branch is not None:
        return index.groups[group], Postings(_by_trigram(index, group))
    stored = map_matrix(index.outputs["index"], f"trigrams_of_{group}")
    return np.flatnonzero(index.has_kind(group)), Postings(stored)


class Characters(Channel):
    name = "characters"
    inclusion = Inclusion.BY_DEFAULT
    nil = Feature(1.5, 0.3, (3.0, 1.0))
    features: ClassVar = {
        "characters_names": Feature(1.0, 0.0, (1.7, 1.6), similarity=True, across=1.6),
        "characters_preferred": Feature(0.5, 0.0, (1.5, 0.0), similarity=True, across=0.9),
        "characters_labels": Feature(0.0, 0.0, similarity=True, needs_labels=True),
        "characters_any": Feature(1.5, 0.0, (4.2, 1.6), similarity=True, across=2.1),
    }

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        parts = map(trigrams, pieces(index.short_words, TEXTS_TOGETHER))
        tfidf, counts = Tfidf.fit(parts, index.entity)
        tfidf.save(index.outputs["index"] / "characters.safetensors")
        store_matrix(index.outputs["index"], "trigrams", tfidf.weighted(counts))
        del counts
        for group in _SEARCHED:
            store_matrix(index.outputs["index"], f"trigrams_of_{group}", _by_trigram(index, group))

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._tfidf = Tfidf.load(index.outputs["index"] / "characters.safetensors")
        self._vectors = index.stored("trigrams")
        self._searched = [_search(index, group) for group in _SEARCHED if len(index.groups[group])]

    def prepare(self, phrases: Sequence[Span]) -> sparse.csr_array:
        return self.vectors(words_of(phrases))

    def vectors(self, texts: Sequence[NormalWords]) -> sparse.csr_array:
        return self._tfidf.weighted(self._tfidf.count(trigrams(texts)))

    def retrieve(self, prepared: sparse.csr_array, k: int) -> Iterator[Retrieved]:
        for rows, postings in self._searched:
            yield first_distinct(*self._closest(prepared, rows, postings, 4 * k), k)

    def _closest(
        self, prepared: sparse.csr_array, rows: np.ndarray, postings: Postings, k: int
    ) -> Retrieved:
        """The entities of each phrase's k closest rows, best first.

        A cascade: only a phrase whose rarest trigrams find no close row gets a thorough search.
        """

        def search(terms: sparse.csr_array, asked: np.ndarray) -> list[np.ndarray]:
            phrase, found = postings.top(terms, k)
            is_visible = self.index.count[rows[found]] > 0
            phrase, found = asked[phrase[is_visible]], rows[found[is_visible]]
            return [phrase, found, sparse_products(prepared, phrase, self._vectors, found)]

        quick, everyone = postings.rarest(prepared, thorough=False), np.arange(prepared.shape[0])
        hits = search(quick, everyone)
        is_open = np.diff(quick.indptr) < np.diff(prepared.indptr)
        is_open[hits[0][hits[2] >= _SETTLED]] = False
        if len(asked := np.flatnonzero(is_open)):
            both = zip(hits, search(postings.rarest(prepared[asked]), asked), strict=True)
            hits = [np.append(old[~is_open[hits[0]]], new) for old, new in both]
        phrase, found, cosines = hits
        order = np.argsort(phrase << 32 | ((2 - cosines) * 2**24).astype(int), kind="stable")
        return phrase[order], self.index.entity[found[order]]

    def featurize(self, prepared: sparse.csr_array, pairs: Pairs) -> dict[str, np.ndarray]:
        phrase, rows = pairs.texts("phrases")
        cosines = sparse_products(prepared, phrase, self._vectors, rows)
        return {
            "characters_names": pairs.best_of("names", "phrases", cosines),
            "characters_preferred": pairs.best_of("preferred", "phrases", cosines),
            "characters_labels": pairs.best_of("labels", "phrases", cosines),
            "characters_any": pairs.best("phrases", cosines),
        }

    def explain(self, prepared: sparse.csr_array, pairs: Pairs) -> Iterator[tuple[int, str]]:
        phrase, rows = pairs.texts("phrases")
        cosines = sparse_products(prepared, phrase, self._vectors, rows)
        closest = pairs.best_row("phrases", cosines)
        for at in np.flatnonzero(pairs.best("phrases", cosines) >= _SPELT_ALIKE):
            yield int(at), f"spelt like {self.index.quote(closest[at])}"
