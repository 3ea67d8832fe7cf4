"""Approximate search in a large index: only the cells nearest to a query are read.

Scores are those of `search`, so an answer still does not depend on its batch.
"""

from typing import NamedTuple, Self

import numpy as np

from kblink.ragged import offsets_of
from kblink.search import highest, nearest, quantise

APPROXIMATE_FROM = 100_000
"""Below this many vectors, one matrix product is about as quick."""
RECALL, DEPTH = 0.995, 20

_ROUNDS, _SAMPLE_PER_CELL = 6, 50
_QUERIES_TOGETHER = 128
_LOWEST = -(2.0**30)


class Cells(NamedTuple):
    """What is stored of an index beside its vectors."""

    centres: np.ndarray
    cell: np.ndarray
    """Of each vector."""
    probes: np.ndarray
    """How many cells a search reads."""

    @classmethod
    def fit(cls, vectors: np.ndarray, queries: np.ndarray) -> Self:
        """Spherical k-means, and as many probes as find `RECALL` of these queries' neighbours."""
        random, count = np.random.default_rng(0), int(len(vectors) ** 0.5)
        sample = vectors[random.permutation(len(vectors))[: count * _SAMPLE_PER_CELL]]
        centres = quantise(sample[:count])
        for _ in range(_ROUNDS):
            np.add.at(centres, nearest(sample, centres, 1)[0][:, 0], sample)
            centres = quantise(centres)
        cell = nearest(vectors, centres, 1)[0][:, 0]
        places = np.argsort(nearest(queries, centres, count)[0], axis=1)
        needed = np.take_along_axis(places, cell[nearest(queries, vectors, DEPTH)[0]], axis=1)
        return cls(centres, cell, np.array(int(np.quantile(needed, RECALL)) + 1))


class Neighbours:
    """A search among some rows of an index. Without cells it is exact."""

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, cells: Cells | None = None) -> None:
        self._cells = cells
        if self._cells:
            rows = rows[np.argsort(self._cells.cell[rows], kind="stable")]
            self._sizes = np.bincount(self._cells.cell[rows], minlength=len(self._cells.centres))
            self._starts = offsets_of(self._sizes)
        self._rows, self._vectors = rows, vectors[rows]

    def __call__(self, queries: np.ndarray, k: int) -> np.ndarray:
        """For each query, the rows of the k nearest vectors, best first."""
        if self._cells is None:
            return self._rows[nearest(queries, self._vectors, k)[0]]
        probed, _ = nearest(queries, self._cells.centres, int(self._cells.probes))
        found = np.empty((len(queries), min(k, len(self._rows))), dtype=np.int64)
        enough = self._sizes[probed].sum(axis=1) >= 20 * k
        found[~enough] = nearest(queries[~enough], self._vectors, k)[0]
        # Queries with the same nearest cell share most of the others, and so their products.
        order = np.flatnonzero(enough)[np.argsort(probed[enough, 0], kind="stable")]
        for start in range(0, len(order), _QUERIES_TOGETHER):
            part = order[start : start + _QUERIES_TOGETHER]
            found[part] = self._search(queries[part], probed[part], k)
        return self._rows[found]

    def _search(self, queries: np.ndarray, probed: np.ndarray, k: int) -> np.ndarray:
        """A query's scores lie in one row, cell after cell."""
        ends = np.cumsum(self._sizes[probed], axis=1)
        firsts = ends - self._sizes[probed]
        scores = np.full((len(queries), ends.max()), _LOWEST, dtype=np.float32)
        visits = np.argsort(probed, axis=None, kind="stable")
        cells, starts = np.unique(probed.ravel()[visits], return_index=True)
        for cell, visit in zip(cells, np.split(visits, starts[1:]), strict=True):
            asking = visit // probed.shape[1]
            members = self._vectors[self._starts[cell] : self._starts[cell + 1]]
            products = queries[asking] @ members.T
            for row, first, values in zip(asking, firsts.ravel()[visit], products, strict=True):
                scores[row, first : first + len(values)] = values
        columns, _ = highest(scores, k)
        probe = (columns[:, :, None] >= ends[:, None]).sum(axis=2)
        cell, first = (np.take_along_axis(each, probe, axis=1) for each in (probed, firsts))
        return self._starts[cell] + columns - first
