"""TF-IDF of word stems, over names, labels and descriptions."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Retrieved, first_distinct, texts_of
from kblink.index.pairs import Pairs
from kblink.index.postings import Postings
from kblink.index.texts import TextIndex
from kblink.index.words import Weighted, WordIndex, word_matrix
from kblink.kernels.products import sparse_products
from kblink.text.spans import Span

_FEW = 0.025


class Words(Channel):
    name = "words"
    nil = Feature(2.6, 5.3, (3.8, 6.6))
    features: ClassVar = {
        "words_names": Feature(3.2, 5.4, (1.5, 7.1), similarity=True),
        "words_labels": Feature(2.0, 2.0, similarity=True, needs_labels=True),
        "words_descriptions": Feature(1.4, 0.0, (0.4, 0.0), similarity=True),
        "words_whole": Feature(0.1, 2.9, (2.4, 7.1), similarity=True),
        "words_bm25": Feature(0.0, 0.0, similarity=True),
        "phrase_in_texts": Feature(0.0, 0.0, similarity=True),
        "phrase_in_family": Feature(2.2, 2.1, (3.4, 2.9), similarity=True),
        "phrase_in_name": Feature(-4.0, -0.1, (-4.9, -3.5)),
        "name_in_phrase": Feature(-1.0, -5.0, (0.2, -4.0), across=-2.0),
        "undescribed": Feature(0.0, 0.9, (0.0, 1.15)),
    }

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._words = index.shared(WordIndex)
        self._names = Postings(word_matrix(index, "words_of_phrases"))
        self._documents = Postings(word_matrix(index, "words_of_entities"))
        # An entity with no description shares fewer words with any long text. The fewer such
        # entities there are, the further they are behind their rivals.
        lacks = np.diff(index.offsets["descriptions"]) == 0
        self._undescribed = lacks * max(lacks.mean(), _FEW) ** -0.25

    def prepare(self, phrases: Sequence[Span]) -> Weighted:
        return self._words.read(texts_of(phrases))

    def retrieve(self, prepared: Weighted, k: int) -> Iterator[Retrieved]:
        phrase, found = self._names.top(self._names.rarest(prepared.vectors), 3 * k)
        yield first_distinct(phrase, self.index.entity[self.index.groups["phrases"][found]], k)
        yield self._documents.top(self._documents.rarest(prepared.shares), k)

    def featurize(self, prepared: Weighted, pairs: Pairs) -> dict[str, np.ndarray]:
        rows, cosines = self._words.rows, self._cosines(prepared, pairs)
        is_name = self.index.within["names"][pairs.texts("all")[1]]
        name = pairs.best_row("all", np.where(is_name, cosines, -1))

        def with_entity(phrases: sparse.csr_array, matrix: str) -> np.ndarray:
            documents = word_matrix(self.index, matrix)
            return sparse_products(phrases, pairs.phrase, documents, pairs.entity)

        return {
            "words_names": pairs.best_of("names", "all", cosines),
            "words_labels": pairs.best_of("labels", "all", cosines),
            "words_descriptions": pairs.best_of("descriptions", "all", cosines),
            "words_whole": with_entity(prepared.vectors, "entity_tfidf"),
            "words_bm25": with_entity(prepared.shares, "entity_bm25"),
            "phrase_in_texts": with_entity(prepared.shares, "entity_words"),
            "phrase_in_family": with_entity(prepared.shares, "family_words"),
            "phrase_in_name": sparse_products(prepared.shares, pairs.phrase, rows.present, name),
            "name_in_phrase": sparse_products(prepared.present, pairs.phrase, rows.shares, name),
            "undescribed": self._undescribed[pairs.entity],
        }

    def explain(self, prepared: Weighted, pairs: Pairs) -> Iterator[tuple[int, str]]:
        cosines = self._cosines(prepared, pairs)
        closest = pairs.best_row("all", cosines)
        for at in np.flatnonzero(pairs.best("all", cosines) > 0):
            yield int(at), f"shares words with {self.index.quote(closest[at])}"

    def _cosines(self, prepared: Weighted, pairs: Pairs) -> np.ndarray:
        phrase, rows = pairs.texts("all")
        return sparse_products(prepared.vectors, phrase, self._words.rows.vectors, rows)
