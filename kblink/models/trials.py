"""A few seconds of each model's real training loop, on random data, to check a device."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BatchEncoding, BertConfig, BertForSequenceClassification

from kblink.models.encoder import training as encoder_training
from kblink.models.graph import skipgram_torch
from kblink.models.graph.walks import Graph
from kblink.models.graph.walks_torch import Walker
from kblink.models.k_ned import training as k_ned_training
from kblink.models.ms_lstm import training as ms_lstm_training
from kblink.models.ms_lstm.network import MultiSenseLstm
from kblink.models.random_models import RandomEncoder, random_choices, random_matcher
from kblink.models.reranker import training as reranker_training

_TOLERANCE = 0.25
"""A GPU draws other random numbers and computes in 16 bits, so its loss is only close."""


def run_trial(name: str, device: str) -> tuple[float, float]:
    """The first and the last loss of one of `TRIALS`."""
    torch.manual_seed(0)
    losses = TRIALS[name](device)
    return losses[0], losses[-1]


def agrees(losses: tuple[float, float], on_cpu: tuple[float, float]) -> bool:
    """Whether the loss fell, and ended near the CPU's, measured by how far that fell."""
    (first, last), (start, end) = losses, on_cpu
    return last < first and abs(last - end) <= _TOLERANCE * (start - end)


def _quiet(message: str) -> None:
    pass


def _skipgram(device: str) -> list[float]:
    cliques = [(a, b) for a in range(48) for b in range(a) if a // 6 == b // 6]
    graph = Graph.of(48, np.array(cliques), np.zeros((0, 2), int), np.zeros(0))
    walks = Walker(graph, device).walk(np.arange(2000) % 48, 8, 0.0, np.random.default_rng(0))
    options: dict[str, Any] = {"dimensions": 16, "window": 3, "negative": 5, "epochs": 2, "seed": 0}
    return skipgram_torch.train(walks, 48, **options, learning_rate=0.05, progress=_quiet)[1]


def _ms_lstm(device: str) -> list[float]:
    texts = np.random.default_rng(0).integers(1, 40, (16, 4)).tolist()
    model = MultiSenseLstm(
        words=40, senses=2, dimensions=16, attention=4, hidden=32, target=16, dropout=0.05
    )
    options = ms_lstm_training.Hyperparameters(
        learning_rate=0.01,
        batch_size=4,
        epochs=20,
        max_steps=0,
        patience=0,
        sense_step=0.001,
        word_dropout=0.05,
        decay=True,
        normalise=True,
        seed=0,
    )
    targets = np.eye(16, dtype=np.float32)
    curves = ms_lstm_training.train(model.to(device), texts, targets, options, progress=_quiet)
    return curves["loss"]


def _encoder(device: str) -> list[float]:
    model: Any = RandomEncoder(layers=1).to(device)
    texts, lengths = [str(word) for word in range(16)], np.ones(16, dtype=int)
    batches = [np.column_stack([np.arange(8), np.arange(8, 16), np.arange(8)])] * 45
    return encoder_training.adapt(
        model, texts, lengths, batches, learning_rate=1e-4, progress=_quiet
    )


def _reranker(device: str) -> list[float]:
    def tokenizer(phrases: list[str], passages: list[str], **options: object) -> BatchEncoding:
        ids = torch.tensor([[int(a), int(b)] for a, b in zip(phrases, passages, strict=True)])
        return BatchEncoding({"input_ids": ids, "attention_mask": torch.ones_like(ids)})

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 8}
    config = BertConfig.from_dict(sizes | {"num_hidden_layers": 1, "num_labels": 1})
    model: Any = BertForSequenceClassification(config)
    groups = [("2", ["3", "4", "5"])] * 540
    options: dict[str, Any] = {"max_tokens": 10**6, "learning_rate": 0.01, "progress": _quiet}
    return reranker_training.adapt(model.to(device), tokenizer, groups, **options)[1]


def _k_ned(device: str) -> list[float]:
    train, dev = random_choices(300, 20), random_choices(50, 20, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        options = k_ned_training.Hyperparameters(3, 32, 0.01, 0, Path(folder) / "state", _quiet)
        return k_ned_training.fit(random_matcher().to(device), train, dev, options)["train"]


TRIALS: dict[str, Callable[[str], list[float]]] = {
    "walks and skip-gram": _skipgram,
    "MS-LSTM": _ms_lstm,
    "encoder": _encoder,
    "reranker": _reranker,
    "K-NED": _k_ned,
}
