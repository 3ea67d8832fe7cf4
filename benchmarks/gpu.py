"""Every training loop on a GPU, with the `paper` profile's settings.

It needs only torch, NumPy, numba and transformers, and this checkout:

    python -m benchmarks.gpu [wordnet.npz]

`benchmarks.gpu_arrays` writes that file. Without it, a random KB of WordNet's size is timed.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.paper_settings import REVERSE_DICTIONARY
from kblink.index.vectors import nearest, quantise, unit
from kblink.models.encoder.pretrained import encode
from kblink.models.encoder.training import adapt
from kblink.models.graph import skipgram_torch
from kblink.models.graph.walks import Graph
from kblink.models.graph.walks_torch import Walker
from kblink.models.k_ned import training
from kblink.models.ms_lstm import training as ms_lstm_training
from kblink.models.ms_lstm.network import MultiSenseLstm
from kblink.models.random_models import RandomEncoder, random_choices, random_matcher
from kblink.training.batches import batch_size
from kblink.training.precision import mixed_precision


def _section(name: str) -> dict[str, Any]:
    return {k.partition(".")[2]: v for k, v in REVERSE_DICTIONARY.items() if k.startswith(name)}


# The profile itself needs pydantic, so its values are repeated. A test keeps them equal.
WALKS = {"lambda": 1.0, "length": 20, "per_node": 10}
SKIPGRAM = {"dimensions": 150, "window": 5} | _section("skipgram")
SHAPE = {"senses": 3, "dimensions": 150, "attention": 50, "hidden": 200}
SCHEDULE: dict[str, Any] = {
    "learning_rate": 0.001,
    "max_steps": 0,
    "sense_step": 0.001,
    "word_dropout": 0.0,
}
SCHEDULE |= _section("ms_lstm")
del SKIPGRAM["batched"]
DROPOUT = SCHEDULE.pop("dropout")
NETWORKS: dict[str, tuple[dict[str, int], bool]] = {
    "LSTM, 150": ({"senses": 1}, False),
    "LSTM, k × 150": ({"senses": 1, "dimensions": SHAPE["senses"] * SHAPE["dimensions"]}, False),
    "MS-LSTM": ({}, False),
    "MS-LSTM with anchors": ({}, True),
}
"""The rows of the paper's Table 2: how each differs from `SHAPE`, and whether it has anchors."""
PROTOCOLS = "seen", "graph-seen", "held-out"


@contextmanager
def timed(stage: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    print(f"| {stage} | {time.monotonic() - started:.1f} s |", flush=True)


def quiet(message: str) -> None:
    pass


def random_kb(entities: int = 117_659, words: int = 100_000) -> dict[str, Any]:
    """Each entity has a text of 12 words, three of one word, and an edge."""
    random = np.random.default_rng(0)
    frequency = 1 / np.arange(10, 10 + words)
    texts = 1 + random.choice(words, (4 * entities, 12), p=frequency / frequency.sum())
    texts[entities:, 1:] = 0
    owners = np.arange(len(texts)) % entities
    rows, columns = np.nonzero(texts)
    features = np.column_stack([owners[rows], entities - 1 + texts[rows, columns]])
    edges = np.column_stack([np.arange(entities), random.integers(entities, size=entities)])
    graph = Graph.of(entities + words, edges, features, np.log1p(texts[rows, columns]))
    train = {"train words": texts, "train nodes": owners}
    seen = {"seen words": texts[:500], "seen nodes": owners[:500]}
    return graph._asdict() | {"entities": entities} | train | seen


def texts_of(words: np.ndarray) -> list[list[int]]:
    return [row[:n] for row, n in zip(words.tolist(), (words > 0).sum(axis=1), strict=True)]


def text_to_entity(kb: dict[str, Any], device: str) -> None:
    graph = Graph(*(kb[field] for field in Graph._fields))
    nodes = len(graph.entity_offsets) - 1
    with timed("from walks to a trained MS-LSTM"):
        with timed(f"walks, from {nodes:,} nodes"):
            starts = np.tile(np.arange(nodes), int(WALKS["per_node"]))
            arguments = int(WALKS["length"]), WALKS["lambda"], np.random.default_rng(0)
            walks = Walker(graph, device).walk(starts, *arguments)
        with timed(f"skip-gram, over {walks.numel():,} tokens"):
            options: dict[str, Any] = SKIPGRAM | {"seed": 0, "progress": quiet}
            vectors, _ = skipgram_torch.train(walks, nodes, **options)
            vectors = unit(vectors - vectors.mean(axis=0))
        models = {"MS-LSTM with anchors": trained(kb, vectors, device, "MS-LSTM with anchors")}
    models |= {name: trained(kb, vectors, device, name) for name in NETWORKS if name not in models}
    entities = quantise(vectors[: kb["entities"]])
    with timed(f"the 100 nearest of {len(entities):,} entities, for each of them"):
        nearest(entities, entities, 100, device)
    for name, model in models.items():
        for protocol in filter(lambda each: f"{each} words" in kb, PROTOCOLS):
            points = quantise(ms_lstm_training.predict(model, texts_of(kb[f"{protocol} words"])))
            hits = nearest(points, entities, 100, device)[0] == kb[f"{protocol} nodes"][:, None]
            tops = " / ".join(f"{hits[:, :k].any(axis=1).mean():.3f}" for k in (1, 10, 100))
            print(f"| {name}, {protocol}, top-1 / 10 / 100 | {tops} |")


def trained(kb: dict[str, Any], vectors: np.ndarray, device: str, name: str) -> MultiSenseLstm:
    """One of `NETWORKS`, trained towards the nodes' vectors."""
    changes, has_anchors = NETWORKS[name]
    usable = kb["train words"].any(axis=1) & (has_anchors | (kb["train nodes"] < kb["entities"]))
    with timed(f"{name}, on {usable.sum():,} pairs"):
        torch.manual_seed(0)
        words, shape = int(kb["train words"].max()) + 1, SHAPE | changes
        model = MultiSenseLstm(words=words, target=vectors.shape[1], dropout=DROPOUT, **shape)
        schedule = ms_lstm_training.Hyperparameters(**SCHEDULE, seed=0)
        size = batch_size(schedule.batch_size, int(usable.sum()), torch.device(device))
        sense_step = schedule.sense_step * (shape["senses"] > 1)
        ms_lstm_training.train(
            model.to(device),
            texts_of(kb["train words"][usable]),
            vectors[kb["train nodes"][usable]],
            replace(schedule, batch_size=size, sense_step=sense_step),
            progress=quiet,
        )
    return model


def encoder(kb: dict[str, Any], device: str, pairs: int = 102_400) -> None:
    texts = [" ".join(map(str, text)) or "0" for text in texts_of(kb["train words"][:, :24])]
    lengths = np.array([text.count(" ") + 1 for text in texts])
    model: Any = RandomEncoder().to(device)
    rows = np.random.default_rng(0).integers(len(texts), size=(pairs, 3))
    with timed(f"adapting an encoder of MiniLM's shape, on {pairs:,} pairs"):
        adapt(model, texts, lengths, np.split(rows, 100), learning_rate=1e-4, progress=quiet)
    with timed(f"encoding {len(texts):,} texts"), mixed_precision(model.device):
        encode(model, texts)


def matcher(device: str, mentions: int = 60_000, epochs: int = 4) -> None:
    train, dev = random_choices(mentions), random_choices(1000, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        schedule = training.Hyperparameters(epochs, 64, 3e-3, 0, Path(folder) / "matcher", quiet)
        with timed(f"K-NED's matcher, on {mentions:,} mentions"):
            training.fit(random_matcher().to(device), train, dev, schedule)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arrays", nargs="?", type=Path)
    parser.add_argument("--cpu", action="store_true", help="only the LSTMs, on the CPU")
    options = parser.parse_args()
    if not options.cpu and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device.")
    kb = dict(np.load(options.arrays)) if options.arrays else random_kb()
    if options.cpu:
        text_to_entity(kb, "cpu")
        return
    torch.zeros(1, device="cuda")  # Starting CUDA is no part of any stage.
    print(f"| {torch.cuda.get_device_name()}, torch {torch.__version__} | |\n| --- | --- |")
    text_to_entity(kb, "cuda")
    encoder(kb, "cuda")
    matcher("cuda")
    print(f"| peak GPU memory | {torch.cuda.max_memory_allocated() / 2**30:.1f} GB |")


if __name__ == "__main__":
    main()
