"""Reweighting the rows of a sparse matrix, without copying its structure."""

import numpy as np
from scipy import sparse

from kblink.ragged import owners


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    parts = data.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return sparse.csr_array(parts, shape=matrix.shape)


def row_sums(matrix: sparse.csr_array, data: np.ndarray) -> np.ndarray:
    return np.bincount(owners(matrix.indptr), data, matrix.shape[0])


def presence(counts: sparse.csr_array) -> sparse.csr_array:
    return with_data(counts, np.ones_like(counts.data))


def scaled(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return with_data(matrix, matrix.data / np.repeat(divisors, np.diff(matrix.indptr)))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scaled(matrix, np.maximum(np.sqrt(row_sums(matrix, matrix.data**2)), 1e-9))
