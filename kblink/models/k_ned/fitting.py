"""Training the matcher, and the ranker on top of it."""

from dataclasses import replace

import numpy as np
import torch

from kblink.kb.entities import NIL
from kblink.kernels.ragged import select
from kblink.models.k_ned.features import Column
from kblink.models.k_ned.inputs import NetworkInputs
from kblink.models.k_ned.matcher import Matcher, Sizes
from kblink.models.k_ned.model import (
    WINDOW,
    KNed,
    matcher_inputs,
    ranker_columns,
    ranker_inputs,
)
from kblink.models.k_ned.ranker import MentionRanker
from kblink.models.k_ned.resources import BatchFeatures, Resources
from kblink.models.k_ned.training import Hyperparameters, fit, score
from kblink.settings.linking import Linking
from kblink.workspace.step import Step

_FOLDS = 3
_MATCHER_MENTIONS = 240_000
"""A budget for each matcher: mentions, summed over its epochs."""
_CHUNK = 4096
_MATCHER_STEP, _RANKER_STEP = (64, 3e-3), (128, 6e-3)
"""The batch size and the learning rate."""

Curves = dict[str, list[float]]


def new_matcher(resources: Resources, settings: Linking) -> Matcher:
    sizes = Sizes(
        window=WINDOW,
        concepts=int(resources.network.concept[NIL]) if resources.network else 0,
        entity_vector=0 if resources.entity_vectors is None else resources.entity_vectors.shape[1],
        encoder=resources.encoded.entities.shape[1] if resources.encoded else 0,
        attention=settings.attention,
    )
    return Matcher(resources.corpus.word_vectors, sizes)


def example_features(resources: Resources, rows: np.ndarray) -> BatchFeatures:
    batch, encoded = resources.examples.take(rows), resources.encoded
    if encoded is None:
        return BatchFeatures(resources, batch)
    vectors = encoded.mentions[rows], encoded.entities[np.unique(batch.entity)]
    return BatchFeatures(resources, batch, *(each.astype(np.float32) for each in vectors))


def train_networks(step: Step, resources: Resources) -> tuple[KNed, np.ndarray, Curves]:
    """The networks, their logits for the dev pairs, and their losses."""
    settings, training_set = step.settings.linking, resources.training_set
    rows = np.append(training_set.train, training_set.dev)
    train, dev = np.split(np.arange(len(rows)), [len(training_set.train)])
    targets = training_set.targets(resources.examples)[select(resources.examples.offsets, rows)[1]]
    features = example_features(resources, rows)
    inputs = _with_targets(matcher_inputs(features), targets)

    epochs = min(settings.epochs, max(1, _MATCHER_MENTIONS // max(1, len(train))))
    matcher = _fresh_matcher(step, resources)
    curves = _fit(step, "matcher", matcher, [inputs.take(train), inputs.take(dev)], epochs)
    dev_logits = score(matcher, inputs.take(dev))
    if not (settings.priors or settings.similarities or settings.coherence):
        return KNed(settings, weights_of(matcher), None), dev_logits, curves

    if "matcher dev" in curves:
        epochs = 1 + int(np.argmin(curves["matcher dev"]))
    train_logits = _out_of_fold(step, resources, inputs.take(train), epochs)
    step.progress("working out features")
    columns = _features(step, resources, rows, np.append(train_logits, dev_logits))
    blank, is_weak = np.zeros(len(targets)), training_set.weak
    chosen = [c._replace(values=blank) if is_weak and c.needs_labels else c for c in columns]
    inputs = _with_targets(ranker_inputs(chosen, features.batch), targets)

    torch.manual_seed(step.settings.seed)
    ranker = MentionRanker([column.weight for column in columns]).to(step.device)
    ranker.standardise(inputs.take(train).by_pair["features"])
    curves |= _fit(step, "ranker", ranker, [inputs.take(train), inputs.take(dev)], settings.epochs)
    dev_logits = score(ranker, ranker_inputs(columns, features.batch).take(dev))
    return KNed(settings, weights_of(matcher), weights_of(ranker)), dev_logits, curves


def weights_of(network: Matcher | MentionRanker) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def _out_of_fold(step: Step, resources: Resources, train: NetworkInputs, epochs: int) -> np.ndarray:
    """Each training pair's logit, from a matcher that was trained without its text.

    The matcher's own logits for its training pairs are far better than those for new text, and
    the ranker would learn to trust nothing else.
    """
    logits = np.zeros(train.offsets[-1])
    if resources.training_set.weak:
        return logits  # The ranker is not shown them.
    fold = resources.examples.text_hash[resources.training_set.train] % _FOLDS
    for number in np.unique(fold):
        rest, held = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        matcher = _fresh_matcher(step, resources)
        _fit(step, f"fold {number + 1}", matcher, [train.take(rest), train.take(held[:0])], epochs)
        logits[select(train.offsets, held)[1]] = score(matcher, train.take(held))
    return logits


def _fresh_matcher(step: Step, resources: Resources) -> Matcher:
    torch.manual_seed(step.settings.seed)
    return new_matcher(resources, step.settings.linking).to(step.device)


def _features(
    step: Step, resources: Resources, rows: np.ndarray, logits: np.ndarray
) -> list[Column]:
    chunks = []
    for chunk in np.array_split(rows, 1 + len(rows) // _CHUNK):
        features = example_features(resources, chunk)
        own, logits = np.split(logits, [len(features.batch.entity)])
        chunks.append(ranker_columns(features, own, step.settings.linking))
    return [
        parts[0]._replace(values=np.concatenate([part.values for part in parts], dtype=np.float32))
        for parts in zip(*chunks, strict=True)
    ]


def _with_targets(inputs: NetworkInputs, targets: np.ndarray) -> NetworkInputs:
    return replace(inputs, by_pair={**inputs.by_pair, "target": targets})


def _fit(
    step: Step, name: str, model: Matcher | MentionRanker, sets: list[NetworkInputs], epochs: int
) -> Curves:
    """Train on the first set, and stop early by the second."""
    batch, rate = _MATCHER_STEP if isinstance(model, Matcher) else _RANKER_STEP
    checkpoint, seed = step.scratch / f"{name}.safetensors", step.settings.seed
    options = epochs, batch, rate, seed, checkpoint, lambda news: step.progress(f"{name}: {news}")
    losses = fit(model, sets[0], sets[1], Hyperparameters(*options))
    return {f"{name} {part}": values for part, values in losses.items() if values}
