"""Searching sparse vectors for those with the highest product."""

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from kblink.ragged import offsets_of, owners
from kblink.search import contenders

POSTINGS_READ, _ROWS_PER_POSTING = 9000, 16
"""A search stops adding terms after so many rows, and one more for each 16 that are searched."""
_SCORES_IN_CACHE = 2**19


class Postings:
    """Some rows of a matrix, stored by term."""

    def __init__(self, rows: sparse.csr_array) -> None:
        self._by_term = sparse.csr_matrix(rows.T)
        self._lengths = np.diff(self._by_term.indptr)
        self._budget = POSTINGS_READ + rows.shape[0] // _ROWS_PER_POSTING

    def top(self, phrases: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k rows with the highest product for each phrase, best first, as phrases and rows."""
        # sparse_dot_topn copies all the indices that it is given, so it gets only the terms in use.
        used, columns = np.unique(phrases.indices, return_inverse=True)
        if not self._lengths[used].any():
            return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
        shape = phrases.shape[0], len(used)
        asked = sparse.csr_matrix((phrases.data, columns, phrases.indptr), shape=shape)
        top = sp_matmul_topn(asked, self._by_term[used], top_n=k, sort=True)
        return owners(top.indptr), top.indices

    def rarest(self, phrases: sparse.csr_array) -> sparse.csr_array:
        """The phrases without their commonest terms, which cost a search most and tell it least."""
        phrase, lengths = owners(phrases.indptr), self._lengths[phrases.indices]
        order = np.argsort(phrase << 32 | lengths, kind="stable")
        spent = np.cumsum(lengths[order], dtype=np.int64) - lengths[order]
        kept = np.empty(len(order), dtype=bool)
        kept[order] = spent - spent[phrases.indptr[phrase]] < self._budget
        offsets = offsets_of(kept)[phrases.indptr].astype(np.int32)
        return sparse.csr_array((phrases.data[kept], phrases.indices[kept], offsets), phrases.shape)


class LongPostings(Postings):
    """For terms so common that a search touches a good share of the rows, as trigrams are.

    A score for every row is then cheaper than keeping track of the rows that have one. The vectors
    must be of unit length, and are cut to 8 bits, so the order of the result is only nearly right.
    """

    def __init__(self, rows: sparse.csr_array) -> None:
        super().__init__(rows)
        self._by_term.data = _coarse(self._by_term.data)

    def top(self, phrases: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        rows, weights, found = self._by_term.shape[1], _coarse(phrases.data), []
        together = max(1, _SCORES_IN_CACHE // rows)
        for start in range(0, phrases.shape[0], together):
            offsets = phrases.indptr[start : start + together + 1]
            terms = slice(offsets[0], offsets[-1])
            read = self._by_term[phrases.indices[terms]]
            read.data *= np.repeat(weights[terms], np.diff(read.indptr))
            parts = read.data, read.indices, read.indptr[offsets - offsets[0]]
            scores = sparse.csr_array(parts, shape=(len(offsets) - 1, rows)).toarray()
            phrase, row, _ = contenders(scores, k, np.ones((len(scores), 1), dtype=scores.dtype))
            found.append((start + phrase, row, scores[phrase, row]))
        phrase, row, score = map(np.concatenate, zip(*found, strict=True))
        kept = np.arange(len(phrase)) - np.searchsorted(phrase, phrase) < k
        order = np.argsort((phrase << 32) - score, kind="stable")
        return phrase[kept], row[order[kept]]


def _coarse(weights: np.ndarray) -> np.ndarray:
    """Rounded down, so that the product of two unit vectors fits the same type."""
    return (weights * 255).astype(np.uint16)
