"""Random walks over a graph of entities and textual nodes (Kartsaklis et al. 2018, §3.1)."""

from typing import NamedTuple, Self

import numpy as np

from kblink.kernels.compiled import compiled
from kblink.kernels.ragged import distinct

END = -1
"""Fills the rest of a walk that starts at a node with no neighbour."""


class Graph(NamedTuple):
    """Adjacency in CSR form. Nodes are numbered entities first, then textual nodes."""

    entity_offsets: np.ndarray
    entity_neighbours: np.ndarray
    """C_n: the entities next to each node."""
    text_offsets: np.ndarray
    text_neighbours: np.ndarray
    """T_n: the textual features of each node. A textual node has none."""
    cumulative_tfidf: np.ndarray
    """The running sum of the weights of `text_neighbours`, from 0."""

    @classmethod
    def of(cls, nodes: int, edges: np.ndarray, features: np.ndarray, tfidf: np.ndarray) -> Self:
        """The graph of these (entity, entity) `edges` and (entity, textual node) `features`."""
        edges = edges[edges[:, 0] != edges[:, 1]]
        arcs = np.concatenate([edges, edges[:, ::-1], features[:, ::-1]]).astype(np.int64)
        origins, targets = np.divmod(distinct(arcs[:, 0] * nodes + arcs[:, 1]), nodes)
        order = np.argsort(features[:, 0], kind="stable")
        return cls(
            np.searchsorted(origins, np.arange(nodes + 1)),
            targets,
            np.searchsorted(features[order, 0], np.arange(nodes + 1)),
            features[order, 1].astype(np.int64),
            np.concatenate([[0.0], np.cumsum(tfidf[order])]),
        )


@compiled()
def walk(
    graph: Graph, starts: np.ndarray, length: int, lambda_: float, random: np.random.Generator
) -> np.ndarray:
    """A random walk from each start, as a row of nodes.

    Eq. 2: with probability λ the next is a textual node by its TF-IDF, else a uniform entity.
    """
    entity_offsets, entities, text_offsets, texts, cumulative = graph
    walks = np.full((len(starts), length), END, dtype=np.int32)
    for row in range(len(starts)):
        node = starts[row]
        for position in range(length):
            walks[row, position] = node
            first_entity, last_entity = entity_offsets[node], entity_offsets[node + 1]
            first_text, last_text = text_offsets[node], text_offsets[node + 1]
            has_entities, has_texts = last_entity > first_entity, last_text > first_text
            if has_texts and (not has_entities or random.random() < lambda_):
                low, high = cumulative[first_text], cumulative[last_text]
                drawn = low + random.random() * (high - low)
                chosen = np.searchsorted(cumulative[first_text + 1 : last_text], drawn, "right")
                node = texts[first_text + chosen]
            elif has_entities:
                node = entities[first_entity + int(random.random() * (last_entity - first_entity))]
            else:
                break
    return walks
