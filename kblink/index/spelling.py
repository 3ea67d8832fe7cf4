"""Correcting a typing error, or completing a clipped word, to a word of the names and labels."""

from functools import lru_cache

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from kblink.index.texts import TextIndex
from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import singular
from kblink.text.normal_forms import same_words
from kblink.workspace.files import read_parquet

_FILE = "spellings.parquet"
_SHORTEST, _LONGEST = 6, 30
"""A shorter word is one edit away from too many others."""
_FAR_MORE = 4


def write_spellings(index: TextIndex) -> None:
    """Store the words of the names and labels, the most used first."""
    spelt = pl.Series(list(map(same_words, index.short_words)))
    words = index.rows.select("trained", word=spelt.str.split(" ")).explode("word")
    words = words.group_by("word").agg(pl.len(), trained=pl.col("trained").max() > 0)
    words = words.filter(pl.col("word") != "").sort("len", "word", descending=[True, False])
    words.write_parquet(index.outputs["index"] / _FILE)


class Speller:
    def __init__(self, index: TextIndex) -> None:
        words = read_parquet(index.outputs["index"] / _FILE)
        self._words = words.filter("trained") if index.hide_held_out else words
        known = self._words["word"].to_list()
        self._known = dict(zip(known, self._words["len"].to_list(), strict=True))
        self._near: dict[tuple[str, int], list[str]] = {}
        for word in known:
            for length in range(len(word) - 1, len(word) + 2):
                self._near.setdefault((word[0], length), []).append(word)
        self.correct = lru_cache(maxsize=CACHE_SIZE)(self._nearest_word)
        self.completed = lru_cache(maxsize=CACHE_SIZE)(self._completed)

    def uses(self, word: str) -> int:
        """How many names and labels have a word."""
        return self._known.get(singular(word), 0)

    def _completed(self, start: str) -> str | None:
        """The most used word that starts so, if it is used far more than the start itself."""
        word = pl.col("word")
        longer = self._words.filter(
            word.str.starts_with(start), word.str.len_chars() > len(start) + 1
        )
        is_clear = len(longer) and longer["len"][0] >= _FAR_MORE * self.uses(start)
        return longer["word"][0] if is_clear else None

    def _nearest_word(self, word: str) -> str:
        """For an unknown word, a known one that starts alike and is one edit away, if any."""
        if singular(word) in self._known or not _SHORTEST <= len(word) <= _LONGEST:
            return word
        choices = self._near.get((word[0], len(singular(word))), []) if word.isalpha() else []
        near = process.extractOne(singular(word), choices, scorer=OSA.distance, score_cutoff=1)
        return near[0] if near else word
