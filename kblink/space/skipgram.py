"""Skip-gram over the walk corpus (Kartsaklis et al. 2018, eq. 1), with gensim."""

import logging
import math
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl
from gensim.models import Word2Vec
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from kblink.space.corpus import walk_files
from kblink.space.vectors import Space
from kblink.workspace.step import Check, Step, Summary

_FIRST_RATE, _LAST_RATE = 0.05, 0.0005
# Vectors barely leave their random start in fewer updates, so a tiny corpus is repeated.
_LEAST_TOKENS, _MOST_REPEATS = 100_000, 40
# Threads race, so a corpus that takes only seconds gets one, and the same vectors every time.
_THREADED_FROM_TOKENS = 2_000_000


def build_entity_vectors(step: Step) -> Summary:
    settings = step.settings.skipgram
    nodes = pl.read_parquet(step.inputs["walks"] / "nodes.parquet", glob=False).with_row_index(
        "node"
    )
    nodes = nodes.filter(pl.col("count") > 0)
    keys, tokens = nodes["node"].cast(pl.String).to_list(), int(nodes["count"].sum())
    model = Word2Vec(
        sg=1,
        vector_size=settings.dimensions,
        window=settings.window,
        negative=settings.negative,
        min_count=1,
        sample=0,
        seed=step.settings.seed,
        workers=step.threads if tokens >= _THREADED_FROM_TOKENS else 1,
    )
    model.build_vocab_from_freq(dict(zip(keys, nodes["count"], strict=True)))
    # gensim takes one schedule spread over several calls for a mistake, and warns.
    logging.getLogger("gensim.models.word2vec").setLevel(logging.ERROR)
    files = walk_files(step.inputs["walks"])
    passes = files * settings.epochs
    rates = np.linspace(_FIRST_RATE, _LAST_RATE, len(passes) + 1)
    probe = _probe(model, files[-1])
    checkpoint = step.scratch / "skipgram.safetensors"
    losses = _resume(model, checkpoint) or [_loss(model, probe)]
    rounds = list(zip(passes, pairwise(rates), strict=True))
    for file, (first_rate, last_rate) in rounds[len(losses) - 1 :]:
        model.train(
            corpus_file=str(file),
            total_words=math.ceil(tokens / len(files)),
            epochs=min(_MOST_REPEATS, math.ceil(_LEAST_TOKENS / tokens)),
            start_alpha=first_rate,
            end_alpha=last_rate,
        )
        losses.append(_loss(model, probe))
        state = {"nodes": model.wv.vectors, "contexts": model.syn1neg, "losses": np.array(losses)}
        save_file(state, checkpoint.with_suffix(".draft"))
        checkpoint.with_suffix(".draft").replace(checkpoint)
        step.progress(f"round {len(losses) - 1} of {len(passes)}, loss {losses[-1]:.3f}")
    vectors = model.wv[keys]
    # Skip-gram vectors all lean one way, which would make any two look alike by cosine.
    space = Space.of(nodes, vectors - vectors.mean(axis=0))
    space.save(step.output)
    return Summary(
        facts={
            "entities": len(space.entity_ids),
            "anchors": len(space.features),
            "dimensions": settings.dimensions,
        },
        preview=space.neighbours_preview(),
        curves={"loss": losses},
        checks={
            "loss_fell": Check(
                losses[-1] < losses[0], f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}."
            )
        },
    )


def _resume(model: Word2Vec, checkpoint: Path) -> list[float]:
    """Take up the weights of a killed attempt, and return its losses."""
    try:
        state = load_file(checkpoint)
    except (FileNotFoundError, SafetensorError):
        return []
    model.wv.vectors[:], model.syn1neg[:] = state["nodes"], state["contexts"]
    return state["losses"].tolist()


def _probe(model: Word2Vec, file: Path) -> np.ndarray:
    """Rows of a node, the next in its walk and a random one: gensim's own loss overflows."""
    with file.open() as lines:
        walks = [
            [model.wv.key_to_index[key] for key in line.split()] for line in islice(lines, 500)
        ]
    pairs = np.array([pair for nodes in walks for pair in pairwise(nodes)] or [(0, 0)])
    return np.column_stack([pairs, np.random.default_rng(0).permutation(pairs[:, 1])])


def _loss(model: Word2Vec, probe: np.ndarray) -> float:
    node = model.wv.vectors[probe[:, 0]]
    context, noise = model.syn1neg[probe[:, 1:].T]
    near, far = np.sum(node * context, axis=1), np.sum(node * noise, axis=1)
    return round(float(np.mean(np.logaddexp(0, -near) + model.negative * np.logaddexp(0, far))), 4)
