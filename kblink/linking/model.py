"""From a scene to the probability of each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kblink.linking.arrays import log_softmax
from kblink.linking.batch import DISTANCE, Batch
from kblink.linking.features import Feature, features
from kblink.linking.knowledge import Knowledge, Scene
from kblink.linking.matcher import Matcher, Sizes
from kblink.linking.names import NIL
from kblink.linking.ranker import Ranker
from kblink.linking.training import Choices, score
from kblink.settings.linking import Linking

_WINDOW = 12
_ENTITY_WORDS = 32


def new_matcher(knowledge: Knowledge, settings: Linking) -> Matcher:
    sizes = Sizes(
        window=_WINDOW,
        concepts=int(knowledge.network.concept[NIL]) if knowledge.network else 0,
        entity_vector=0 if knowledge.entity_vectors is None else knowledge.entity_vectors.shape[1],
        encoder=knowledge.encoded.entities.shape[1] if knowledge.encoded else 0,
        attention=settings.attention,
    )
    return Matcher(knowledge.corpus.word_vectors, sizes)


def has_ranker(settings: Linking) -> bool:
    return settings.priors or settings.similarities or settings.coherence


def matcher_inputs(scene: Scene) -> Choices:
    batch, knowledge, concepts = scene.batch, scene.knowledge, scene.concepts
    corpus, (distinct, position) = knowledge.corpus, scene.candidates
    real = batch.entity != NIL
    entity_vectors = (distinct == NIL)[:, None].astype(np.float32)
    agreement = np.zeros((len(real), 4), dtype=np.float32)
    described = corpus.mean_vectors(corpus.tfidf[distinct])
    agreement[:, 0] = scene.dots(scene.views["word2vec"], described, position)
    if knowledge.entity_vectors is not None:
        entity_vectors = np.hstack([entity_vectors, 3 * knowledge.entity_vectors[distinct]])
        agreement[:, 1] = scene.dots(
            scene.views["word2vec"], knowledge.entity_vectors, batch.entity
        )
    if concepts:
        agreement[:, 2] = np.log(concepts.weight + 0.02) * real
        agreement[:, 3] = concepts.support / 10
    no_mention, no_entity = (np.zeros((n, 0), np.float32) for n in (len(batch), len(distinct)))
    vectors = scene.mention_vectors
    return Choices(
        batch.offsets,
        by_mention={
            "words": batch.words[:, DISTANCE <= _WINDOW],
            "shapes": batch.shapes[:, DISTANCE <= _WINDOW],
            "own_words": batch.own_words,
            "own_shape": batch.own_shape,
            "concept": concepts.chosen if concepts else np.zeros(len(batch), int),
            "mention_encoding": no_mention
            if vectors is None
            else (vectors - knowledge.centre).reshape(len(batch), knowledge.centre.size),
        },
        by_pair={"candidate": position, "agreement": agreement},
        by_entity={
            "entity_words": corpus.entity_words[distinct, :_ENTITY_WORDS],
            "entity_vector": entity_vectors,
            "entity_concept": knowledge.network.concept[distinct]
            if knowledge.network
            else np.zeros(len(distinct), int),
            "entity_encoding": no_entity
            if scene.candidate_vectors is None
            else scene.candidate_vectors,
        },
    )


def matcher_features(logits: np.ndarray, batch: Batch) -> list[Feature]:
    log_probability = log_softmax(logits, batch.offsets)
    return [
        Feature("matcher", np.maximum(log_probability, -10), 0.2, True),
        Feature("matcher probability", np.exp(log_probability), 0, True),
    ]


def ranker_inputs(columns: Sequence[Feature], batch: Batch) -> Choices:
    table = np.stack([column.values for column in columns], axis=1, dtype=np.float32)
    return Choices(batch.offsets, {}, {"features": table, "real": batch.entity != NIL}, {})


@dataclass(frozen=True)
class Model:
    """The trained networks."""

    settings: Linking
    matcher: Matcher
    ranker: Ranker | None

    def logits(self, scene: Scene) -> np.ndarray:
        logits = score(self.matcher, matcher_inputs(scene))
        if self.ranker is None:
            return logits
        columns = features(scene, self.settings) + matcher_features(logits, scene.batch)
        return score(self.ranker, ranker_inputs(columns, scene.batch))
