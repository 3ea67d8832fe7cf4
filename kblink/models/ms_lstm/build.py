"""The `ms_lstm` step: from a KB's texts and its space to a stored model."""

from collections import Counter
from dataclasses import fields

import numpy as np
import polars as pl
import torch

from kblink.errors import KblinkError
from kblink.index.vectors import nearest, quantise, unit
from kblink.kb.texts import TRAIN, TUNE, load_texts
from kblink.models.graph.features import terms
from kblink.models.graph.vectors import Space
from kblink.models.ms_lstm.network import MultiSenseLstm
from kblink.models.ms_lstm.stored import WordNumbers, store_ms_lstm
from kblink.models.ms_lstm.training import Hyperparameters, predict, train
from kblink.training.batches import batch_size
from kblink.training.warm_start import warm_start
from kblink.workspace.step import Check, Step, Summary

_MAX_VOCABULARY = 100_000
_MAX_TUNING_TEXTS = 2000
# On fewer held-out texts, chance would decide when to stop.
_MIN_TUNING_TEXTS = 20
# A small KB gets smaller batches, or its epochs would be over in a handful of steps.
_MIN_STEPS_IN_AN_EPOCH = 20


def build_ms_lstm(step: Step) -> Summary:
    if old := warm_start(step, "ms_lstm", fitted_to=["entity_vectors"], channels=["ms_lstm"]):
        old.copy_to(step.output)
        return old.finish()
    settings = step.settings.ms_lstm
    space, texts = Space.load(step.inputs["entity_vectors"]), load_texts(step.inputs["texts"])
    anchors = space.features if settings.anchors else []
    sentences, nodes = training_pairs(texts, anchors, len(space.entity_ids))
    targets = np.concatenate([space.entity_vectors, space.anchor_vectors])[nodes]
    torch.manual_seed(step.settings.seed)
    shape = settings.model_dump(include={"senses", "dimensions", "attention", "hidden"})
    shape["target"], vocabulary = targets.shape[1], vocabulary_of(sentences)
    model = MultiSenseLstm(words=len(vocabulary.words) + 1, dropout=settings.dropout, **shape)
    if settings.warm_start and settings.dimensions == targets.shape[1]:
        _warm_start(model, vocabulary, space, sentences[: len(sentences) - len(anchors)])
    numbered = [vocabulary.known(sentence) for sentence in sentences]
    usable = [row for row, words in enumerate(numbered) if words]
    if not usable:
        raise KblinkError("No name or description in this KB has a word for MS-LSTM to learn from.")

    tuning, entities = texts.filter(split=TUNE), quantise(space.entity_vectors)
    tuning = tuning.sample(min(len(tuning), _MAX_TUNING_TEXTS), seed=0)

    def held_out_mrr() -> float:
        points = quantise(predict(model, [vocabulary.known(terms(t)) for t in tuning["text"]]))
        found, _ = nearest(points, entities, 100, step.device)
        _, positions = np.nonzero(found == tuning["entity"].to_numpy()[:, None])
        return float(np.sum(1 / (positions + 1)) / len(tuning))

    size = min(settings.batch_size, max(1, len(usable) // _MIN_STEPS_IN_AN_EPOCH))
    size = batch_size(size, len(usable), torch.device(step.device))
    chosen = settings.model_dump(include={field.name for field in fields(Hyperparameters)})
    chosen.update(batch_size=size, seed=step.settings.seed)
    curves = train(
        model.to(step.device),
        [numbered[row] for row in usable],
        unit(targets[usable]),
        Hyperparameters(**chosen),
        validate=held_out_mrr if settings.patience and len(tuning) >= _MIN_TUNING_TEXTS else None,
        checkpoint=step.scratch / "ms_lstm.safetensors",
        progress=step.progress,
    )
    weights = {name: values.cpu().numpy() for name, values in model.state_dict().items()}
    store_ms_lstm(step.output, vocabulary, shape, weights)
    loss = curves["loss"]
    # The targets are unit vectors: answering zero scores 1, and a random direction 2.
    has_learnt = loss[-1] < (1.9 if settings.normalise else 1)
    return Summary(
        facts={
            "pairs": len(sentences) - len(anchors),
            "anchors": len(anchors),
            "vocabulary": len(vocabulary.words),
            "epochs": len(loss),
            "device": step.device,
        },
        preview=pl.DataFrame(curves).with_row_index("epoch", 1).to_dicts(),
        curves=curves,
        checks={"learnt": Check(has_learnt, f"The mean squared error is {loss[-1]:.3f}.")},
    )


def training_pairs(
    texts: pl.DataFrame, anchors: list[str], entities: int
) -> tuple[list[list[str]], np.ndarray]:
    """The words of each training text and of each anchor, and the node that they lead to."""
    pairs = texts.filter(split=TRAIN).unique(["entity", "text"], maintain_order=True)
    sentences = [terms(text) for text in pairs["text"]] + [each.split(" ") for each in anchors]
    return sentences, np.append(pairs["entity"], entities + np.arange(len(anchors)))


def vocabulary_of(sentences: list[list[str]]) -> WordNumbers:
    words = pl.Series("word", [word for sentence in sentences for word in sentence], pl.String)
    counts = words.value_counts().sort(["count", "word"], descending=[True, False])
    return WordNumbers(counts["word"].head(_MAX_VOCABULARY).to_list())


def _warm_start(
    model: MultiSenseLstm, vocabulary: WordNumbers, space: Space, sentences: list[list[str]]
) -> None:
    """Start each word's vectors from its anchor, weighted by its IDF."""
    counts = Counter(word for sentence in sentences for word in set(sentence))
    rows = [row for row, feature in enumerate(space.features) if feature in vocabulary.numbers]
    words = [space.features[row] for row in rows]
    idf = 1 - np.log([max(1, counts[word]) for word in words]) / np.log(len(sentences) + 1)
    vectors = unit(space.anchor_vectors[rows]) * idf[:, None]
    numbers = torch.tensor([vocabulary.numbers[word] for word in words], dtype=torch.long)
    model.start_from(numbers, torch.from_numpy(vectors).float())
