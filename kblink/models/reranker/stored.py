"""The cross-encoder as the `reranker` step stores it: in int8, which loads without torch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kblink.errors import KblinkError
from kblink.kernels.int8 import open_graph
from kblink.kernels.ragged import equal_length_batches
from kblink.models.encoder.int8 import (
    GRAPH,
    TOKENIZER,
    TOKENS_IN_A_BATCH,
    arrays_of,
    store_tokenizer,
)

MAX_TOKENS = 64


def require_storable(name: str, model: Any) -> None:
    from kblink.models.encoder.int8_graph import ARCHITECTURES

    if model.config.model_type not in ARCHITECTURES or model.config.num_labels != 1:
        raise KblinkError(
            f"The reranker {name!r} must give one score, and have one of the architectures "
            f"{', '.join(ARCHITECTURES)}. Name another with `--set reranker.model=NAME`."
        )


def store_cross_encoder(model: Any, tokenizer: Any, folder: Path) -> None:
    from kblink.models.encoder.int8_graph import Dense, bert_graph

    if model.config.model_type == "bert":
        hidden, output = model.base_model.pooler.dense, model.classifier
    else:
        hidden, output = model.classifier.dense, model.classifier.out_proj
    head = [Dense(**arrays_of(hidden), has_tanh=True), Dense(**arrays_of(output), has_tanh=False)]
    graph = bert_graph(arrays_of(model.base_model), model.config, "cls", 1, head, for_pairs=True)
    (folder / GRAPH).write_bytes(graph.SerializeToString())
    store_tokenizer(tokenizer, MAX_TOKENS, folder)


class CrossEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        from tokenizers import Tokenizer

        self._session = open_graph(folder / GRAPH, threads)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))

    def __call__(self, phrases: Sequence[str], passages: Sequence[str]) -> np.ndarray:
        """A logit for each pair, the same whatever else is in the batch."""
        pairs = [self._tokenizer.encode(*pair) for pair in zip(phrases, passages, strict=True)]
        scores = np.zeros(len(pairs))
        for rows in equal_length_batches(np.array(list(map(len, pairs))), TOKENS_IN_A_BATCH):
            inputs = {
                "ids": np.array([pairs[row].ids for row in rows]),
                "kinds": np.array([pairs[row].type_ids for row in rows]),
            }
            scores[rows] = self._session.run(None, inputs)[0][:, 0]
        return scores


open_cross_encoder = lru_cache(maxsize=1)(CrossEncoder)
