"""Across languages: how close each word of the phrase is to some word of an entity's names.

A sentence's vector blurs its words, and shared letters are rare between two languages.
"""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from kblink.engine.channels.base import Channel, Feature, texts_of
from kblink.engine.channels.encoder import encoder_of
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.index.vectors import SCALE, quantise
from kblink.kernels.ragged import offsets_of, select
from kblink.system.memory import CACHE_SIZE
from kblink.text.compounds import with_compounds_split
from kblink.text.folding import fold
from kblink.text.language import word_list
from kblink.text.spans import Span
from kblink.workspace.files import read_parquet
from kblink.workspace.step import Step

_WORD = r"\w+"
_WORDS, _VECTORS = "aligned_words.parquet", "aligned_words.safetensors"
_MOST_KB_WORDS, _MOST_WORDS = 30_000, 16


class Alignment(Channel):
    name = "alignment"
    needs = "encoder"
    nil = Feature(3.0, 3.0)
    features: ClassVar = {"words_aligned": Feature(6.0, 6.0, similarity=True)}

    @classmethod
    def runs_on(cls, index: TextIndex) -> bool:
        return index.vocabulary.languages.is_cross_lingual

    @classmethod
    def store(cls, step: Step, index: TextIndex) -> None:
        counts = _named_words(index).group_by("word").len().sort("len", "word", descending=True)
        words = counts.head(_MOST_KB_WORDS).select("word")
        vectors = encoder_of(index)(words["word"].to_list(), step.progress)
        centre = vectors.mean(axis=0)
        words.write_parquet(step.output / _WORDS)
        stored = {"vectors": quantise(vectors - centre).astype(np.int16), "centre": centre}
        save_file(stored, step.output / _VECTORS)

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        stored = load_file(index.outputs["mapper"] / _VECTORS)
        self._vectors, self._centre = stored["vectors"].astype(np.float32), stored["centre"]
        words = read_parquet(index.outputs["mapper"] / _WORDS).with_row_index("column")
        named = _named_words(index).join(words, "word").sort("entity", "column")
        self._columns = named["column"].to_numpy()
        self._offsets = offsets_of(np.bincount(named["entity"], minlength=len(index.entities)))
        self._encoded: dict[str, np.ndarray] = {}

    def prepare(self, phrases: Sequence[Span]) -> list[np.ndarray]:
        """The vectors of each phrase's words."""
        language = self.index.vocabulary.languages.texts
        light, words = word_list("light_words", (language,)), []
        for text in texts_of(phrases):
            found = dict.fromkeys(re.findall(_WORD, with_compounds_split(text, language).lower()))
            words.append([word for word in found if fold(word) not in light][:_MOST_WORDS] or [""])
        if len(self._encoded) > CACHE_SIZE:
            self._encoded.clear()
        if new := sorted({word for own in words for word in own} - self._encoded.keys()):
            vectors = quantise(encoder_of(self.index)(new) - self._centre).astype(np.int16)
            self._encoded.update(zip(new, vectors, strict=True))
        return [np.array([self._encoded[word] for word in own], np.float32) for own in words]

    def featurize(self, prepared: list[np.ndarray], pairs: Pairs) -> dict[str, np.ndarray]:
        aligned = np.zeros(len(pairs))
        has_words = np.flatnonzero(np.diff(self._offsets)[pairs.entity])
        for at in np.split(has_words, np.flatnonzero(np.diff(pairs.phrase[has_words])) + 1):
            if len(at):
                offsets, items = select(self._offsets, pairs.entity[at])
                cosines = prepared[pairs.phrase[at[0]]] @ self._vectors[self._columns[items]].T
                best = np.maximum.reduceat(cosines, offsets[:-1], axis=1).astype(float)
                aligned[at] = np.maximum(best, 0).mean(axis=0) / SCALE**2
        return {"words_aligned": aligned}


def _named_words(index: TextIndex) -> pl.DataFrame:
    """Each entity with each word of its visible names."""
    words = pl.col("text").str.to_lowercase().str.extract_all(_WORD)
    named = index.rows[index.groups["names"]].select("entity", word=words)
    return named.explode("word").drop_nulls().unique()
