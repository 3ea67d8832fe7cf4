"""Adapting a cross-encoder, so that a phrase's own entity outscores its nearest rivals."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kblink.models.encoder.fine_tuning import fine_tune, used_rows_only
from kblink.models.reranker.stored import MAX_TOKENS
from kblink.training.precision import mixed_precision

_GROUPS_IN_A_BATCH = 12
_PAIRS_PADDED_TOGETHER = 16


def adapt(
    model: Any,
    tokenizer: Any,
    groups: Sequence[tuple[str, Sequence[str]]],
    *,
    max_tokens: int,
    learning_rate: float,
    checkpoint: Path | None = None,
    progress: Callable[[str], None] = print,
) -> tuple[int, list[float]]:
    """Train on phrases, each with equally many passages of which the first is right.

    Returns how many phrases fitted in the budget of tokens, and each round's loss.
    """
    if not groups:
        return 0, []
    size = len(groups[0][1])
    phrases = [phrase for phrase, passages in groups for _ in passages]
    passages = [passage for _, own in groups for passage in own]
    options = {
        "truncation": True,
        "max_length": MAX_TOKENS,
        "padding": True,
        "return_tensors": "pt",
    }
    features = dict(tokenizer(phrases, passages, **options).to(model.device))
    lengths = features["attention_mask"].sum(dim=1).cpu().numpy()
    used = int(np.searchsorted(np.cumsum(lengths), max_tokens, side="right")) // size
    order = np.random.default_rng(0).permutation(used)
    batches = (
        np.array_split(order, used // _GROUPS_IN_A_BATCH) if used >= _GROUPS_IN_A_BATCH else []
    )

    def scores(rows: np.ndarray) -> Tensor:
        inputs = {name: values[rows, : lengths[rows].max()] for name, values in features.items()}
        return model(**inputs).logits[:, 0].float()

    def loss(batch: np.ndarray) -> Tensor:
        rows = (batch[:, None] * size + np.arange(size)).ravel()
        by_length = np.argsort(lengths[rows], kind="stable")
        chunks = np.array_split(rows[by_length], max(1, len(rows) // _PAIRS_PADDED_TOGETHER))
        with mixed_precision(model.device):
            found = torch.cat([scores(chunk) for chunk in chunks])[np.argsort(by_length)]
        return -found.view(-1, size).log_softmax(dim=1)[:, 0].mean()

    with used_rows_only(model, features):
        losses = fine_tune(model, loss, batches, learning_rate, checkpoint, progress)
    return sum(map(len, batches)), losses
