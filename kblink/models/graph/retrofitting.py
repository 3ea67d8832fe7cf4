"""Retrofitting (Faruqui et al. 2015): one step that draws each entity towards its neighbours."""

import numpy as np
from scipy import sparse

from kblink.index.vectors import unit
from kblink.kb.entities import Entities


def adjacency(entities: Entities) -> sparse.csr_array:
    """How many edges join each two entities, in either direction."""
    ends = tuple(entities.edges["subject", "object"].to_numpy().T)
    ones = np.ones(len(entities.edges), np.float32)
    edges = sparse.csr_array((ones, ends), shape=(len(entities),) * 2)
    return (edges + edges.T).tocsr()


def retrofitted(vectors: np.ndarray, edges: sparse.csr_array, weight: float) -> np.ndarray:
    """Each vector turned towards its neighbours' mean direction. It keeps its length.

    Skip-gram ties an entity to its own few words, but people also use the words of its neighbours.
    """
    directions = unit(vectors)
    directions += weight * unit(edges @ directions)
    return unit(directions) * np.linalg.norm(vectors, axis=1, keepdims=True)
