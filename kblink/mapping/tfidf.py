"""Sparse TF-IDF vectors of the index's texts, over any kind of term."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn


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
        used = np.unique(entity[terms.text].astype(np.int64) * width + columns) % width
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
        known = np.append(self.codes, 0)[columns] == terms.code
        return _counts(terms, np.where(known, columns, len(self.codes)), len(self.idf))

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Unit rows. Unknown terms take their share of a row's length, and match nothing."""
        weights = with_data(counts, (1 + np.log(counts.data)) * self.idf[counts.indices])
        return scaled(weights, np.sqrt(with_data(weights, weights.data**2).sum(axis=1)))

    def shares(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Each distinct term's share of its row's IDF."""
        weights = with_data(counts, self.idf[counts.indices])
        return scaled(weights, weights.sum(axis=1))


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    parts = data.astype(np.float32), matrix.indices, matrix.indptr
    return sparse.csr_array(parts, shape=matrix.shape)


def presence(counts: sparse.csr_array) -> sparse.csr_array:
    return with_data(counts, np.ones_like(counts.data))


def scaled(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return with_data(matrix, matrix.data / np.repeat(divisors, np.diff(matrix.indptr)))


def paired_products(
    left: sparse.csr_array, left_rows: np.ndarray, right: sparse.csr_array, right_rows: np.ndarray
) -> np.ndarray:
    """The dot product of each pair of rows. `left` holds a batch of phrases."""
    # The phrases become dense over the few columns that they use; column 0 stands for the rest.
    used, columns = np.unique(left.indices, return_inverse=True)
    dense = np.zeros((left.shape[0], len(used) + 1), dtype=np.float32)
    dense[np.repeat(np.arange(left.shape[0]), np.diff(left.indptr)), columns + 1] = left.data
    column_of = np.zeros(left.shape[1], dtype=np.int32)
    column_of[used] = np.arange(1, len(used) + 1)
    picked = right[right_rows]
    phrase = np.repeat(left_rows, np.diff(picked.indptr))
    return with_data(picked, picked.data * dense[phrase, column_of[picked.indices]]).sum(axis=1)


def top_products(
    phrases: sparse.csr_array, transposed: sparse.csr_array, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k best columns for each phrase, best first, as phrases and columns."""
    if not phrases.nnz or not transposed.nnz:
        return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
    left, right = sparse.csr_matrix(phrases), sparse.csr_matrix(transposed)
    top = sp_matmul_topn(left, right, top_n=k, sort=True)
    return np.repeat(np.arange(top.shape[0]), np.diff(top.indptr)), top.indices


def _counts(terms: Terms, columns: np.ndarray, width: int) -> sparse.csr_array:
    places = terms.text.astype(np.int32), columns.astype(np.int32)
    ones = np.ones(len(columns), dtype=np.float32)
    return sparse.csr_array((ones, places), shape=(terms.texts, width))
