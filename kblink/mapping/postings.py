"""Searching sparse vectors for those with the highest product."""

import numpy as np
from scipy import sparse

from kblink.ragged import offsets_of, owners
from kblink.top_k import top_products

POSTINGS_READ, _ROWS_PER_POSTING = 9000, 16
"""A search stops adding terms after so many rows, and one more for each 16 that are searched."""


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

    def rarest(self, phrases: sparse.csr_array) -> sparse.csr_array:
        """The phrases without their commonest terms, which cost a search most and tell it least."""
        phrase, lengths = owners(phrases.indptr), self._lengths[phrases.indices]
        order = np.argsort(phrase << 32 | lengths, kind="stable")
        spent = np.cumsum(lengths[order], dtype=np.int64) - lengths[order]
        kept = np.empty(len(order), dtype=bool)
        kept[order] = spent - spent[phrases.indptr[phrase]] < self._budget
        offsets = offsets_of(kept)[phrases.indptr].astype(np.int32)
        return sparse.csr_array((phrases.data[kept], phrases.indices[kept], offsets), phrases.shape)
