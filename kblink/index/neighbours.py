"""Searching a large index in 8-bit integers, and ordering what that finds by the exact scores.

Each query has its own scale, and whole numbers add up exactly, so an answer does not depend on its
batch.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kblink.index.vectors import QUERIES_TOGETHER, nearest, paired_cosines
from kblink.kernels.int8 import WEIGHT_STEPS, ZERO, open_graph, product_graph
from kblink.kernels.ragged import pieces
from kblink.kernels.top_k import top_columns

APPROXIMATE_FROM = 10_000
"""Below this many vectors, the exact search is about as quick."""
_STRETCH, _SPARE = 16_384, 20
_GRAPH = "product.onnx"


def store_product(folder: Path) -> None:
    """Write the ONNX graph of the int8 matrix product.

    Made in a build, since the library that writes graphs is slow to load.
    """
    (folder / _GRAPH).write_bytes(product_graph().SerializeToString())


class Neighbours:
    """A search among some rows of an index. `folder` is the one given to `store_product`."""

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, folder: Path, threads: int) -> None:
        self._vectors, self._rows = vectors, rows
        self._few = vectors[rows].astype(np.float32) if len(rows) < APPROXIMATE_FROM else None
        if self._few is not None:
            return
        self._product = open_graph(folder / _GRAPH, threads)
        # What all vectors share moves a query's scores alike, so each column spans only its range.
        low, high = np.array([vectors.min(axis=0), vectors.max(axis=0)], dtype=np.float32)
        centre, self._steps = (low + high) / 2, np.maximum(high - low, 1) / (2 * WEIGHT_STEPS)
        self._stretches = [
            np.rint((vectors[part] - centre) / self._steps).astype(np.int8).T.copy()
            for part in pieces(rows, _STRETCH)
        ]

    def __call__(self, queries: np.ndarray, k: int) -> np.ndarray:
        """For each query, the rows of the k nearest vectors, best first."""
        if self._few is not None:
            return self._rows[nearest(queries, self._few, k)[0]]
        wanted, parts = min(k + _SPARE, len(self._rows)), pieces(queries, QUERIES_TOGETHER)
        rough = np.vstack([top_columns(self._rough_scores(p), len(p), wanted)[0] for p in parts])
        rows = self._rows[np.sort(rough)]
        query = np.repeat(np.arange(len(rows)), rows.shape[1])
        cosines = paired_cosines(queries, query, self._vectors, rows.ravel()).reshape(rows.shape)
        return np.take_along_axis(rows, np.argsort(-cosines, kind="stable")[:, :k], axis=1)

    def _rough_scores(self, queries: np.ndarray) -> Iterator[np.ndarray]:
        weighted = queries * self._steps
        peaks = np.maximum(np.abs(weighted).max(axis=1, keepdims=True), 1e-9)
        whole = (np.rint(weighted / peaks * (ZERO - 1)) + ZERO).astype(np.uint8)
        for stretch in self._stretches:
            yield self._product.run(None, {"left": whole, "right": stretch})[0]
