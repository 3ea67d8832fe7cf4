"""Finding names as runs of a longer text's words, in any order within the run.

A run's key is the sum of its words' hashes, so that the keys of all runs come from one running sum.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, starmap
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from kblink.index.hashing import hashed
from kblink.index.texts import TextIndex
from kblink.index.tfidf import TEXTS_TOGETHER, Terms, Tfidf
from kblink.kernels.ragged import offsets_of, owners, pieces, spans
from kblink.system.memory import CACHE_SIZE
from kblink.text.normal_forms import stem, without_qualifier

_FILE = "windows.safetensors"
_LONGEST_NAME, _MOST_NAMESAKES = 14, 200
_MOST_INITIALS = 7
INITIALS = "^"
"""Marks a word as the initials of other words."""


class Sequences(NamedTuple):
    """The hashed words of some texts, one text after another."""

    codes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], language: str) -> Self:
        codes = np.fromiter((_code(w, language) for w in chain.from_iterable(texts)), np.int64)
        return cls(codes, offsets_of(list(map(len, texts))))

    def keys(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        sums = np.append(0, np.cumsum(self.codes))
        return sums[end] - sums[start]

    def orders(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """A key of each run that depends on the order of its words."""
        sums = np.append(0, np.cumsum(self.codes * np.arange(len(self.codes))))
        return sums[end] - sums[start] - start * self.keys(start, end)


class NameMatches(NamedTuple):
    """Names in texts. `start` and `end` count the words of all the texts."""

    text: np.ndarray
    start: np.ndarray
    end: np.ndarray
    row: np.ndarray
    rarity: np.ndarray
    """The sum of the IDF of the name's words."""
    is_in_order: np.ndarray

    def where(self, kept: np.ndarray) -> Self:
        return type(self)(*(column[kept] for column in self))


@lru_cache(maxsize=CACHE_SIZE)
def _code(word: str, language: str) -> int:
    return hashed(word if word[0] == INITIALS else stem(word, language))


def write_windows(index: TextIndex) -> None:
    """Store each name's key and, for a preferred one, its keys with some words as initials."""
    rows, parts = [], []
    for part in pieces(index.groups["names"], TEXTS_TOGETHER):
        texts = zip(index.text.gather(part), index.within["preferred"][part], strict=True)
        spellings = [list(_spellings(index, *each)) for each in texts]
        rows.append(np.repeat(part, list(map(len, spellings))).astype(np.int32))
        parts.append(Sequences.of(list(chain.from_iterable(spellings)), index.analyser.language))
    bounds = [(read, read.offsets[:-1], read.offsets[1:]) for read in parts]
    terms = (Terms(len(read.offsets) - 1, owners(read.offsets), read.codes) for read in parts)
    entity = np.append(index.entity[np.concatenate(rows)], len(index.entities) - 1)
    tfidf, counts = Tfidf.fit(terms, entity)
    columns = {
        "keys": np.concatenate(list(starmap(Sequences.keys, bounds))),
        "orders": np.concatenate(list(starmap(Sequences.orders, bounds))),
        "rows": np.concatenate(rows),
        "rarity": (counts @ tfidf.idf).astype(np.float16),
    }
    order = np.argsort(columns["keys"], kind="stable")
    save_file({n: values[order] for n, values in columns.items()}, index.outputs["index"] / _FILE)


def _spellings(index: TextIndex, name: str, is_preferred: bool) -> Iterator[list[str]]:
    for variant in dict.fromkeys([name, without_qualifier(name)]):
        words = list(chain.from_iterable(index.analyser.items(variant)))
        if 0 < len(words) <= _LONGEST_NAME:
            yield words
        if is_preferred:
            yield from _with_initials(words)


def _with_initials(words: list[str]) -> Iterator[list[str]]:
    """A name with its first words as initials, as "UC Berkeley" has, or with all of them."""
    for count in range(1, min(len(words), _MOST_INITIALS) + 1) if len(words) > 1 else ():
        if not words[count - 1].isalpha():
            return
        yield [INITIALS + "".join(word[0] for word in words[:count]), *words[count:]]


class WindowIndex:
    """Finds the visible names."""

    def __init__(self, index: TextIndex) -> None:
        self._index, self._stored = index, load_file(index.outputs["index"] / _FILE)

    def inside(self, texts: Sequences) -> NameMatches:
        """The names that equal any run of a text's words."""
        text = owners(texts.offsets)
        room = np.minimum(texts.offsets[text + 1] - np.arange(len(text)), _LONGEST_NAME)
        start = np.repeat(np.arange(len(text)), room)
        return self._find(texts, text[start], start, spans(np.arange(len(text)) + 1, room))

    def equal(self, texts: Sequences) -> NameMatches:
        """The names that equal a whole text."""
        return self._find(
            texts, np.arange(len(texts.offsets) - 1), texts.offsets[:-1], texts.offsets[1:]
        )

    def _find(
        self, texts: Sequences, text: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> NameMatches:
        stored, keys = self._stored, texts.keys(start, end)
        first, after = (stored["keys"].searchsorted(keys, side) for side in ("left", "right"))
        sizes = np.minimum(after - first, _MOST_NAMESAKES)
        at, (text, start, end) = spans(first, sizes), np.repeat([text, start, end], sizes, axis=1)
        is_in_order = texts.orders(start, end) == stored["orders"][at]
        found = NameMatches(
            text, start, end, stored["rows"][at], stored["rarity"][at].astype(float), is_in_order
        )
        return found.where(self._index.count[found.row] > 0)
