"""Placing new entities in a trained space."""

import numpy as np
import polars as pl

from kblink.index.vectors import unit
from kblink.kb.entities import Entities
from kblink.kb.model import EDGES
from kblink.models.graph.folding import folded_in
from kblink.models.graph.vectors import Space


def test_a_new_entity_lies_by_its_words_and_one_that_shares_none_is_not_zero():
    ids, trained = ["a", "b", "like a", "alone"], np.eye(2, 8, dtype=np.float32)
    table = pl.DataFrame({"entity_id": ids, "name": ids, "active": True})
    words = pl.DataFrame({"entity_id": ids, "feature": ["x", "y", "x", "z"], "tfidf": 1.0})
    old, changed = Space(ids[:2], trained, ["x", "y"], trained), np.arange(4) > 1
    space = folded_in(old, Entities(table, EDGES.to_frame()), words, changed)
    assert (space.entity_vectors[:2] == trained).all()
    assert unit(space.entity_vectors)[2] @ trained[0] > 0.99
    assert space.entity_vectors[3].any() and space.anchor_vectors[2].any()


def test_unrelated_entities_of_two_releases_get_different_vectors():
    trained = np.eye(2, 64, dtype=np.float32)
    space = Space(["a", "b"], trained, ["a", "b"], trained)
    for new in ("c", "d"):
        ids = [*space.entity_ids, new]
        table = pl.DataFrame({"entity_id": ids, "name": ids, "active": True})
        words = pl.DataFrame({"entity_id": ids, "feature": ids, "tfidf": 1.0})
        space = folded_in(space, Entities(table, EDGES.to_frame()), words, np.array(ids) == new)
    c, d = unit(space.entity_vectors[2:])
    assert abs(c @ d) < 0.5
