"""Sparse TF-IDF vectors of the index's texts, over any kind of term."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse

from kblink.kernels.ragged import distinct
from kblink.kernels.sparse_rows import row_sums, scaled, unit_rows, with_data

TEXTS_TOGETHER = 250_000
"""A large KB's terms are counted in parts, as they take ten times the memory of their counts."""


class Terms(NamedTuple):
    """Each occurrence of a term, as a 64-bit code, in some texts."""

    texts: int
    text: np.ndarray
    code: np.ndarray


def trigrams_of(texts: Sequence[str]) -> Terms:
    points = np.frombuffer("".join(texts).encode("utf-32-le"), dtype=np.uint32).astype(np.int64)
    text = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    codes = points[:-2] << 42 | points[1:-1] << 21 | points[2:]
    inside = text[:-2] == text[2:]
    return Terms(len(texts), text[:-2][inside], codes[inside])


@dataclass(frozen=True)
class Tfidf:
    codes: np.ndarray
    """The vocabulary, sorted. One more column stands for all the terms that it lacks."""
    idf: np.ndarray

    @classmethod
    def fit(cls, parts: Iterable[Terms], entity: np.ndarray) -> tuple[Self, sparse.csr_array]:
        """The weights of the terms in some texts, which come in parts, and the texts' counts.

        A term's document frequency counts entities, not synonyms; one in two parts counts twice.
        """
        vocabularies, frequencies, counts, first = [], [], [], 0
        for terms in parts:
            own = distinct(terms.code)
            columns = own.searchsorted(terms.code)
            used = distinct(entity[first + terms.text].astype(np.int64) * len(own) + columns)
            vocabularies.append(own)
            frequencies.append(np.bincount(used % max(1, len(own))))
            counts.append(_counts(terms, columns, len(own) + 1))
            first += terms.texts
        codes, columns = np.unique(np.concatenate(vocabularies), return_inverse=True)
        frequency = np.bincount(columns, np.concatenate(frequencies), len(codes) + 1)
        for own, part in zip(vocabularies, counts, strict=True):
            part.resize(part.shape[0], len(codes) + 1)
            part.indices = codes.searchsorted(own).astype(np.int32)[part.indices]
        idf = np.log((int(entity.max()) + 2) / np.maximum(1, frequency)) + 1
        return cls(codes, idf.astype(np.float32)), sparse.vstack(counts, "csr")

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_file(path)
        return cls(arrays["codes"], arrays["idf"])

    def save(self, path: Path) -> None:
        save_file(vars(self), path)

    def columns(self, codes: np.ndarray) -> np.ndarray:
        columns = np.searchsorted(self.codes, codes)
        known = self.codes.take(columns, mode="clip") == codes if len(self.codes) else False
        return np.where(known, columns, len(self.codes))

    def count(self, terms: Terms) -> sparse.csr_array:
        return _counts(terms, self.columns(terms.code), len(self.idf))

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Unit rows. Unknown terms take their share of a row's length, and match nothing."""
        weights = np.log(counts.data)  # In place from here: a large KB's take hundreds of MB.
        weights += 1
        weights *= self.idf[counts.indices]
        return unit_rows(with_data(counts, weights))

    def shares(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Each distinct term's share of its row's IDF."""
        weights = with_data(counts, self.idf[counts.indices])
        return scaled(weights, row_sums(weights, weights.data))


def _counts(terms: Terms, columns: np.ndarray, width: int) -> sparse.csr_array:
    places = terms.text.astype(np.int32), columns.astype(np.int32)
    ones = np.ones(len(columns), dtype=np.float32)
    return sparse.csr_array((ones, places), shape=(terms.texts, width))
