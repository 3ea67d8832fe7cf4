"""What is known of an entity before any phrase: its popularity and its place in the hierarchy."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from kblink.engine.channels.base import Channel, Feature, Inclusion
from kblink.index.pairs import Pairs
from kblink.kb.entities import Entities
from kblink.kb.model import IS_A
from kblink.text.spans import Span


def log_prior(entities: Entities) -> np.ndarray:
    """From `popularity`, with a mean of zero."""
    popularity = entities.table["popularity"].fill_null(0).clip(lower_bound=0).to_numpy()
    typical = np.median(popularity[popularity > 0]) if popularity.any() else 1.0
    prior = np.log1p(popularity / typical)
    return prior - prior.mean()


class Priors(Channel):
    name = "priors"
    inclusion = Inclusion.BY_DEFAULT
    features: ClassVar = {
        # The other features estimate a likelihood, so by Bayes' rule a log prior weighs about 1.
        "popularity": Feature(1.0, 0.7, (1.0, 0.5), needs_labels=True),
        "children": Feature(0.1, 0.5, (0.0, 0.1), needs_labels=True),
        "name_length": Feature(-0.5, -0.1, (0.0, -0.4), needs_labels=True, across=0.0),
    }

    @cached_property
    def _table(self) -> dict[str, np.ndarray]:
        entities = self.index.entities
        parents = entities.edges.filter(predicate=IS_A)["object"].to_numpy()
        return {
            "popularity": log_prior(entities),
            "children": np.log1p(np.bincount(parents, minlength=len(entities))),
            "name_length": np.log1p(entities.table["name"].str.count_matches(" ").to_numpy()),
        }

    def featurize(self, prepared: Sequence[Span], pairs: Pairs) -> dict[str, np.ndarray]:
        return {name: values[pairs.entity] for name, values in self._table.items()}
