"""The tables and vectors that K-NED draws on, and what they say of a batch of mentions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kblink.index.vectors import unit
from kblink.kb.entities import NIL
from kblink.kernels.sparse_rows import unit_rows
from kblink.models.k_ned.arrays import bags
from kblink.models.k_ned.batch import COLLOCATION_IDS, DISTANCE, MentionBatch
from kblink.models.k_ned.corpus import Corpus
from kblink.models.k_ned.encoding import MEANING, PASSAGE, USAGE, Encoded
from kblink.models.k_ned.exemplars import Exemplars, similarities
from kblink.models.k_ned.network import (
    ConceptNetwork,
    Concepts,
    Cooccurrences,
    conceptualise,
    cooccurrences,
)
from kblink.models.k_ned.training_set import TrainingSet

NEARNESS = 1 / np.sqrt(1 + DISTANCE / 4)
_DOCUMENT_WEIGHT = 0.3


@dataclass(frozen=True)
class Resources:
    """All that is built before the networks train. A part that is switched off is None."""

    corpus: Corpus
    examples: MentionBatch
    training_set: TrainingSet
    network: ConceptNetwork | None
    entity_vectors: np.ndarray | None
    encoded: Encoded | None

    @cached_property
    def _exemplars(self) -> MentionBatch:
        return self.examples.take(self.training_set.exemplars)

    @cached_property
    def exemplars(self) -> Exemplars:
        answers = self.training_set.answer[self.training_set.exemplars]
        return Exemplars(self._exemplars, answers, self.corpus.links)

    @cached_property
    def cooccurrences(self) -> Cooccurrences:
        assert self.network
        return cooccurrences(self.network.concept, self.corpus, self.examples)

    @cached_property
    def exemplar_vectors(self) -> dict[str, np.ndarray | csr_array]:
        vectors = self.encoded.mentions[self.training_set.exemplars] if self.encoded else None
        return self.context_vectors(self._exemplars, vectors)

    @cached_property
    def collocation_idf(self) -> np.ndarray:
        """Inverse document frequencies, by collocation."""
        counts = np.bincount(self._exemplars.collocations.ravel(), minlength=COLLOCATION_IDS)
        return np.log((len(self._exemplars) + 2) / (counts + 1)).astype(np.float32)

    @cached_property
    def centre(self) -> np.ndarray:
        """The mean of the examples' vectors, which is subtracted as it tells none apart."""
        assert self.encoded
        rows = np.union1d(self.training_set.train, self.training_set.exemplars)[::10]
        return self.encoded.mentions[rows].sum(axis=0, dtype=np.float32) / (len(rows) + 10)

    @cached_property
    def stored_entities(self) -> np.ndarray:
        assert self.encoded
        return self.encoded.entities.astype(np.float32)

    def context_vectors(
        self, batch: MentionBatch, vectors: np.ndarray | None
    ) -> dict[str, np.ndarray | csr_array]:
        """Unit vectors under which mentions are compared with each other."""
        topic, ids = topic_words(batch, self.corpus), batch.collocations
        collocations = unit_rows(bags(ids, self.collocation_idf[ids], COLLOCATION_IDS))
        found = {"topic": topic, "collocations": collocations}
        found["word2vec"] = self.corpus.mean_vectors(topic)
        if vectors is not None:
            for name, part in (("passage", PASSAGE), ("meaning", MEANING), ("usage", USAGE)):
                found[name] = unit(vectors[:, part] - self.centre[part])
        return found


def topic_words(batch: MentionBatch, corpus: Corpus) -> csr_array:
    """TF-IDF of the words around each mention, the nearest weighing most."""
    ids = np.hstack([batch.words, batch.document_words])
    nearness = np.append(NEARNESS, [_DOCUMENT_WEIGHT] * batch.document_words.shape[1])
    foreign = batch.is_foreign(ids)
    return unit_rows(bags(ids, corpus.idf[ids] * nearness * foreign, len(corpus.idf)))


@dataclass(frozen=True)
class BatchFeatures:
    """A batch of mentions, with the values that the networks and the evidence share."""

    resources: Resources
    batch: MentionBatch
    mention_vectors: np.ndarray | None = None
    """From the pretrained encoder, by mention."""
    candidate_vectors: np.ndarray | None = None
    """From the pretrained encoder, for each of `candidates`."""

    @cached_property
    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """The batch's distinct entities, and the position of each pair's among them."""
        return np.unique(self.batch.entity, return_inverse=True)

    @cached_property
    def concepts(self) -> Concepts | None:
        resources = self.resources
        if resources.network is None:
            return None
        seen = resources.cooccurrences if self.batch.example.any() else None
        return conceptualise(resources.network, resources.corpus, self.batch, seen)

    @cached_property
    def context_vectors(self) -> dict[str, np.ndarray | csr_array]:
        return self.resources.context_vectors(self.batch, self.mention_vectors)

    @cached_property
    def word2vec_agreement(self) -> np.ndarray:
        """By pair: the cosine of the mean word vectors of the context and of the entity's text."""
        corpus, (distinct, position) = self.resources.corpus, self.candidates
        described = corpus.mean_vectors(corpus.tfidf[distinct])
        return self.dots(self.context_vectors["word2vec"], described, position)

    @cached_property
    def entity_vector_agreement(self) -> np.ndarray:
        """By pair: the cosine of the context's mean word vector and the entity's own vector."""
        vectors = self.resources.entity_vectors
        assert vectors is not None
        return self.dots(self.context_vectors["word2vec"], vectors, self.batch.entity)

    @cached_property
    def concept_agreement(self) -> tuple[np.ndarray, np.ndarray]:
        """By pair: the weight and the support of the entity's concept, on the scale of a logit."""
        assert self.concepts
        weight = np.log(self.concepts.weight + 0.02) * (self.batch.entity != NIL)
        return weight, self.concepts.support / 10

    def dots(
        self, by_mention: np.ndarray | csr_array, table: np.ndarray | csr_array, rows: np.ndarray
    ) -> np.ndarray:
        """For each pair, the dot product of its mention's vector and one row of a table."""
        lists = np.arange(len(rows) + 1), rows % table.shape[0]
        return similarities(by_mention, self.batch.row, table, lists)
