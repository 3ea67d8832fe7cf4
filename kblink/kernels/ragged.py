"""Ragged arrays: lists of different lengths, laid end to end with an array of offsets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

_Sliced = TypeVar("_Sliced", np.ndarray, list[Any])

TOKENS_IN_A_BATCH = {"cpu": 1024, "cuda": 16_384}


def distinct(numbers: np.ndarray) -> np.ndarray:
    """The sorted distinct numbers. `np.unique` is many times slower on millions of them."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each list starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def owners(offsets: np.ndarray) -> np.ndarray:
    """The list that each item belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def select(offsets: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of some of the lists, and the positions of their items."""
    lengths = offsets[lists + 1] - offsets[lists]
    return offsets_of(lengths), spans(offsets[lists], lengths)


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions in each of these ranges, one range after another."""
    ends = np.cumsum(lengths, dtype=np.int64)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - ends + lengths, lengths)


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


def pieces(items: _Sliced, size: int) -> list[_Sliced]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def equal_length_batches(
    lengths: np.ndarray, tokens: int, progress: Callable[[str], None] | None = None
) -> Iterator[np.ndarray]:
    """Row numbers in batches that need no padding, which costs time and shifts the last digits."""
    for length in np.unique(lengths):
        done = np.sum(lengths < length)
        for rows in pieces(np.flatnonzero(lengths == length), max(1, tokens // max(1, length))):
            yield rows
            if progress:
                progress(f"encoded {(done := done + len(rows)):,} of {len(lengths):,} texts")
