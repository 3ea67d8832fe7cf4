"""Named arrays on disk, and lists of different lengths laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self, get_type_hints

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class Arrays:
    """A record of dense and sparse arrays that is stored as one safetensors file."""

    def save(self, path: Path) -> None:
        tensors: dict[str, np.ndarray] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, csr_array):
                tensors |= {f"{field.name}.{part}": getattr(value, part) for part in _SPARSE_PARTS}
            else:
                tensors[field.name] = value
        save_file({name: np.asarray(value, order="C") for name, value in tensors.items()}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_file(path)
        for name, kind in get_type_hints(cls).items():
            if kind is csr_array:
                *parts, shape = (tensors.pop(f"{name}.{part}") for part in _SPARSE_PARTS)
                tensors[name] = csr_array(tuple(parts), shape=tuple(shape))
        return cls(**tensors)


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each list starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def owners(offsets: np.ndarray) -> np.ndarray:
    """The list that each item belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def select(offsets: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of some of the lists, and the positions of their items."""
    lengths = offsets[lists + 1] - offsets[lists]
    kept = offsets_of(lengths)
    return kept, np.arange(kept[-1]) + np.repeat(offsets[lists] - kept[:-1], lengths)


def reduce_each(operation: np.ufunc, values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each item, the sum or maximum of its list. No list may be empty."""
    return np.repeat(operation.reduceat(values, offsets[:-1]), np.diff(offsets), axis=0)


def argmax_each(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The position of the first largest item of each list."""
    return np.lexsort((-values, owners(offsets)))[offsets[:-1]]


def log_softmax(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    shifted = values - reduce_each(np.maximum, values, offsets)
    return shifted - np.log(reduce_each(np.add, np.exp(shifted), offsets))


def padded(lists: Sequence[Sequence[int]], width: int, filler: int = 0) -> np.ndarray:
    table = np.full((len(lists), width), filler, dtype=np.int32)
    for row, items in zip(table, lists, strict=True):
        row[: len(items)] = items[:width]
    return table


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    data = matrix.data / np.repeat(np.maximum(lengths, 1e-9), np.diff(matrix.indptr))
    return csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def bags(ids: np.ndarray, weights: np.ndarray | float, width: int) -> csr_array:
    """Each row of ids as a sparse vector. Id 0 is padding, and the weights of repeats add up."""
    weights = np.broadcast_to(weights, ids.shape)
    kept = (ids > 0) & (weights > 0)
    rows = np.nonzero(kept)[0].astype(np.int32)
    entries = weights[kept].astype(np.float32), (rows, ids[kept].astype(np.int32))
    return csr_array(entries, shape=(len(ids), width))
