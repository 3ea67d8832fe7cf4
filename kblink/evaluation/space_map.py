"""A t-SNE map of the entity space, coloured by broad type (Kartsaklis et al. 2018, Fig. 5)."""

from collections import Counter

import numpy as np
import polars as pl

from kblink.index.vectors import unit
from kblink.kb.entities import Entities, reachable

_POINTS = 1000
_MAX_BRANCH = 0.35
_MAX_SPLITS = 12


def map_sample(entities: int) -> np.ndarray:
    """The entities that a map shows."""
    return np.random.default_rng(0).permutation(entities)[:_POINTS]


def space_map(vectors: np.ndarray) -> pl.DataFrame:
    """`x` and `y` for each vector, by t-SNE."""
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, init="random", random_state=0)
    return pl.DataFrame(tsne.fit_transform(unit(vectors)), ["x", "y"], orient="row")


def broad_types(entities: Entities) -> np.ndarray:
    """Each entity's most common type, else its main branch of the hierarchy; or an empty string."""
    types = entities.table["types"].to_list()
    sizes = Counter(kind for kinds in types for kind in kinds)
    distinctive = {kind: size for kind, size in sizes.items() if size < len(entities)}
    commonest = [max(kinds, key=lambda k: distinctive.get(k, 0), default="") for kinds in types]
    if len(set(commonest) - {""}) < 2:
        return _main_branches(entities)
    named = {k: entities.names[entities.number[k]] for k in sizes if k in entities.number}
    return np.array([named.get(kind, kind) for kind in commonest], dtype=object)


def _main_branches(entities: Entities) -> np.ndarray:
    """Each entity's top-level branch. One that holds too much of the KB is split in turn."""
    children = entities.children
    tops = [entity for entity, parents in enumerate(entities.parents) if not parents]
    branches = {top: reachable([top], children) for top in tops if children[top]}
    for _ in range(_MAX_SPLITS):
        largest = max(branches, key=lambda top: len(branches[top]), default=None)
        if largest is None or len(branches[largest]) <= _MAX_BRANCH * len(entities):
            break
        del branches[largest]
        branches |= {top: reachable([top], children) for top in children[largest] if children[top]}
    classes = np.full(len(entities), "", dtype=object)
    for top in sorted(branches, key=lambda top: len(branches[top])):
        classes[list(branches[top])] = entities.names[top]
    return classes
