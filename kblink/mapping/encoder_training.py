"""Adapting a sentence encoder by contrastive training, so that an entity's texts lie together."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from kblink.checkpoints import load_checkpoint, save_checkpoint
from kblink.text.encoder import embed

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_SCALE = 20.0
_WARM_UP = 0.05
# Most words are in only a few batches, so their vectors take longer steps.
_WORD_RATE_FACTOR = 20
_STEPS_IN_A_ROUND = 40
_TEXTS_PADDED_TOGETHER = 32


def contrastive_loss(left: Tensor, right: Tensor, same: Tensor) -> Tensor:
    """InfoNCE in both directions. Other pairs of the same entity are not negatives."""
    itself = torch.eye(len(left), dtype=torch.bool, device=left.device)
    logits = (_SCALE * left @ right.T).masked_fill(same & ~itself, -math.inf)
    return -(logits.log_softmax(dim=0) + logits.log_softmax(dim=1)).diagonal().mean() / 2


def adapt(
    model: "SentenceTransformer",
    texts: Sequence[str],
    lengths: np.ndarray,
    batches: Sequence[np.ndarray],
    *,
    learning_rate: float,
    checkpoint: Path | None = None,
    progress: Callable[[str], None] = print,
) -> list[float]:
    """Train on batches of rows (left text, right text, entity). Returns each round's loss."""
    optimisers = _optimisers(model)
    losses = (load_checkpoint(checkpoint, [model], optimisers) or {"loss": []})["loss"]
    model.eval()  # No dropout: on a CPU it costs a quarter of the time, and training is short.
    for first in range(len(losses) * _STEPS_IN_A_ROUND, len(batches), _STEPS_IN_A_ROUND):
        round_losses = []
        for step, batch in enumerate(batches[first : first + _STEPS_IN_A_ROUND], first):
            done = (step + 0.5) / len(batches)
            rate = learning_rate * min(done / _WARM_UP, 1 - done)
            left, right = _vectors(model, texts, lengths, batch[:, :2]).unbind(dim=1)
            same = (batch[:, None, :] == batch[None, :, :]).any(axis=2)
            loss = contrastive_loss(left, right, torch.from_numpy(same).to(left.device))
            model.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                sparse = isinstance(optimiser, torch.optim.SparseAdam)
                optimiser.param_groups[0]["lr"] = rate * (_WORD_RATE_FACTOR if sparse else 1)
                optimiser.step()
            round_losses.append(loss.item())
            progress(f"adapting, step {step + 1:,} of {len(batches):,}")
        losses.append(round(float(np.mean(round_losses)), 4))
        save_checkpoint(checkpoint, [model], optimisers, {"loss": losses})
    return losses


def _optimisers(model: nn.Module) -> list[torch.optim.Optimizer]:
    """The word vectors are half of a small model, so only those of the batch are updated."""
    tables = [module for module in model.modules() if isinstance(module, nn.Embedding)]
    words = max(tables, key=lambda table: table.num_embeddings, default=None)
    dense = [weight for weight in model.parameters() if words is None or weight is not words.weight]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(dense, fused=True)]
    if words is not None:
        words.sparse = True
        optimisers.append(torch.optim.SparseAdam([words.weight]))
    return optimisers


def _vectors(
    model: "SentenceTransformer", texts: Sequence[str], lengths: np.ndarray, rows: np.ndarray
) -> Tensor:
    """Embed each distinct text once, beside texts of like length."""
    distinct, which = np.unique(rows, return_inverse=True)
    order = np.argsort(lengths[distinct], kind="stable")
    parts = np.array_split(distinct[order], math.ceil(len(order) / _TEXTS_PADDED_TOGETHER))
    vectors = torch.cat([embed(model, [texts[row] for row in part]) for part in parts])
    return vectors[torch.from_numpy(np.argsort(order)[which])]
