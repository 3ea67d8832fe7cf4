"""Names and labels that equal the phrase once its slips of the keyboard are mended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from string import ascii_lowercase
from typing import ClassVar

import numpy as np
import polars as pl

from kblink.mapping.channels.base import Feature
from kblink.mapping.channels.exact import Exact, highest
from kblink.mapping.pairs import Pairs, Phrase
from kblink.text.normal_forms import plain_words
from kblink.text.words import singular
from kblink.workspace.step import Step

_SHORTEST, _LONGEST = 6, 30
"""A shorter word is one slip away from too many others."""


class Typos(Exact):
    name = "typos"
    features: ClassVar = {"same_but_for_typos": Feature(6.0, 6.0, about_use=True)}

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        """It reads what `exact` stores."""

    def _is_mine(self) -> pl.Expr:
        return pl.col("form") == "bag"

    @cached_property
    def _known(self) -> Counter[str]:
        return Counter(" ".join(self._keys["value"]).split())

    def read(self, phrases: Sequence[Phrase]) -> pl.DataFrame:
        return self._hits([self._mended(phrase.text) for phrase in phrases])

    def _mended(self, text: str) -> str:
        """Empty if there was nothing to mend."""
        words = plain_words(text)
        mended = [self._mend(word) for word in words]
        return " ".join(mended) if mended != words else ""

    def _mend(self, word: str) -> str:
        if singular(word) in self._known or not _SHORTEST <= len(word) <= _LONGEST:
            return word
        near = set(_one_slip_away(singular(word))) & self._known.keys()
        return min(near, key=lambda each: (-self._known[each], each), default=word)

    def describe(self, read: pl.DataFrame, pairs: Pairs) -> dict[str, np.ndarray]:
        return highest(read, pairs, {"same_but_for_typos": pl.col("count") > 0})

    def explain(self, read: pl.DataFrame, pairs: Pairs) -> Iterator[tuple[int, str]]:
        at = pairs.find(read["position"].to_numpy(), read["entity"].to_numpy())
        for pair, row in sorted(zip(at.tolist(), read["row"], strict=True)):
            if pair >= 0:
                yield pair, f"may be a misspelling of {self.view.quote(row)}"


def _one_slip_away(word: str) -> Iterator[str]:
    """A letter dropped, added, replaced or swapped with the next. The first is trusted."""
    for cut in range(1, len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
