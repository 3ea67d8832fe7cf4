"""Finds names by the beginnings of their words, for a search as one types."""

from bisect import bisect_left

import numpy as np
import polars as pl

from kblink.kernels.ragged import offsets_of
from kblink.text.folding import fold

_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[_\p{Han}\p{Hiragana}\p{Katakana}]]+"
_MOST_WORDS = 12
_RESCORED = 2000
"""Of the shortest names that match, so many are put in order."""


class PrefixIndex:
    def __init__(self, names: pl.DataFrame) -> None:
        """`names` has the columns `entity`, `text` and `kind`."""
        order = pl.col("text").str.len_chars(), pl.col("kind") != "preferred", "entity", "text"
        self._names = names.sort(*order).select("entity", "text").rechunk()
        words = _words(self._names["text"])
        self._keys = words.list.join(" ")
        postings = (
            pl.DataFrame({"word": words})
            .with_row_index()
            .explode("word", empty_as_null=False)
            .group_by("word")
            .agg("index")
            .sort("word")
        )
        self._words: list[str] = postings["word"].to_list()
        self._offsets = offsets_of(postings["index"].list.len().to_numpy())
        self._rows = postings["index"].explode(empty_as_null=False).to_numpy()

    def find(self, typed: str, limit: int, allowed: np.ndarray | None = None) -> dict[int, str]:
        """The entities with a name in which each typed word starts a word, each with that name.

        An equal name comes first, then those that start as typed, then the shorter.
        """
        words = _words(pl.Series([typed]))[0].to_list()
        if not words:
            return {}
        matches = np.logical_and.reduce([self._starting(word) for word in words[:_MOST_WORDS]])
        rows = np.flatnonzero(matches)
        if allowed is not None:
            rows = rows[allowed[self._names["entity"].to_numpy()[rows]]]
        rows, key = rows[: max(_RESCORED, 10 * limit)], " ".join(words)
        keys = self._keys.gather(rows)
        closeness = (keys == key).to_numpy().astype(int) + keys.str.starts_with(key).to_numpy()
        ranked = self._names[rows[np.argsort(-closeness, kind="stable")]]
        return dict(ranked.unique("entity", keep="first", maintain_order=True).head(limit).rows())

    def _starting(self, prefix: str) -> np.ndarray:
        """Whether each name has a word that starts so."""
        first, last = (bisect_left(self._words, bound) for bound in (prefix, prefix + "\U0010ffff"))
        found = np.zeros(len(self._names), dtype=bool)
        found[self._rows[self._offsets[first] : self._offsets[last]]] = True
        return found


def _words(texts: pl.Series) -> pl.Series:
    """Each text's words, folded. Only the few texts that are not ASCII go through Python."""
    foreign = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    folded = texts.str.to_lowercase()
    if len(foreign):
        folded = folded.scatter(foreign, list(map(fold, texts.gather(foreign))))
    return folded.str.replace_all("'", "", literal=True).str.extract_all(_WORD)
