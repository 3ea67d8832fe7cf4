"""Nearest neighbours by cosine, with results that do not depend on the batch.

A float matrix product sums in an order that depends on its shape and on the threads. Unit vectors
are therefore rounded to whole multiples of 1/2048: every partial sum of their products is then a
whole number below 2^24, which float32 holds exactly.
"""

import numpy as np

SCALE = 2048
_SCORES_IN_MEMORY, _QUERIES_TOGETHER = 4_000_000, 512


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. Zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def quantise(vectors: np.ndarray) -> np.ndarray:
    """Unit rows in whole numbers, as the other functions take them. They fit in int16."""
    return np.rint(unit(vectors) * SCALE).astype(np.float32)


def paired_cosines(
    left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    cosines = np.empty(len(left_rows), dtype=np.float32)
    for start in range(0, len(left_rows), 512):
        part = slice(start, start + 512)
        cosines[part] = np.einsum("ij,ij->i", left[left_rows[part]], right[right_rows[part]])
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
    for start in range(0, len(asked), _QUERIES_TOGETHER):
        part = asked[start : start + _QUERIES_TOGETHER]
        rows[part], scores[part] = _by_stretches(queries[part], index, k)
    return rows, scores / SCALE**2


def _by_stretches(queries: np.ndarray, index: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Reading the index from memory is the slow part, so many queries share each stretch of it."""
    length, rows, scores = _SCORES_IN_MEMORY // len(queries), [], []
    for start in range(0, len(index), length):
        stretch = index[start : start + length]
        columns, products = highest(queries @ stretch.T, min(k, len(stretch)))
        rows.append(start + columns)
        scores.append(products)
    best, products = highest(np.hstack(scores), k)
    return np.take_along_axis(np.hstack(rows), best, axis=1), products


def highest(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's k highest scores, and those scores. The lower column wins a tie."""
    row, column = contenders(scores, k)
    order = np.argsort((row << 32) - scores[row, column].astype(np.int64), kind="stable")
    best = column[order[np.searchsorted(row, np.arange(len(scores)))[:, None] + np.arange(k)]]
    return best, np.take_along_axis(scores, best, axis=1)


def contenders(
    scores: np.ndarray, k: int, least: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's k highest scores are, if they reach `least`, and a few more."""
    # The k-th highest among the maxima of some groups of columns rules out nearly all the rest.
    groups = min(scores.shape[1], max(256, 8 * k))
    whole = scores[:, : scores.shape[1] // groups * groups]
    maxima = whole.reshape(len(scores), -1, groups).max(axis=1)
    floors = np.partition(maxima, -k, axis=1)[:, -k, None]
    floors = floors if least is None else np.maximum(floors, least)
    return np.divmod(np.flatnonzero(scores >= floors), scores.shape[1])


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
