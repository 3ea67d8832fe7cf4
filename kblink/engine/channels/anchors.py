"""A phrase's place in the entity space: the IDF-weighted mean of its textual features' vectors."""

from collections.abc import Sequence
from itertools import chain
from typing import ClassVar

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Inclusion, texts_of
from kblink.index.hashing import hashed
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.index.vectors import paired_cosines, quantise, unit
from kblink.kernels.ragged import offsets_of, owners, pieces
from kblink.models.graph.features import features_of
from kblink.models.graph.vectors import Space
from kblink.text.spans import Span
from kblink.workspace.step import Step

_TOGETHER = 100_000


class Anchors(Channel):
    """Scores candidates by their cosine with the phrase's mean anchor vector.

    It retrieves nothing: on dev phrases a search by it cost a fifth of the time, for no gain.
    """

    name = "anchors"
    inclusion = Inclusion.OPTIONAL
    needs = "entity_vectors"
    features: ClassVar = {"anchors": Feature(0.0, 0.0, similarity=True)}

    @classmethod
    def store(cls, step: Step, index: TextIndex) -> None:
        space = Space.load(step.inputs["entity_vectors"])
        table = pl.scan_parquet(step.inputs["text_features"] / "text_features.parquet", glob=False)
        frequency = dict(table.group_by("feature").len().collect().iter_rows())
        idf = np.log((len(space.entity_ids) + 1) / np.array([frequency[f] for f in space.features]))
        codes = np.array(list(map(hashed, space.features)), dtype=np.int64)
        order = np.argsort(codes)
        anchors = np.rint(unit(space.anchor_vectors) * idf[:, None] * 1000).astype(np.int16)
        targets = [quantise(p).astype(np.int16) for p in pieces(space.entity_vectors, _TOGETHER)]
        arrays = {"codes": codes[order], "anchors": anchors[order], "targets": np.vstack(targets)}
        save_file(arrays, step.output / "anchors.safetensors")

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._stored = load_file(index.outputs["mapper"] / "anchors.safetensors")
        self._targets = self._stored.pop("targets")

    def prepare(self, phrases: Sequence[Span]) -> np.ndarray:
        features = [features_of(text) for text in texts_of(phrases)]
        codes = np.array(list(map(hashed, chain.from_iterable(features))), dtype=np.int64)
        first, after = (self._stored["codes"].searchsorted(codes, s) for s in ("left", "right"))
        found, known = first[first < after], first < after
        phrase = owners(offsets_of(list(map(len, features))))[known]
        cells = np.ones(len(found)), (phrase, np.arange(len(found)))
        summing = sparse.csr_array(cells, shape=(len(phrases), len(found)))
        return quantise(summing @ self._stored["anchors"][found])

    def featurize(self, prepared: np.ndarray, pairs: Pairs) -> dict[str, np.ndarray]:
        return {self.name: paired_cosines(prepared, pairs.phrase, self._targets, pairs.entity)}
