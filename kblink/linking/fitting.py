"""The last step: train the matcher and the ranker, then fit the decision on dev."""

from dataclasses import replace

import numpy as np
import torch

from kblink.linking.arrays import select
from kblink.linking.features import Feature, features
from kblink.linking.knowledge import Knowledge, Scene
from kblink.linking.matcher import Matcher
from kblink.linking.model import (
    has_ranker,
    matcher_features,
    matcher_inputs,
    new_matcher,
    ranker_inputs,
)
from kblink.linking.ranker import Ranker
from kblink.linking.training import Choices, Schedule, fit, score
from kblink.workspace.step import Step

_FOLDS = 3
_MATCHER_MENTIONS = 240_000
"""A budget for each matcher: mentions, summed over its epochs."""
_CHUNK = 4096
_MATCHER_BATCH, _MATCHER_RATE = 64, 3e-3
_RANKER_BATCH, _RANKER_RATE = 128, 6e-3

Curves = dict[str, list[float]]


def example_scene(knowledge: Knowledge, rows: np.ndarray) -> Scene:
    batch, encoded = knowledge.examples.take(rows), knowledge.encoded
    if encoded is None:
        return Scene(knowledge, batch, None, None)
    candidates = encoded.entities[np.unique(batch.entity)]
    return Scene(
        knowledge, batch, encoded.mentions[rows].astype(np.float32), candidates.astype(np.float32)
    )


def train_networks(
    step: Step, knowledge: Knowledge
) -> tuple[Matcher, Ranker | None, np.ndarray, Curves]:
    """The networks, their logits for the dev pairs, and their losses."""
    settings, lessons = step.settings.linking, knowledge.lessons
    rows = np.append(lessons.train, lessons.dev)
    train, dev = np.split(np.arange(len(rows)), [len(lessons.train)])
    targets = lessons.targets(knowledge.examples)[select(knowledge.examples.offsets, rows)[1]]
    scene = example_scene(knowledge, rows)
    inputs = _aimed(matcher_inputs(scene), targets)
    matcher, curves = _train_matcher(
        step, knowledge, inputs.take(train), inputs.take(dev), "matcher"
    )
    dev_logits = score(matcher, inputs.take(dev))
    if not has_ranker(settings):
        return matcher, None, dev_logits, curves

    # The ranker must see the matcher as it does on new text, so each training mention is scored
    # by a matcher that was trained without it.
    logits = np.zeros(len(targets))
    logits[len(logits) - len(dev_logits) :] = dev_logits
    fold = scene.batch.text_hash[train] % _FOLDS
    epochs = 1 + int(np.argmin(curves["matcher dev"])) if len(dev) else None
    for number in () if lessons.weak else np.unique(fold):
        rest, held = inputs.take(train[fold != number]), train[fold == number]
        stand_in, _ = _train_matcher(
            step, knowledge, rest, inputs.take(dev[:0]), f"fold {number + 1}", epochs
        )
        logits[select(inputs.offsets, held)[1]] = score(stand_in, inputs.take(held))

    step.progress("working out features")
    columns = _features(step, knowledge, rows) + matcher_features(logits, scene.batch)
    if lessons.weak:
        taught = [
            c._replace(values=np.zeros(len(targets))) if c.needs_labels else c for c in columns
        ]
    else:
        taught = columns
    inputs = _aimed(ranker_inputs(taught, scene.batch), targets)
    torch.manual_seed(step.settings.seed)
    ranker = Ranker([column.weight for column in columns]).to(step.device)
    ranker.standardise(inputs.take(train).by_pair["features"])
    schedule = _schedule(step, "ranker", settings.epochs, _RANKER_BATCH, _RANKER_RATE)
    curves |= _named("ranker", fit(ranker, inputs.take(train), inputs.take(dev), schedule))
    return matcher, ranker, score(ranker, ranker_inputs(columns, scene.batch).take(dev)), curves


def _train_matcher(
    step: Step,
    knowledge: Knowledge,
    train: Choices,
    dev: Choices,
    name: str,
    stop: int | None = None,
) -> tuple[Matcher, Curves]:
    torch.manual_seed(step.settings.seed)
    matcher = new_matcher(knowledge, step.settings.linking).to(step.device)
    epochs = min(step.settings.linking.epochs, max(1, _MATCHER_MENTIONS // max(1, len(train))))
    schedule = _schedule(step, name, stop or epochs, _MATCHER_BATCH, _MATCHER_RATE)
    return matcher, _named(name, fit(matcher, train, dev, schedule))


def _features(step: Step, knowledge: Knowledge, rows: np.ndarray) -> list[Feature]:
    chunks = [
        features(example_scene(knowledge, chunk), step.settings.linking)
        for chunk in np.array_split(rows, 1 + len(rows) // _CHUNK)
    ]
    return [
        parts[0]._replace(values=np.concatenate([part.values for part in parts], dtype=np.float32))
        for parts in zip(*chunks, strict=True)
    ]


def _aimed(choices: Choices, targets: np.ndarray) -> Choices:
    return replace(choices, by_pair={**choices.by_pair, "target": targets})


def _schedule(step: Step, name: str, epochs: int, batch: int, rate: float) -> Schedule:
    checkpoint = step.scratch / f"{name}.safetensors"
    return Schedule(
        epochs,
        batch,
        rate,
        step.settings.seed,
        checkpoint,
        lambda news: step.progress(f"{name}: {news}"),
    )


def _named(name: str, curves: Curves) -> Curves:
    return {f"{name} {part}": losses for part, losses in curves.items() if losses}
