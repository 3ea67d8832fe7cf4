"""Nearest neighbours by cosine, with results that do not depend on the batch.

A float matrix product sums in an order that depends on its shape and on the threads. Unit vectors
are therefore rounded to whole multiples of 1/2048: every partial sum of their products is then a
whole number below 2^24, which float32 holds exactly.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

SCALE = 2048
_SCORES_IN_MEMORY, QUERIES_TOGETHER = 4_000_000, 512
_FOLDS = 16


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. Zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def quantise(vectors: np.ndarray) -> np.ndarray:
    """Unit rows in whole numbers, as the other functions take them. They fit in int16."""
    return np.rint(unit(vectors) * SCALE).astype(np.float32)


def paired_cosines(
    left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """It is quickest when the pairs with the same left row are together."""
    cosines = np.empty(len(left_rows), dtype=np.float32)
    for start, end in pairwise(np.flatnonzero(np.diff(left_rows, prepend=-1, append=-1)).tolist()):
        cosines[start:end] = right.take(right_rows[start:end], axis=0) @ left[left_rows[start]]
    return cosines / SCALE**2


def nearest(
    queries: np.ndarray, index: np.ndarray, k: int, device: str = "cpu"
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the rows of the k nearest vectors and their cosines, best first."""
    k = min(k, len(index))
    if device != "cpu" and k and len(queries):
        return nearest_with_torch(queries, index, k, device)
    rows = np.tile(np.arange(k), (len(queries), 1))
    scores = np.zeros((len(queries), k), dtype=np.float32)
    asked = np.flatnonzero(queries.any(axis=1) & (k > 0))
    for start in range(0, len(asked), QUERIES_TOGETHER):
        part = asked[start : start + QUERIES_TOGETHER]
        # Reading the index from memory is the slow part, so many queries share each stretch of it.
        length = _SCORES_IN_MEMORY // len(part)
        stretches = np.split(index, range(length, len(index), length))
        rows[part], scores[part] = best_of_all((queries[part] @ s.T for s in stretches), k)
    return rows, scores / SCALE**2


def best_of_all(blocks: Iterable[np.ndarray], k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's k highest scores, and those scores. The lower column wins a tie.

    The blocks hold whole numbers, and make up the matrix from left to right.
    """
    found, width, floors = [], 0, None
    for scores in blocks:
        row, column, floors = contenders(scores, k, floors)
        found.append((row, width + column, scores[row, column]))
        width += scores.shape[1]
    row, column, score = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort((row << 32) - score.astype(np.int64), kind="stable")
    sizes = np.bincount(row)
    best = order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(min(k, width))]
    return column[best], score[best]


def contenders(
    scores: np.ndarray, k: int, floors: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Where each row's k highest scores are, if they reach its floor, and a few more.

    Last come the floors, raised to where k of these scores still reach them.
    """
    # The k-th highest among the maxima of some groups of columns rules out nearly all the rest.
    peaks, width = _folded(scores, max(k, -(-scores.shape[1] // _FOLDS))), scores.shape[1]
    if width >= k:
        kth = np.partition(_folded(peaks, 8 * k), -k, axis=1)[:, -k, None]
        floors = kth if floors is None else np.maximum(floors, kth)
    least = scores.min(axis=1, keepdims=True) if floors is None else floors
    row, group = np.divmod(np.flatnonzero(peaks >= least), peaks.shape[1])
    column = group[:, None] + np.arange(0, width, peaks.shape[1])
    cells = row[:, None] * width + column
    kept = (scores.take(cells, mode="clip") >= least[row]) & (column < width)
    return *np.divmod(np.sort(cells[kept]), width), floors


def _folded(scores: np.ndarray, groups: int) -> np.ndarray:
    """The maxima of the columns that are `groups` apart."""
    folds, rest = divmod(scores.shape[1], groups)
    if not folds:
        return scores
    peaks = scores[:, : folds * groups].reshape(len(scores), folds, groups).max(axis=1)
    np.maximum(peaks[:, :rest], scores[:, folds * groups :], out=peaks[:, :rest])
    return peaks


def nearest_with_torch(
    queries: np.ndarray, index: np.ndarray, k: int, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """The same answers from a GPU, on which only the best k of each query leave it."""
    import torch

    left, right = (torch.as_tensor(v, dtype=torch.float32, device=device) for v in (queries, index))
    # Folded into the score, the row breaks ties as a stable sort would.
    places = torch.arange(len(index) - 1, -1, -1, device=device)
    parts = left.split(max(1, 32 * _SCORES_IN_MEMORY // len(index)))
    best = torch.cat([((p @ right.T).long() * len(index) + places).topk(k).values for p in parts])
    scores, place = np.divmod(best.cpu().numpy(), len(index))
    return len(index) - 1 - place, scores.astype(np.float32) / SCALE**2
