"""Drawing entities towards their neighbours."""

import numpy as np
import polars as pl
import pytest

from kblink.kb.entities import Entities
from kblink.models.graph.retrofitting import adjacency, retrofitted


def test_both_ends_of_an_edge_turn_to_each_other_and_an_entity_with_none_stays():
    ids = ["child", "parent", "alone"]
    table = pl.DataFrame({"entity_id": ids, "name": ids, "active": True})
    edges = pl.DataFrame({"subject_id": ["child"], "predicate": "is_a", "object_id": "parent"})
    vectors = np.diag(np.float32([5, 10, 2]))
    moved = retrofitted(vectors, adjacency(Entities(table, edges)), 0.75)
    assert moved == pytest.approx(np.array([[4, 3, 0], [6, 8, 0], [0, 0, 2]]))
    assert moved.dtype == np.float32
