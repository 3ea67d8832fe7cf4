"""The `entity_vectors` step: skip-gram over the walk corpus, by gensim, numba or torch."""

from dataclasses import replace

import numpy as np
import polars as pl

from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.models.graph import skipgram_numba
from kblink.models.graph.corpus import read_walks, with_walks
from kblink.models.graph.features import load_text_features
from kblink.models.graph.folding import folded_in
from kblink.models.graph.retrofitting import adjacency, retrofitted
from kblink.models.graph.vectors import Space
from kblink.training.devices import limit_torch
from kblink.training.warm_start import SPACE_CHANNELS, warm_start
from kblink.workspace.files import read_parquet
from kblink.workspace.step import Check, Step, Summary

_BATCHED_FROM_TOKENS = 2_000_000
"""On fewer, gensim has finished before numba would have compiled its loop."""


def build_entity_vectors(step: Step) -> Summary:
    if old := warm_start(step, "entity_vectors", channels=SPACE_CHANNELS):
        features = load_text_features(step.inputs["text_features"])
        entities = Entities.load(step.inputs["entities"])
        space = folded_in(Space.load(old.previous.folder), entities, features, old.changed)
        space.save(step.output)
        return old.finish(entities=len(entities), anchors=len(space.features))
    step = with_walks(step)
    nodes = read_parquet(step.inputs["walks"] / "nodes.parquet")
    counts = nodes["count"].to_numpy()
    settings = step.settings.skipgram
    is_long = counts.sum() * settings.epochs >= _BATCHED_FROM_TOKENS
    if step.device != "cpu" or (is_long if settings.batched is None else settings.batched):
        vectors, losses = _batched(step, len(counts))
    else:
        from kblink.models.graph.skipgram_gensim import train

        vectors, losses = train(step, counts)
    if not np.isfinite(vectors).all():
        raise KblinkError("Skip-gram diverged. Set a lower skipgram.learning_rate.")
    vectors = vectors[counts > 0]
    # Skip-gram vectors all lean one way, which would make any two look alike by cosine.
    vectors -= vectors.mean(axis=0)
    space = Space.of(nodes.filter(pl.col("count") > 0), vectors)
    if weight := step.settings.retrofit:
        edges = adjacency(Entities.load(step.inputs["entities"]))
        space = replace(space, entity_vectors=retrofitted(space.entity_vectors, edges, weight))
    space.save(step.output)
    trend = f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}."
    return Summary(
        facts={
            "entities": len(space.entity_ids),
            "anchors": len(space.features),
            "dimensions": vectors.shape[1],
            "device": step.device,
        },
        preview=space.neighbours_preview(),
        curves={"loss": losses},
        checks={"loss_fell": Check(losses[-1] <= losses[0], trend)},
    )


def _batched(step: Step, nodes: int) -> tuple[np.ndarray, list[float]]:
    """Train with shared negative samples: in numba on a CPU, and in torch on a GPU."""
    walks, options = (
        read_walks(step.inputs["walks"]),
        step.settings.skipgram.model_dump(exclude={"batched"}),
    )
    options |= {"seed": step.settings.seed, "progress": step.progress}
    if step.device == "cpu":
        return skipgram_numba.train(
            walks, nodes, **options, checkpoint=step.scratch / "numba.safetensors"
        )
    import torch

    from kblink.models.graph.skipgram_torch import train

    limit_torch(step.threads)
    return train(
        torch.from_numpy(walks).to(step.device),
        nodes,
        **options,
        checkpoint=step.scratch / "torch.safetensors",
    )
