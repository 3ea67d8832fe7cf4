"""The k highest scores of each query, in a dense matrix or in a sparse product.

Each query has a heap of keys. A key holds a whole score above its column, which is inverted so that
the lower column wins a tie.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from kblink.kernels.compiled import compiled
from kblink.kernels.sparse_rows import Csr, csr_of

if TYPE_CHECKING:
    from scipy import sparse

_COLUMN_BITS, _LAST_COLUMN = 32, 2**32 - 1
_STEPS = 2**24
"""A sparse product's scores, from 0 to 1, are rounded to this many steps."""
_SKIPPED_TOGETHER = 64
_SUMMED_TOGETHER = 32_768
"""The sums of so many columns stay in the CPU's cache."""
_DENSE_FROM = 16
"""From one posting in so many columns, reading every sum is quicker than the postings again."""


def top_columns(
    blocks: Iterable[np.ndarray], queries: int, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's k highest scores, best first, and those scores.

    The blocks hold whole numbers, and make up the matrix from left to right.
    """
    heaps, width = np.full((queries, k), np.iinfo(np.int64).min), 0
    for scores in blocks:
        _push_block(heaps, scores, width)
        width += scores.shape[1]
    return _ranked(heaps)


def top_products(
    queries: sparse.csr_array, by_term: sparse.csr_array, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k highest positive values in each row of the product, best first, as rows and columns.

    Each term's columns must be sorted.
    """
    if queries.shape[1] != by_term.shape[0] or by_term.indptr[-1] > len(by_term.data):
        raise ValueError("The queries and the postings do not fit together.")
    heaps = np.zeros((queries.shape[0], k), dtype=np.int64)
    sums = np.zeros(min(_SUMMED_TOGETHER, by_term.shape[1]), np.float32)
    _push_products(heaps, csr_of(queries), csr_of(by_term), by_term.shape[1], sums)
    columns, scores = _ranked(heaps)
    return np.nonzero(scores)[0], columns[scores > 0]


def _ranked(heaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = np.sort(heaps)[:, ::-1]
    return ~keys & _LAST_COLUMN, keys >> _COLUMN_BITS


def _push(heap: np.ndarray, score: np.int64, column: np.int64) -> np.int64:
    """Put a score on the heap if it beats the lowest there, and return the new lowest."""
    key, at = score << _COLUMN_BITS | _LAST_COLUMN - column, 0
    if key > heap[0]:
        while 2 * at + 1 < len(heap):
            left, right = 2 * at + 1, min(2 * at + 2, len(heap) - 1)
            lower = right if heap[right] < heap[left] else left
            if key < heap[lower]:
                break
            heap[at], at = heap[lower], lower
        heap[at] = key
    return heap[0] >> _COLUMN_BITS


def _push_scores(heap: np.ndarray, scores: np.ndarray, first: int) -> None:
    """Push the scores of the columns from `first` on."""
    floor = scores.dtype.type(heap[0] >> _COLUMN_BITS)
    for start in range(0, len(scores), _SKIPPED_TOGETHER):
        some, above = scores[start : start + _SKIPPED_TOGETHER], False
        for at in range(len(some)):  # With no branch, it runs in vector instructions.
            above |= some[at] > floor
        for at in range(len(some) if above else 0):
            if some[at] > floor:
                lowest = _push(heap, np.int64(some[at]), np.int64(first + start + at))
                floor = scores.dtype.type(lowest)


@compiled(calls=[_push, _push_scores])
def _push_block(heaps: np.ndarray, scores: np.ndarray, first: int) -> None:
    for query, heap in enumerate(heaps):
        _push_scores(heap, scores[query], first)


def _add(sums: np.ndarray, first: int, columns: np.ndarray, values: np.ndarray, weight: Any) -> int:
    """Add a term's next postings to the sums of the columns from `first` on, and count them."""
    for at in range(len(columns)):
        place = np.int64(columns[at]) - first
        if not 0 <= place < len(sums):
            return at
        sums[place] += weight * values[at]
    return len(columns)


@compiled(calls=[_push, _push_scores, _add])
def _push_products(
    heaps: np.ndarray, queries: Csr, by_term: Csr, width: int, sums: np.ndarray
) -> None:
    """Push each query's scores, which are summed for one stretch of the columns at a time."""
    offsets, columns, values = by_term
    for query, heap in enumerate(heaps):
        entries = slice(queries.offsets[query], queries.offsets[query + 1])
        terms, weights = queries.columns[entries], queries.values[entries] * np.float32(_STEPS)
        read, ends = offsets[terms].astype(np.int64), offsets[1:][terms].astype(np.int64)
        is_dense = (ends - read).sum() * _DENSE_FROM >= width
        for first in range(0, width, _SUMMED_TOGETHER):
            starts = read.copy()
            for term, weight in enumerate(weights):
                rest = slice(read[term], ends[term])
                read[term] += _add(sums, first, columns[rest], values[rest], weight)
            if is_dense:
                _push_scores(heap, sums, first)
                sums[:] = 0
                continue
            for term in range(len(terms)):
                for column in columns[starts[term] : read[term]]:
                    total, sums[np.int64(column) - first] = sums[np.int64(column) - first], 0
                    if total >= 1:
                        _push(heap, np.int64(total), np.int64(column))
        if (read != ends).any():
            raise IndexError("A posting is out of order or out of range.")
