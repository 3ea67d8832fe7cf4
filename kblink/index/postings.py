"""Searching sparse vectors for those with the highest product."""

import numpy as np
from scipy import sparse

from kblink.kernels.ragged import offsets_of, owners
from kblink.kernels.top_k import top_products

POSTINGS_READ, _ROWS_PER_POSTING = 9000, 32
"""A search stops adding terms after so many rows, and one more for each 32 that are searched."""
_MOST_LEFT_OUT = 0.04
"""A thorough one goes on while the other terms hold more of the phrase's squared weight."""
_WHOLE = 2**24


def by_term(rows: sparse.csr_array) -> sparse.csr_array:
    return rows.T.tocsr()


class Postings:
    """A search among some rows of a matrix, which are given `by_term`."""

    def __init__(self, terms: sparse.csr_array) -> None:
        self._by_term, self._lengths = terms, np.diff(terms.indptr)
        self._budget = POSTINGS_READ + terms.shape[1] // _ROWS_PER_POSTING

    def top(self, phrases: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k rows with the highest product for each phrase, best first, as phrases and rows."""
        return top_products(phrases, self._by_term, k)

    def rarest(self, phrases: sparse.csr_array, *, thorough: bool = True) -> sparse.csr_array:
        """The phrases without their commonest terms, which cost a search most and tell it least."""
        phrase, lengths = owners(phrases.indptr), self._lengths[phrases.indices]
        order = np.argsort(phrase << 32 | lengths, kind="stable")
        squares = phrases.data.astype(np.float64) ** 2
        # In whole numbers, so that sums which run through the batch are exact.
        shares = (squares / np.bincount(phrase, squares)[phrase] * _WHOLE).astype(np.int64)

        def before(values: np.ndarray) -> np.ndarray:
            """For each term in that order, the sum over its phrase's rarer terms."""
            sums = offsets_of(values[order])
            return sums[:-1] - sums[phrases.indptr[phrase]]

        kept = np.empty(len(order), dtype=bool)
        is_needed = before(shares) < (1 - _MOST_LEFT_OUT) * _WHOLE * thorough
        kept[order] = is_needed | (before(lengths) < self._budget)
        offsets = offsets_of(kept)[phrases.indptr].astype(np.int32)
        return sparse.csr_array((phrases.data[kept], phrases.indices[kept], offsets), phrases.shape)
