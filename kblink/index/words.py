"""The word stems of the index, weighted by row and by entity."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kblink.index.hashing import hashed
from kblink.index.matrices import store_matrix
from kblink.index.postings import by_term
from kblink.index.texts import MatrixBuilders, TextIndex
from kblink.index.tfidf import TEXTS_TOGETHER, Terms, Tfidf
from kblink.kernels.ragged import pieces
from kblink.kernels.sparse_rows import presence, with_data
from kblink.system.memory import CACHE_SIZE
from kblink.text.analysis import Analyser
from kblink.text.tokens import NormalWords, normal_words

_BM25_K, _BM25_B = 1.2, 0.75
_TFIDF = "words.safetensors"


def terms_of(texts: Sequence[NormalWords], analyser: Analyser) -> Terms:
    codes = [[code for word in words for code in term_codes(word, analyser)] for words in texts]
    text = np.repeat(np.arange(len(texts)), list(map(len, codes)))
    return Terms(len(texts), text, np.fromiter(chain.from_iterable(codes), np.int64))


@lru_cache(maxsize=CACHE_SIZE)
def term_codes(word: str, analyser: Analyser) -> tuple[int, ...]:
    return tuple(map(hashed, analyser.terms(word)))


class Weighted(NamedTuple):
    """Texts as TF-IDF vectors, as each term's share of the IDF, and as ones for their terms."""

    vectors: sparse.csr_array
    shares: sparse.csr_array
    present: sparse.csr_array

    @classmethod
    def of(cls, tfidf: Tfidf, counts: sparse.csr_array) -> "Weighted":
        return cls(tfidf.weighted(counts), tfidf.shares(counts), presence(counts))


class WordIndex:
    def __init__(self, index: TextIndex) -> None:
        self.tfidf = Tfidf.load(index.outputs["index"] / _TFIDF)
        self.rows = Weighted(*(index.stored(f"word_{form}") for form in Weighted._fields))
        self._analyser = index.analyser
        self._read = lru_cache(maxsize=2)(self._weighted)  # Several channels read one batch.

    @staticmethod
    def store(index: TextIndex) -> None:
        folder = index.outputs["index"]
        parts = (terms_of(part, index.analyser) for part in pieces(index.words, TEXTS_TOGETHER))
        tfidf, counts = Tfidf.fit(parts, index.entity)
        tfidf.save(folder / _TFIDF)
        for form, matrix in (Weighted.of(tfidf, counts)._asdict() | {"counts": counts}).items():
            store_matrix(folder, f"word_{form}", matrix)
        index.store(_MATRICES)

    def read(self, texts: Sequence[str]) -> Weighted:
        return self._read(tuple(texts))

    def _weighted(self, texts: tuple[str, ...]) -> Weighted:
        terms = terms_of(list(map(normal_words, texts)), self._analyser)
        return Weighted.of(self.tfidf, self.tfidf.count(terms))


def word_matrix(index: TextIndex, name: str) -> sparse.csr_array:
    return index.matrix(name, _MATRICES)


def _counts(index: TextIndex) -> sparse.csr_array:
    """Each entity's texts, taken as one document."""
    counts = index.membership("all") @ index.stored("word_counts")
    counts.sort_indices()
    return counts


def _bm25(index: TextIndex) -> sparse.csr_array:
    """Saturated term frequencies, between 0 and 1."""
    counts = index.shared(_counts)
    lengths = counts.sum(axis=1)
    relative = lengths / max(1.0, lengths[index.allowed].mean())
    damping = np.repeat(_BM25_K * (1 - _BM25_B + _BM25_B * relative), np.diff(counts.indptr))
    return with_data(counts, counts.data / (counts.data + damping))


def _family(index: TextIndex) -> sparse.csr_array:
    """Each entity's own words, and those of its parents' names."""
    inherited = index.is_a @ index.membership("preferred") @ index.shared(WordIndex).rows.present
    return presence(index.shared(_counts) + inherited)


_MATRICES: MatrixBuilders = {
    "entity_tfidf": lambda index: index.shared(WordIndex).tfidf.weighted(index.shared(_counts)),
    "entity_bm25": _bm25,
    "entity_words": lambda index: presence(index.shared(_counts)),
    "family_words": _family,
    "words_of_entities": lambda index: by_term(_bm25(index)),
    "words_of_phrases": lambda index: by_term(
        index.shared(WordIndex).rows.vectors[index.groups["phrases"]]
    ),
}
