"""The walk corpus on disk: one file for each round, in which every node starts one walk."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from kblink.kb.entities import Entities
from kblink.kernels.ragged import pieces
from kblink.models.graph.features import load_text_features
from kblink.models.graph.walks import END, Graph, walk
from kblink.training.warm_start import SPACE_CHANNELS, warm_start
from kblink.workspace.step import Check, Step, Summary

_TOKENS_IN_MEMORY = 2_000_000
_LEAST_ROUNDS, _LEAST_LENGTH = 2, 6


def build_walks(step: Step) -> Summary:
    """The `walks` step. It takes none where the live release's vectors are carried over."""
    old = warm_start(step, "walks", channels=SPACE_CHANNELS)
    return old.finish() if old else _take_walks(step)


def with_walks(step: Step) -> Step:
    """The step with walks to train on: they are taken now, if the `walks` step took none."""
    if walk_files(step.inputs["walks"]):
        return step
    folder = step.scratch / "walks"
    folder.mkdir(exist_ok=True)
    _take_walks(replace(step, output=folder))
    return replace(step, inputs={**step.inputs, "walks": folder})


def _take_walks(step: Step) -> Summary:
    settings = step.settings.walks
    entities = Entities.load(step.inputs["entities"])
    features = load_text_features(step.inputs["text_features"])
    # At λ = 0 the walks are DeepWalk's, which knows no textual nodes.
    graph, labels = graph_of(entities, features if settings.lambda_ else features.clear())
    take_walks = _walker(graph, step.device)
    starts = np.arange(len(labels))
    rounds, length = settings.per_node, settings.length
    if settings.max_tokens:
        rounds = min(rounds, max(_LEAST_ROUNDS, settings.max_tokens // (len(starts) * length)))
        length = min(length, max(_LEAST_LENGTH, settings.max_tokens // (len(starts) * rounds)))
    random = np.random.default_rng(step.settings.seed)
    counts = np.zeros(len(labels), dtype=np.int64)
    chunk = max(1, _TOKENS_IN_MEMORY // length)
    for number in range(rounds):
        with (step.output / f"walks-{number:04}.txt").open("wb") as file:
            for part in pieces(random.permutation(starts), chunk):
                walks = take_walks(part, length, settings.lambda_, random)
                counts += np.bincount(walks[walks != END], minlength=len(labels))
                table = pl.DataFrame(walks, orient="row").select(pl.all().replace(END, None))
                table.write_csv(file, include_header=False, separator=" ")
        step.progress(f"round {number + 1} of {rounds}")
    is_entity = np.arange(len(labels)) < len(entities)
    nodes = pl.DataFrame({"label": labels, "is_entity": is_entity, "count": counts})
    nodes.write_parquet(step.output / "nodes.parquet")
    degrees = (np.diff(graph.entity_offsets) + np.diff(graph.text_offsets))[is_entity]
    isolated = int(np.sum(degrees == 0))
    shown = entities.names + [f"“{label}”" for label in labels[len(entities) :]]
    return Summary(
        facts={
            "nodes": len(labels),
            "walks per node": rounds,
            "tokens": int(counts.sum()),
            "textual share": round(float(counts[~is_entity].sum() / counts.sum()), 3),
        },
        preview=[{"walk": " → ".join(shown[n] for n in row[:7] if n != END)} for row in walks[:5]],
        checks={
            "entities_connected": Check(
                isolated == 0, f"{isolated:,} entities have neither an edge nor a textual feature."
            )
        },
    )


def walk_files(folder: Path) -> list[Path]:
    """The files of the corpus. Each line is a walk, as row numbers of `nodes.parquet`."""
    return sorted(folder.glob("walks-*.txt"))


def read_walks(folder: Path) -> np.ndarray:
    tables = [
        pl.read_csv(file, has_header=False, separator=" ", infer_schema=False, glob=False)
        .select(pl.all().cast(pl.Int32).fill_null(END))
        .to_numpy(order="c")
        for file in walk_files(folder)
    ]
    return np.concatenate(tables)


def _walker(graph: Graph, device: str) -> Callable[..., np.ndarray]:
    if device == "cpu":
        return partial(walk, graph)
    from kblink.models.graph.walks_torch import Walker

    walker = Walker(graph, device)
    return lambda *arguments: walker.walk(*arguments).cpu().numpy()


def graph_of(entities: Entities, features: pl.DataFrame) -> tuple[Graph, list[str]]:
    """The graph, and each node's entity id or feature."""
    labels = entities.ids + features["feature"].unique().sort().to_list()
    features = entities.numbered(features).with_columns(
        node=pl.col("feature").rank("dense").cast(pl.Int32) + len(entities) - 1
    )
    graph = Graph.of(
        len(labels),
        entities.edges.select("subject", "object").to_numpy(),
        features.select("entity", "node").to_numpy(),
        features["tfidf"].to_numpy(),
    )
    return graph, labels
