"""The adapted sentence encoder, which matches meanings rather than spellings."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from safetensors.numpy import load_file

from kblink.mapping.channels.base import Channel, Feature, Proposal, first_distinct, flat
from kblink.mapping.channels.priors import log_prior
from kblink.mapping.hubness import discounted, paying
from kblink.mapping.index import View
from kblink.mapping.pairs import Pairs, Phrase, texts_of
from kblink.search import nearest, paired_cosines, quantise
from kblink.text.encoder import encode, load_encoder

_REMEMBERED_TEXTS = 20_000
_COSINE_PER_PRIOR = 0.025
"""About the ratio of their default weights."""


class _Stored:
    """The model and the index's vectors, shared by all views of a release."""

    def __init__(self, folder: Path) -> None:
        self.vectors = load_file(folder / "vectors.safetensors")["vectors"].astype(np.float32)
        self._model = load_encoder(str(folder / "model"))
        self._remembered: dict[str, np.ndarray] = {}

    def encode(self, texts: list[str]) -> np.ndarray:
        if len(self._remembered) > _REMEMBERED_TEXTS:
            self._remembered = {}
        known = self._remembered
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, quantise(encode(self._model, new)), strict=True))
        return np.stack([known[text] for text in texts])


_stored = lru_cache(maxsize=1)(_Stored)


class Encoder(Channel):
    name = "encoder"
    needs = "encoder"
    nil = Feature(6.1, 22.0)
    features: ClassVar = {
        "encoder_names": Feature(0.7, 6.4, similarity=True),
        "encoder_preferred": Feature(2.1, 5.1, similarity=True),
        "encoder_labels": Feature(0.0, 0.0, similarity=True, about_use=True),
        "encoder_any": Feature(2.3, 4.7, similarity=True),
        "encoder_definitions": Feature(0.0, 0.0, similarity=True),
        "encoder_mean": Feature(6.3, 16.4, similarity=True),
    }

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._stored = _stored(view.outputs["encoder"])
        vectors = self._stored.vectors
        # What an entity is called and how it is defined count alike, however many names it has.
        self._means = quantise(
            quantise(view.membership("phrases") @ vectors)
            + quantise(view.membership("definitions") @ vectors)
        )
        self._searched = [
            (view.entity[rows], vectors[rows])
            for rows in (view.groups["names"], view.groups["labels"])
        ]
        # A popular entity can win from well down the list by cosine, so it is searched for too.
        bonus = np.clip(_COSINE_PER_PRIOR * log_prior(view.entities), -0.5, 0.5)
        self._likely = discounted(self._means, -bonus)[view.allowed]

    def read(self, phrases: Sequence[Phrase]) -> np.ndarray:
        return self._stored.encode(texts_of(phrases))

    def propose(self, read: np.ndarray, k: int) -> Iterator[Proposal]:
        for entity, vectors in self._searched:
            phrase, found = flat(nearest(read, vectors, 4 * k)[0])
            yield first_distinct(phrase, entity[found], 2 * k)
        phrase, found = flat(nearest(paying(read), self._likely, 2 * k)[0])
        yield phrase, self.view.allowed[found]

    def describe(self, read: np.ndarray, pairs: Pairs) -> dict[str, np.ndarray]:
        best: dict[str, np.ndarray] = {}
        for group in ("names", "preferred", "labels", "definitions"):
            phrase, rows = pairs.texts(group)
            cosines = paired_cosines(read, phrase, self._stored.vectors, rows)
            # An entity with no definition is no worse for it.
            otherwise = 0.85 * best["names"] if group == "definitions" else 0.0
            best[group] = pairs.best(group, cosines, otherwise)
        best["any"] = np.maximum(best["names"], best["labels"])
        best["mean"] = paired_cosines(read, pairs.phrase, self._means, pairs.entity)
        return {f"encoder_{group}": values for group, values in best.items()}

    def explain(self, read: np.ndarray, pairs: Pairs) -> Iterator[tuple[int, str]]:
        phrase, rows = pairs.texts("all")
        cosines = paired_cosines(read, phrase, self._stored.vectors, rows)
        for at, row in enumerate(pairs.best_row("all", cosines)):
            yield at, f"close in meaning to {self.view.quote(row)}"
