"""The forward passes of `Matcher` and `MentionRanker` in NumPy, so that `link` needs no torch.

They run in double precision, so that a batch changes no score.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, softmax

from kblink.models.k_ned.inputs import ENCODING_GAIN, NEIGHBOURS, NetworkInputs

Weights = Mapping[str, np.ndarray]
"""A network's `state_dict`."""


def matcher_logits(weights: Weights, word_vectors: np.ndarray, inputs: NetworkInputs) -> np.ndarray:
    parts = [_matcher(weights, word_vectors, chunk.arrays()) for chunk in inputs.chunks()]
    return np.concatenate([np.zeros(0), *parts])


def ranker_logits(weights: Weights, inputs: NetworkInputs) -> np.ndarray:
    given = inputs.arrays()
    features, is_real = given["features"].astype(np.float64), given["real"][:, None]

    def best_candidate(values: np.ndarray) -> np.ndarray:
        best = np.maximum.reduceat(np.where(is_real, values, -np.inf), inputs.offsets[:-1])
        return np.where(np.isinf(best), 0, best)[given["row"]]

    standard = ((features - weights["centre"]) * weights["scale"]).clip(-6, 6)
    hidden = _silu(_linear(weights, "alone.0", standard, standard - best_candidate(standard)))
    hidden = _silu(_linear(weights, "together.0", hidden, best_candidate(hidden)))
    linear = features @ weights["first_weights"] + standard @ weights["change"]
    return linear + _linear(weights, "together.2", hidden)[:, 0]


def _matcher(weights: Weights, word_vectors: np.ndarray, given: Weights) -> np.ndarray:
    def looked_up(name: str) -> np.ndarray:
        distinct, position = np.unique(given[name], return_inverse=True)
        hidden = np.tanh(_linear(weights, "hidden", word_vectors[distinct]))
        return hidden[position.reshape(given[name].shape)]

    def pooled(layer: str, hidden: np.ndarray, present: np.ndarray) -> np.ndarray:
        attention = softmax(np.where(present, hidden @ weights[f"{layer}.query"], -1e4), axis=1)
        return ((attention * present)[:, None] @ hidden)[:, 0]

    shapes, concepts = weights["shapes.weight"], weights["concepts.weight"]
    context = looked_up("words") + shapes[given["shapes"]] + weights["positions"]
    middle, present = context.shape[1] // 2, given["own_words"][:, :, None] > 0
    own = (looked_up("own_words") * present).sum(axis=1) / present.sum(axis=1).clip(1)
    mention_text = _linear(
        weights,
        "mention_text",
        pooled("context_pooling", context, given["words"] > 0),
        context[:, middle - NEIGHBOURS : middle + NEIGHBOURS].reshape(len(context), -1),
        own + shapes[given["own_shape"]],
        given["mention_encoding"].astype(np.float64) * ENCODING_GAIN,
    )[given["row"]]
    entity_text = _linear(
        weights,
        "entity_text",
        pooled("entity_pooling", looked_up("entity_words"), given["entity_words"] > 0),
        given["entity_encoding"].astype(np.float64) * ENCODING_GAIN,
    )[given["candidate"]]
    mention_knowledge = concepts[given["concept"]][given["row"]]
    entity_knowledge = _linear(weights, "entity_knowledge", given["entity_vector"])
    entity_knowledge = (entity_knowledge + concepts[given["entity_concept"]])[given["candidate"]]
    joint = [
        mention_text, entity_text, mention_knowledge, entity_knowledge,
        mention_text * entity_text, mention_text * entity_knowledge,
        mention_knowledge * entity_knowledge, given["agreement"],
    ]  # fmt: skip
    hidden = _linear(weights, "network.0", *joint).clip(0)
    direct = (mention_text * (entity_text + entity_knowledge)).sum(axis=1) / context.shape[2] ** 0.5
    shortcut = given["agreement"] @ weights["shortcut"]
    return _linear(weights, "network.2", hidden)[:, 0] + shortcut + direct


def _linear(weights: Weights, layer: str, *inputs: np.ndarray) -> np.ndarray:
    return np.hstack(inputs) @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]


def _silu(values: np.ndarray) -> np.ndarray:
    return values * expit(values)
