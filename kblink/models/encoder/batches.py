"""What the encoder is adapted on: pairs of texts, in batches that the graph makes hard."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from kblink.kb.texts import LABEL, NAMES
from kblink.models.graph.walks import END, Graph, walk

ENCODED = pl.col("kind").is_in([*NAMES, LABEL, "definition"])
_MAX_PAIRS = 200_000
_GROUP = 6
_WALKS, _LENGTH, _LAMBDA = 200, 3, 0.6
"""Two steps lead to a sibling, or through a word to another entity that has it."""


def text_pairs(texts: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Training pairs: each synonym, definition and label, with one of its entity's names.

    The order is random, but texts of entities that have many come later, so that a budget is spread
    over the KB. Labels come early, since they show the phrases that will be asked.
    """
    texts = texts.unique(["entity", "text"], keep="last", maintain_order=True)
    texts = texts.with_columns(draw=random.random(len(texts)))
    names = texts.filter(pl.col("kind").is_in(NAMES)).sort(pl.col("kind") != "preferred", "draw")
    choices = names.group_by("entity").agg(names=pl.col("text"))
    left = texts.filter(ENCODED, pl.col("kind") != "preferred")
    left = left.join(choices, on="entity", maintain_order="left")
    # Half of the time, the preferred name.
    pick = (2 * pl.Series(random.random(len(left))) - 1).clip(0) * left["names"].list.len()
    weight = pl.len().over("entity", pl.col("kind") == "definition").sqrt()
    priority = pl.col("draw") * pl.when(kind=LABEL).then(0.02).otherwise(weight)
    differs = pl.col("text").str.to_lowercase() != pl.col("right").str.to_lowercase()
    return (
        left.with_columns(right=left["names"].list.get(pick.cast(pl.Int64)), priority=priority)
        .with_columns(right=pl.when(differs).then("right").otherwise(pl.col("names").list.first()))
        .filter(differs)
        .sort("priority")
        .select("entity", "right", "kind", left="text")
        .head(_MAX_PAIRS)
    )


def pair_batches(
    pairs: pl.DataFrame, graph: Graph | None, size: int, epochs: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Batches of small groups of entities that walks lead between: each other's hard negatives."""
    table = pairs.select("left", "right", "entity").to_numpy().astype(np.int64)
    of_entity = dict(pairs.with_row_index().group_by("entity").agg("index").iter_rows())
    for epoch in range(epochs):
        used = np.zeros(len(table), dtype=bool)
        batch: list[int] = []
        for row in random.permutation(len(table)) if epoch else range(len(table)):
            if used[row]:
                continue
            group = [row]
            visited = most_visited(graph, table[row, 2], random) if graph else []
            for near in [node for node in visited if node in of_entity][: 3 * _GROUP]:
                unused = next((r for r in of_entity[near] if not used[r]), None)
                if unused is not None and len(group) < _GROUP:
                    group.append(unused)
            used[group] = True
            batch += group
            if len(batch) >= size:
                yield table[batch]
                batch = []


def most_visited(graph: Graph, entity: int, random: np.random.Generator) -> list[int]:
    """The other nodes that short walks from an entity reach, the most visited first."""
    nodes = walk(graph, np.full(_WALKS, entity), _LENGTH, _LAMBDA, random)
    nodes, visits = np.unique(nodes[(nodes != END) & (nodes != entity)], return_counts=True)
    return nodes[np.argsort(-(visits + random.random(len(nodes))))].tolist()
