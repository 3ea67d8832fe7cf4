"""K-NED as a whole: from a batch's features to the logit of each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kblink.kb.entities import NIL
from kblink.kernels.ragged import log_softmax
from kblink.models.k_ned.batch import DISTANCE, MentionBatch
from kblink.models.k_ned.features import Column, feature_columns, labelled_columns
from kblink.models.k_ned.inference import Weights, matcher_logits, ranker_logits
from kblink.models.k_ned.inputs import AGREEMENTS, NetworkInputs
from kblink.models.k_ned.resources import BatchFeatures
from kblink.settings.linking import Linking

WINDOW = 12
_ENTITY_WORDS = 32
_ENTITY_VECTOR_GAIN = 3


def matcher_inputs(features: BatchFeatures) -> NetworkInputs:
    """The matcher's inputs. A part that is switched off has no columns, or one concept for all."""
    batch, resources, (distinct, position) = features.batch, features.resources, features.candidates
    mention = {
        "words": batch.words[:, DISTANCE <= WINDOW],
        "shapes": batch.shapes[:, DISTANCE <= WINDOW],
        "own_words": batch.own_words,
        "own_shape": batch.own_shape,
        "concept": np.zeros(len(batch), int),
        "mention_encoding": np.zeros((len(batch), 0), np.float32),
    }
    entity = {
        "entity_words": resources.corpus.entity_words[distinct, :_ENTITY_WORDS],
        "entity_vector": (distinct == NIL)[:, None].astype(np.float32),
        "entity_concept": np.zeros(len(distinct), int),
        "entity_encoding": np.zeros((len(distinct), 0), np.float32),
    }
    agreement = np.zeros((len(position), AGREEMENTS), dtype=np.float32)
    agreement[:, 0] = features.word2vec_agreement
    if resources.entity_vectors is not None:
        vectors = _ENTITY_VECTOR_GAIN * resources.entity_vectors[distinct]
        entity["entity_vector"] = np.hstack([entity["entity_vector"], vectors])
        agreement[:, 1] = features.entity_vector_agreement
    if resources.network and features.concepts:
        mention["concept"] = features.concepts.chosen
        entity["entity_concept"] = resources.network.concept[distinct]
        agreement[:, 2:] = np.transpose(features.concept_agreement)
    if features.mention_vectors is not None and features.candidate_vectors is not None:
        centred = features.mention_vectors - resources.centre
        mention["mention_encoding"] = centred.reshape(len(batch), resources.centre.size)
        entity["entity_encoding"] = features.candidate_vectors
    pair = {"candidate": position, "agreement": agreement}
    return NetworkInputs(batch.offsets, mention, pair, entity)


def ranker_columns(features: BatchFeatures, logits: np.ndarray, settings: Linking) -> list[Column]:
    """The ranker's features, given the matcher's logits. New ones go last, past an older ranker."""
    log_probability = log_softmax(logits, features.batch.offsets)
    return [
        *feature_columns(features, settings),
        Column("matcher", np.maximum(log_probability, -10), 0.2, True),
        Column("matcher probability", np.exp(log_probability), 0, True),
        *labelled_columns(features, settings),
    ]


def ranker_inputs(columns: Sequence[Column], batch: MentionBatch) -> NetworkInputs:
    table = np.stack([column.values for column in columns], axis=1, dtype=np.float32)
    return NetworkInputs(batch.offsets, {}, {"features": table, "real": batch.entity != NIL}, {})


@dataclass(frozen=True)
class KNed:
    """The trained networks."""

    settings: Linking
    matcher: Weights
    ranker: Weights | None

    def logits(self, features: BatchFeatures) -> np.ndarray:
        words = features.resources.corpus.word_vectors
        logits = matcher_logits(self.matcher, words, matcher_inputs(features))
        if self.ranker is None:
            return logits
        columns = ranker_columns(features, logits, self.settings)
        known = columns[: len(self.ranker["first_weights"])]
        return ranker_logits(self.ranker, ranker_inputs(known, features.batch))
