"""TF-IDF of character trigrams, which forgives typing errors and word endings."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from kblink.mapping.channels.base import Channel, Feature, Proposal, first_distinct
from kblink.mapping.index import View
from kblink.mapping.pairs import Pairs, Phrase, texts_of
from kblink.mapping.tfidf import Terms, Tfidf, paired_products, top_products
from kblink.space.texts import DESCRIPTIONS
from kblink.text.normal_forms import plain_words, same_words
from kblink.workspace.step import Step

_SPELT_ALIKE = 0.7


def trigrams(texts: Sequence[str]) -> Terms:
    padded = [f" {same_words(plain_words(text))} " for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le"), dtype=np.uint32).astype(np.int64)
    text = np.repeat(np.arange(len(texts)), [len(each) for each in padded])
    codes = points[:-2] << 42 | points[1:-1] << 21 | points[2:]
    inside = text[:-2] == text[2:]
    return Terms(len(texts), text[:-2][inside], codes[inside])


class Characters(Channel):
    name = "characters"
    nil = (1.5, 0.3)
    features: ClassVar = {
        "characters_names": Feature(0.0, 0.0, similarity=True),
        "characters_preferred": Feature(2.4, 0.0, similarity=True),
        "characters_labels": Feature(0.0, 0.0, similarity=True, about_use=True),
        "characters_any": Feature(2.5, 0.0, similarity=True),
    }

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        short = pl.when(~pl.col("kind").is_in(DESCRIPTIONS)).then("text").otherwise(pl.lit(""))
        terms = trigrams(rows.select(short).to_series().to_list())
        Tfidf.fit(terms, rows["entity"].to_numpy()).save(step.output / "characters.safetensors")

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._tfidf = Tfidf.load(view.outputs["mapper"] / "characters.safetensors")
        self._vectors = self._tfidf.weighted(self._tfidf.counts)
        self._searched = [
            (view.entity[rows], self._vectors[rows].T.tocsr())
            for rows in (view.groups["names"], view.groups["labels"])
        ]

    def read(self, phrases: Sequence[Phrase]) -> sparse.csr_array:
        return self._tfidf.weighted(self._tfidf.count(trigrams(texts_of(phrases))))

    def propose(self, read: sparse.csr_array, k: int) -> Iterator[Proposal]:
        for entity, transposed in self._searched:
            phrase, found = top_products(read, transposed, 4 * k)
            yield first_distinct(phrase, entity[found], k)

    def describe(self, read: sparse.csr_array, pairs: Pairs) -> dict[str, np.ndarray]:
        best = {}
        for group in ("names", "preferred", "labels"):
            phrase, rows = pairs.texts(group)
            best[group] = pairs.best(group, paired_products(read, phrase, self._vectors, rows))
        best["any"] = np.maximum(best["names"], best["labels"])
        return {f"characters_{group}": values for group, values in best.items()}

    def explain(self, read: sparse.csr_array, pairs: Pairs) -> Iterator[tuple[int, str]]:
        phrase, rows = pairs.texts("phrases")
        cosines = paired_products(read, phrase, self._vectors, rows)
        closest = pairs.best_row("phrases", cosines)
        for at in np.flatnonzero(pairs.best("phrases", cosines) >= _SPELT_ALIKE):
            yield int(at), f"spelt like {self.view.quote(closest[at])}"
