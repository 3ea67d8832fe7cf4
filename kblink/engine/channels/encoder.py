"""The adapted sentence encoder, which matches meanings rather than spellings."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from safetensors.numpy import load_file

from kblink.engine.channels.base import Channel, Feature, Retrieved, first_distinct, flat, texts_of
from kblink.engine.channels.priors import log_prior
from kblink.index.hubness import with_bias, with_penalty
from kblink.index.neighbours import Neighbours, store_product
from kblink.index.pairs import Pairs
from kblink.index.texts import Group, TextIndex
from kblink.index.vectors import paired_cosines, quantise
from kblink.kb.entities import Entities
from kblink.kernels.ragged import spans
from kblink.models.encoder.stored import encode_with_parts, open_encoder
from kblink.text.spans import Span
from kblink.training.devices import available_threads
from kblink.workspace.step import Step

_COSINE_PER_PRIOR = 0.025
"""About the ratio of their default weights."""
_FAR = -0.1
"""A relative that is further than this behind an entity says no more."""


def encoder_of(index: TextIndex) -> Callable[..., np.ndarray]:
    return _encoder(index.outputs["encoder"], index.entities)


@lru_cache(maxsize=1)
def _encoder(folder: Path, entities: Entities) -> Callable[..., np.ndarray]:
    """The encoder of the engine that has these `entities`. Two engines must not share one."""
    return open_encoder(folder, available_threads())


@lru_cache(maxsize=1)
def _vectors(folder: Path) -> np.ndarray:
    """The vector of each row of the index, loaded once for all branches."""
    return load_file(folder / "vectors.safetensors")["vectors"]


def _entity_means(index: TextIndex) -> np.ndarray:
    """Each entity's mean vector, in which its names together weigh as much as its definitions."""
    vectors = _vectors(index.outputs["encoder"])
    called, defined = (quantise(index.membership(g) @ vectors) for g in ("phrases", "definitions"))
    return quantise(called + defined)


def _with_prior(means: np.ndarray, entities: Entities) -> np.ndarray:
    """The vectors with a bonus for popularity, by which an entity can win from far down."""
    return with_penalty(means, -np.clip(_COSINE_PER_PRIOR * log_prior(entities), -0.5, 0.5))


class Encoder(Channel):
    name = "encoder"
    needs = "encoder"
    nil = Feature(6.1, 22.0, across=11.0)
    features: ClassVar = {
        "encoder_names": Feature(0.7, 6.4, similarity=True, across=6.8),
        "encoder_preferred": Feature(2.1, 5.1, similarity=True, across=3.8),
        "encoder_labels": Feature(0.0, 0.0, similarity=True, needs_labels=True),
        "encoder_any": Feature(2.3, 4.7, similarity=True, across=5.9),
        "encoder_definitions": Feature(0.0, 0.0, similarity=True),
        "encoder_mean": Feature(6.3, 16.4, similarity=True),
        "encoder_parents": Feature(0.5, 4.0),
        "encoder_children": Feature(3.3, -0.1),
    }

    @classmethod
    def store(cls, step: Step, index: TextIndex) -> None:
        store_product(step.output)

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._encode = encoder_of(index)
        self._vectors, self._means = _vectors(index.outputs["encoder"]), _entity_means(index)
        search = partial(Neighbours, folder=index.outputs["mapper"], threads=available_threads())
        self._texts = [search(self._vectors, index.groups[group]) for group in ("names", "labels")]
        self._entities = search(_with_prior(self._means, index.entities), index.allowed)
        is_parent = index.is_a.sum(axis=0) > 0
        self._children = quantise(index.is_a.T.tocsr()[is_parent] @ self._means).astype(np.int16)
        self._as_parent = np.where(is_parent, np.cumsum(is_parent) - 1, -1)

    def prepare(self, phrases: Sequence[Span]) -> np.ndarray:
        language = self.index.vocabulary.languages.texts
        return quantise(encode_with_parts(self._encode, texts_of(phrases), language))

    def retrieve(self, prepared: np.ndarray, k: int) -> Iterator[Retrieved]:
        for search in self._texts:
            phrase, rows = flat(search(prepared, 4 * k))
            yield first_distinct(phrase, self.index.entity[rows], 2 * k)
        yield flat(self._entities(with_bias(prepared), 2 * k))

    def featurize(self, prepared: np.ndarray, pairs: Pairs) -> dict[str, np.ndarray]:
        def cosines(group: Group) -> np.ndarray:
            phrase, rows = pairs.texts(group)
            return paired_cosines(prepared, phrase, self._vectors, rows)

        names, is_preferred = cosines("names"), self.index.within["preferred"]
        best = {
            "names": pairs.best("names", names),
            "preferred": pairs.best("preferred", names[is_preferred[pairs.texts("names")[1]]]),
            "labels": pairs.best("labels", cosines("labels")),
        }
        # An entity with no definition is no worse for it.
        undefined = 0.85 * best["names"]
        best["definitions"] = pairs.best("definitions", cosines("definitions"), undefined)
        best["any"] = np.maximum(best["names"], best["labels"])
        best["mean"] = paired_cosines(prepared, pairs.phrase, self._means, pairs.entity)
        best |= self._relatives(prepared, pairs, best["mean"])
        return {f"encoder_{group}": values for group, values in best.items()}

    def _relatives(
        self, prepared: np.ndarray, pairs: Pairs, own: np.ndarray
    ) -> dict[str, np.ndarray]:
        """How much closer than the entity its closest parent is, and the mean of its children."""
        is_a = self.index.is_a
        sizes = np.diff(is_a.indptr)[pairs.entity]
        pair = np.repeat(np.arange(len(pairs)), sizes)
        parent = is_a.indices[spans(is_a.indptr[pairs.entity], sizes)]
        parents, children = np.where(sizes > 0, -1.0, own), own.copy()
        np.maximum.at(
            parents, pair, paired_cosines(prepared, pairs.phrase[pair], self._means, parent)
        )
        at = np.flatnonzero((row := self._as_parent[pairs.entity]) >= 0)
        children[at] = paired_cosines(prepared, pairs.phrase[at], self._children, row[at])
        return {
            "parents": np.maximum(parents - own, _FAR),
            "children": np.maximum(children - own, _FAR),
        }

    def explain(self, prepared: np.ndarray, pairs: Pairs) -> Iterator[tuple[int, str]]:
        for at, row in enumerate(self.closest("all", prepared, pairs)):
            yield at, f"close in meaning to {self.index.quote(row)}"

    def closest(self, group: Group, prepared: np.ndarray, pairs: Pairs) -> np.ndarray:
        """For each pair, the row of its entity's closest text in the group."""
        phrase, rows = pairs.texts(group)
        return pairs.best_row(group, paired_cosines(prepared, phrase, self._vectors, rows))
