"""Skip-gram over the walk corpus (Kartsaklis et al. 2018, eq. 1), with gensim."""

import logging
import math
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec

from kblink.models.graph.corpus import walk_files
from kblink.training.array_checkpoints import ArrayCheckpoint
from kblink.workspace.step import Step

# Vectors barely leave their random start in fewer updates, so a tiny corpus is repeated.
_MIN_TOKENS, _MAX_REPEATS = 100_000, 40
# Threads race, so a corpus that takes only seconds gets one, and the same vectors every time.
_THREADED_FROM_TOKENS = 2_000_000


def train(step: Step, counts: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Each node's vector, and each round's loss. `counts` says how often the walks hold a node."""
    settings, visited, tokens = step.settings.skipgram, np.flatnonzero(counts), int(counts.sum())
    keys = list(map(str, visited))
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
    model.build_vocab_from_freq(dict(zip(keys, counts[visited].tolist(), strict=True)))
    # gensim takes one schedule spread over several calls for a mistake, and warns.
    logging.getLogger("gensim.models.word2vec").setLevel(logging.ERROR)
    files = walk_files(step.inputs["walks"])
    passes = files * settings.epochs
    rates = settings.learning_rate * np.linspace(1, 0.01, len(passes) + 1)
    sample = _loss_sample(model, files[-1])
    checkpoint = ArrayCheckpoint(step.scratch / "skipgram.safetensors")
    losses = _resume(model, checkpoint) or [_loss(model, sample)]
    rounds = list(zip(passes, pairwise(rates), strict=True))
    for file, (first_rate, last_rate) in rounds[len(losses) - 1 :]:
        model.train(
            corpus_file=str(file),
            total_words=math.ceil(tokens / len(files)),
            epochs=min(_MAX_REPEATS, math.ceil(_MIN_TOKENS / tokens)),
            start_alpha=first_rate,
            end_alpha=last_rate,
        )
        losses.append(_loss(model, sample))
        state = {"nodes": model.wv.vectors, "contexts": model.syn1neg, "losses": np.array(losses)}
        checkpoint.save(state)
        step.progress(f"round {len(losses) - 1} of {len(passes)}, loss {losses[-1]:.3f}")
    vectors = np.zeros((len(counts), settings.dimensions), dtype=np.float32)
    vectors[visited] = model.wv[keys]
    return vectors, losses


def _resume(model: Word2Vec, checkpoint: ArrayCheckpoint) -> list[float]:
    """Load the checkpoint of a killed attempt, if there is one, and return its losses."""
    if not (state := checkpoint.load()):
        return []
    model.wv.vectors[:], model.syn1neg[:] = state["nodes"], state["contexts"]
    return state["losses"].tolist()


def _loss_sample(model: Word2Vec, file: Path) -> np.ndarray:
    """Rows of (node, next node, random node) to measure the loss on. gensim's own overflows."""
    with file.open() as lines:
        walks = [
            [model.wv.key_to_index[key] for key in line.split()] for line in islice(lines, 500)
        ]
    pairs = np.array([pair for nodes in walks for pair in pairwise(nodes)] or [(0, 0)])
    return np.column_stack([pairs, np.random.default_rng(0).permutation(pairs[:, 1])])


def _loss(model: Word2Vec, sample: np.ndarray) -> float:
    node = model.wv.vectors[sample[:, 0]]
    context, noise = model.syn1neg[sample[:, 1:].T]
    near, far = np.sum(node * context, axis=1), np.sum(node * noise, axis=1)
    return round(float(np.mean(np.logaddexp(0, -near) + model.negative * np.logaddexp(0, far))), 4)
