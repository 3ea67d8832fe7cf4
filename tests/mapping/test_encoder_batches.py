import numpy as np
import polars as pl

from kblink.models.encoder.batches import most_visited, pair_batches
from kblink.models.graph.walks import Graph

# Entities 0-59 in groups of six. The first five groups share a word, and the others a parent.
ENTITIES = np.arange(60)
OWN_WORDS = np.column_stack([ENTITIES, 60 + ENTITIES])
SHARED_WORDS = np.column_stack([ENTITIES, 120 + ENTITIES // 6])[:30]
EDGES = np.column_stack([ENTITIES, ENTITIES // 6 * 6])[30:]
GRAPH = Graph.of(125, EDGES, np.vstack([OWN_WORDS, SHARED_WORDS]), np.ones(90))
PAIRS = pl.DataFrame({"left": ENTITIES, "right": 60 + ENTITIES, "entity": ENTITIES})


def test_walks_reach_the_entities_that_share_a_word_or_a_parent():
    random = np.random.default_rng(0)
    assert sorted(most_visited(GRAPH, 7, random)) == [6, 8, 9, 10, 11, 67, 121]
    parent, *siblings = (node for node in most_visited(GRAPH, 37, random) if node < 60)
    assert (parent, sorted(siblings)) == (36, [38, 39, 40, 41])


def test_the_graph_puts_rivals_into_one_batch():
    def groups(graph):
        shuffled = PAIRS.sample(fraction=1, shuffle=True, seed=0)
        batches = list(pair_batches(shuffled, graph, 6, 1, np.random.default_rng(0)))
        assert sorted(np.concatenate(batches)[:, 2]) == ENTITIES.tolist()
        return {len(set(batch[:, 2] // 6)) for batch in batches}

    assert groups(GRAPH) == {1}
    assert min(groups(None)) > 1
