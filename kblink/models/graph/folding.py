"""Placing new and changed nodes in a space that is already trained, without moving the rest."""

import numpy as np
import polars as pl
from scipy import sparse

from kblink.index.hashing import hashed
from kblink.index.vectors import unit
from kblink.kb.entities import Entities
from kblink.models.graph.retrofitting import adjacency
from kblink.models.graph.vectors import Space

_MAX_EXAMPLES = 20_000
_RIDGE = 0.1


def folded_in(old: Space, entities: Entities, features: pl.DataFrame, changed: np.ndarray) -> Space:
    """The space with new vectors for the `changed` entities and for new textual features.

    An entity's is a ridge regression on its anchors and neighbours or, with neither, a random one,
    as a zero has no cosine. A feature's is the mean of its entities.
    """
    features = features if old.features else features.clear()  # At λ = 0 there are no anchors.
    names = features["feature"].unique().sort()
    vectors = _looked_up(entities.ids, old.entity_ids, old.entity_vectors)
    anchors = _looked_up(names.to_list(), old.features, old.anchor_vectors)
    table = entities.numbered(features)
    cells = table["entity"].to_numpy(), names.search_sorted(table["feature"]).to_numpy()
    tfidf = sparse.csr_array((table["tfidf"].to_numpy(), cells), shape=(len(entities), len(names)))
    edges = adjacency(entities)

    def predictors(rows: np.ndarray) -> np.ndarray:
        return np.hstack([unit(tfidf[rows] @ anchors), unit(edges[rows] @ vectors)])

    unchanged = np.random.default_rng(0).permutation(np.flatnonzero(~changed))[:_MAX_EXAMPLES]
    seen = predictors(unchanged)
    normal = seen.T @ seen + _RIDGE * np.eye(seen.shape[1])
    weights = np.linalg.solve(normal, seen.T @ vectors[unchanged])
    vectors[changed] = predictors(np.flatnonzero(changed)) @ weights
    length = np.linalg.norm(old.entity_vectors, axis=1).mean()
    for entity in np.flatnonzero(~vectors.any(axis=1)):
        random = np.random.default_rng(abs(hashed(entities.ids[entity])))
        vectors[entity] = unit(random.normal(size=(vectors.shape[1],))) * length
    new = np.flatnonzero(~anchors.any(axis=1))
    owners = tfidf.T.tocsr()[new].sign()
    anchors[new] = owners @ vectors / owners.sum(axis=1)[:, None]
    return Space(entities.ids, vectors, names.to_list(), anchors)


def _looked_up(keys: list[str], known: list[str], vectors: np.ndarray) -> np.ndarray:
    """The vector of each key, or zero for one that is not `known`."""
    rows = {key: row for row, key in enumerate(known)}
    padded = np.vstack([vectors, np.zeros((1, vectors.shape[1]), vectors.dtype)])
    return padded[[rows.get(key, -1) for key in keys]]
