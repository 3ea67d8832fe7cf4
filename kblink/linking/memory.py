"""Compare a mention with the remembered mentions of each of its candidates."""

from functools import cached_property

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from kblink.linking.batch import Batch
from kblink.linking.lessons import groups
from kblink.ragged import offsets_of, owners, select

_KIN = 24


class Memory:
    """Remembered mentions, grouped by their entity or, for NIL, by their key."""

    def __init__(self, remembered: Batch, answers: np.ndarray, links: csr_array) -> None:
        """The mentions come sorted by their group."""
        self._groups = groups(answers, remembered.key_hash)
        self._text_hash = remembered.text_hash
        self._links = links

    def own(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the rows remembered for it: offsets, and row numbers."""
        wanted = groups(batch.entity, batch.key_hash[batch.row])
        first = np.searchsorted(self._groups, wanted)
        offsets = offsets_of(np.searchsorted(self._groups, wanted, side="right") - first)
        rows = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], np.diff(offsets))
        return self._from_other_texts(batch, offsets, rows)

    def kin(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """As `own`, for the entities linked to each candidate: most have no labels themselves."""
        all_offsets, all_rows = self._kin
        offsets, positions = select(all_offsets, batch.entity % self._links.shape[0])
        return self._from_other_texts(batch, offsets, all_rows[positions])

    @cached_property
    def _kin(self) -> tuple[np.ndarray, np.ndarray]:
        bounds = np.searchsorted(self._groups, np.arange(self._links.shape[0] + 1))
        neighbours = self._links.indices
        counts = np.minimum(np.diff(bounds)[neighbours], _KIN // 4)
        turn = np.arange(counts.sum()) - np.repeat(offsets_of(counts)[:-1], counts)
        rows = np.repeat(bounds[neighbours], counts) + turn
        entity = np.repeat(owners(self._links.indptr), counts)
        order = np.lexsort((turn, entity))  # Neighbours take turns, so that none fills the list.
        entity, rows = entity[order], rows[order]
        kept = np.arange(len(entity)) - np.searchsorted(entity, entity) < _KIN
        return offsets_of(np.bincount(entity[kept], minlength=self._links.shape[0])), rows[kept]

    def _from_other_texts(
        self, batch: Batch, offsets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """An example is not compared with its own text, which no later mention would have."""
        pair = owners(offsets)
        mention = batch.row[pair]
        kept = ~batch.example[mention] | (batch.text_hash[mention] != self._text_hash[rows])
        return offsets_of(np.bincount(pair[kept], minlength=len(batch.entity))), rows[kept]


def similarities(
    queries: np.ndarray | csr_array,
    query_of_pair: np.ndarray,
    remembered: np.ndarray | csr_array,
    lists: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """The dot product of each pair's query with each row that is listed for the pair."""
    offsets, rows = lists
    query = query_of_pair[owners(offsets)]
    if isinstance(queries, np.ndarray):
        return _dense_dots(queries, query, remembered, rows)
    return _sparse_dots(_parts(queries), query, _parts(remembered), rows, queries.shape[1])


def mean_and_best(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each list. Both are 0 for an empty one."""
    lengths = np.diff(offsets)
    mean, best = np.zeros((2, len(lengths)))
    filled = lengths > 0
    mean[filled] = np.add.reduceat(values, offsets[:-1][filled]) / lengths[filled]
    best[filled] = np.maximum.reduceat(values, offsets[:-1][filled])
    return mean, best


def _parts(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        matrix.indptr.astype(np.int32, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data,
    )


@njit(cache=True, fastmath=True)
def _dense_dots(
    left: np.ndarray, ones: np.ndarray, right: np.ndarray, others: np.ndarray
) -> np.ndarray:
    dots = np.zeros(len(ones))
    for at in range(len(ones)):
        one, other = left[ones[at]], right[others[at]]
        total = np.float32(0)
        for column in range(len(one)):
            total += one[column] * other[column]
        dots[at] = total
    return dots


@njit(cache=True)
def _sparse_dots(
    left: tuple, ones: np.ndarray, right: tuple, others: np.ndarray, width: int
) -> np.ndarray:
    """Each row of `left` is spread out once, for the run of products that it takes part in."""
    dots, spread = np.zeros(len(ones)), np.zeros(width, np.float32)
    for at in range(len(ones)):
        if at == 0 or ones[at] != ones[at - 1]:
            for entry in range(left[0][ones[at]], left[0][ones[at] + 1]):
                spread[left[1][entry]] = left[2][entry]
        for entry in range(right[0][others[at]], right[0][others[at] + 1]):
            dots[at] += spread[right[1][entry]] * right[2][entry]
        if at + 1 < len(ones) and ones[at] != ones[at + 1]:
            for entry in range(left[0][ones[at]], left[0][ones[at] + 1]):
                spread[left[1][entry]] = 0
    return dots
