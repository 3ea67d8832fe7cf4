"""Sparse TF-IDF vectors of the index's texts, over any kind of term."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse

from kblink.ragged import distinct, owners, select
from kblink.sparse_rows import row_sums, scaled, unit_rows, with_data


class Terms(NamedTuple):
    """Each occurrence of a term, as a 64-bit code, in some texts."""

    texts: int
    text: np.ndarray
    code: np.ndarray


@dataclass(frozen=True)
class Tfidf:
    codes: np.ndarray
    """The vocabulary, sorted. One more column stands for all the terms that it lacks."""
    idf: np.ndarray
    counts: sparse.csr_array

    @classmethod
    def fit(cls, terms: Terms, entity: np.ndarray) -> Self:
        """A term's document frequency counts entities, so many synonyms do not make it common."""
        codes, columns = np.unique(terms.code, return_inverse=True)
        width, entities = len(codes) + 1, int(entity.max()) + 1
        used = distinct(entity[terms.text].astype(np.int64) * width + columns) % width
        idf = np.log((entities + 1) / np.maximum(1, np.bincount(used, minlength=width))) + 1
        return cls(codes, idf.astype(np.float32), _counts(terms, columns, width))

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_file(path)
        parts = arrays["counts"].astype(np.float32), arrays["indices"], arrays["offsets"]
        shape = len(arrays["offsets"]) - 1, len(arrays["idf"])
        return cls(arrays["codes"], arrays["idf"], sparse.csr_array(parts, shape=shape))

    def save(self, path: Path) -> None:
        counts = self.counts
        arrays = {"codes": self.codes, "idf": self.idf, "counts": counts.data.astype(np.uint16)}
        save_file(arrays | {"indices": counts.indices, "offsets": counts.indptr}, path)

    def count(self, terms: Terms) -> sparse.csr_array:
        columns = np.searchsorted(self.codes, terms.code)
        known = self.codes.take(columns, mode="clip") == terms.code if len(self.codes) else False
        return _counts(terms, np.where(known, columns, len(self.codes)), len(self.idf))

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Unit rows. Unknown terms take their share of a row's length, and match nothing."""
        weights = with_data(counts, (1 + np.log(counts.data)) * self.idf[counts.indices])
        return unit_rows(weights)

    def shares(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Each distinct term's share of its row's IDF."""
        weights = with_data(counts, self.idf[counts.indices])
        return scaled(weights, row_sums(weights, weights.data))


def paired_products(
    left: sparse.csr_array, left_rows: np.ndarray, right: sparse.csr_array, right_rows: np.ndarray
) -> np.ndarray:
    """The dot product of each pair of rows. `left` holds a batch of phrases."""
    # The phrases become dense over the few columns that they use; column 0 stands for the rest.
    column_of = np.zeros(left.shape[1], dtype=np.int32)
    column_of[left.indices] = 1
    used = np.flatnonzero(column_of)
    column_of[used], width = np.arange(1, len(used) + 1), len(used) + 1
    dense = np.zeros((left.shape[0], width), dtype=np.float32)
    dense[owners(left.indptr), column_of[left.indices]] = left.data
    picked = right[right_rows]
    cells = column_of.take(picked.indices)
    cells += np.repeat(left_rows.astype(np.int32) * width, np.diff(picked.indptr))
    shape = len(right_rows), dense.size
    return sparse.csr_array((picked.data, cells, picked.indptr), shape=shape) @ dense.ravel()


class Overlap:
    """The terms of each pair's phrase, to look up in long rows, where few of them would be."""

    def __init__(self, phrases: sparse.csr_array, phrase: np.ndarray, row: np.ndarray) -> None:
        offsets, self._entries = select(phrases.indptr, phrase)
        self._pairs, self._pair = len(phrase), owners(offsets)
        self.row, self.term = row[self._pair], phrases.indices[self._entries]

    def found_in(self, matrix: sparse.csr_array) -> np.ndarray:
        return matrix[self.row, self.term] if len(self.row) else np.zeros(0, dtype=np.float32)

    def product(self, phrases: sparse.csr_array, found: np.ndarray) -> np.ndarray:
        """For each pair, the sum of what was found, weighted by any form of the same phrases."""
        return np.bincount(self._pair, phrases.data[self._entries] * found, self._pairs)


def _counts(terms: Terms, columns: np.ndarray, width: int) -> sparse.csr_array:
    places = terms.text.astype(np.int32), columns.astype(np.int32)
    ones = np.ones(len(columns), dtype=np.float32)
    return sparse.csr_array((ones, places), shape=(terms.texts, width))
