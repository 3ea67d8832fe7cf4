"""Reweighting the rows of a sparse matrix, without copying its structure.

It loads without SciPy, as dense search must on a bare GPU host.
"""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse


class Csr(NamedTuple):
    """A CSR matrix as plain arrays, which a compiled loop can take."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def csr_of(matrix: sparse.csr_array) -> Csr:
    """The matrix's arrays: read-only as stored ones are, and unsigned, which indexes faster."""
    offsets, columns = (each.view(f"u{each.itemsize}") for each in (matrix.indptr, matrix.indices))
    arrays = Csr(offsets, columns, matrix.data.view())
    for each in arrays:
        each.flags.writeable = False
    return arrays


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    changed = copy.copy(matrix)  # The constructor's checks take longer than a phrase's arithmetic.
    changed.data = data.astype(np.float32, copy=False)
    return changed


def row_sums(matrix: sparse.csr_array, data: np.ndarray) -> np.ndarray:
    return with_data(matrix, data) @ np.ones(matrix.shape[1], dtype=np.float32)


def presence(counts: sparse.csr_array) -> sparse.csr_array:
    return with_data(counts, np.ones_like(counts.data))


def scaled(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return with_data(matrix, matrix.data / np.repeat(divisors, np.diff(matrix.indptr)))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scaled(matrix, np.maximum(np.sqrt(row_sums(matrix, matrix.data**2)), 1e-9))
