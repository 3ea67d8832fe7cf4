"""The compiled skip-gram, beside torch's."""

import numpy as np
import pytest
import torch

from kblink.index.vectors import unit
from kblink.models.graph import skipgram_numba, skipgram_torch
from kblink.models.graph.walks import END, Graph, walk
from kblink.settings.mapping import Skipgram, Walks


@pytest.mark.parametrize("nodes", [[0, 1, 2, 1, 3], [0, 1] * 10, [4, 2, END, END], [5, END]])
def test_a_step_is_the_gradient_of_torchs_loss(nodes):
    tables = np.random.default_rng(0).normal(size=(2, 7, 4)).astype(np.float32)
    walks, noise = np.array([nodes], dtype=np.int32), np.array([[6, 1, 6]])
    model = skipgram_torch.Skipgram(7, 4, window=2, negative=5)
    model.nodes[:], model.contexts[:] = torch.from_numpy(tables)
    model.descend(torch.from_numpy(walks).long(), torch.from_numpy(noise), 0.1)
    skipgram_numba.descend(*tables, walks, noise, np.array([0.1]), 2, 5)
    assert tables == pytest.approx(np.stack([model.nodes, model.contexts]), abs=1e-5)


def test_it_keeps_two_cliques_apart_and_resumes_to_the_same_vectors(tmp_path):
    pairs = [(a, b) for a in range(12) for b in range(a) if a // 6 == b // 6]
    graph = Graph.of(13, np.array(pairs), np.zeros((0, 2), int), np.zeros(0))
    walks, messages = walk(graph, np.arange(400) % 13, 8, 0.0, np.random.default_rng(0)), []

    def train(name, progress):
        options = {"dimensions": 16, "window": 3, "negative": 5, "epochs": 1, "seed": 0}
        options |= {"learning_rate": 0.05, "checkpoint": tmp_path / name, "progress": progress}
        return skipgram_numba.train(walks, 13, **options)

    def kill(message):
        raise KeyboardInterrupt

    vectors, losses = train("whole", lambda message: None)
    centred = unit(vectors[:12] - vectors[:12].mean(axis=0))
    assert losses[-1] < losses[0]
    assert ((centred @ centred[0] > 0) == (np.arange(12) < 6)).all()
    with pytest.raises(KeyboardInterrupt):
        train("killed", kill)
    assert (train("killed", messages.append)[0] == vectors).all()
    assert len(messages) == len(losses) - 1


@pytest.mark.parametrize("hubs", [100, 3], ids=["pairs", "stars"])
def test_walks_that_keep_returning_to_a_node_do_not_diverge(hubs, tmp_path):
    edges = np.array([(leaf % hubs, leaf) for leaf in range(100, 200)])
    graph = Graph.of(200, edges, np.zeros((0, 2), int), np.zeros(0))
    walks = walk(graph, np.arange(2000) % 200, Walks().length, 0.0, np.random.default_rng(0))
    options = Skipgram().model_dump(exclude={"batched"}) | {"seed": 0, "progress": print}
    vectors, losses = skipgram_numba.train(walks, 200, **options, checkpoint=tmp_path / "state")
    assert losses[-1] < losses[0] and np.linalg.norm(vectors, axis=1).max() < 30
