"""Adapting a sentence encoder by contrastive training, so that an entity's texts lie together."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from kblink.models.encoder.fine_tuning import fine_tune, used_rows_only
from kblink.models.encoder.pretrained import embed, tokenised
from kblink.training.precision import mixed_precision

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_SCALE = 20.0
_TEXTS_PADDED_TOGETHER = {"cpu": 32, "cuda": 2048}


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
    if not batches:
        return []
    used = np.unique(np.concatenate(batches)[:, :2])
    features = tokenised(model, [texts[row] for row in used])  # Once, and kept on the device.

    def inputs(rows: np.ndarray) -> dict[str, Any]:
        if "attention_mask" not in features:  # Static embeddings have no rows to pick.
            return tokenised(model, [texts[row] for row in rows])
        at = torch.from_numpy(np.searchsorted(used, rows)).to(model.device)
        (filled,) = features["attention_mask"][at].any(dim=0).nonzero(as_tuple=True)
        return {k: v[at][:, filled] if isinstance(v, Tensor) else v for k, v in features.items()}

    def vectors(rows: np.ndarray) -> Tensor:
        """Embed each distinct text once, beside texts of like length."""
        distinct, which = np.unique(rows, return_inverse=True)
        order = np.argsort(lengths[distinct], kind="stable")
        together = _TEXTS_PADDED_TOGETHER[model.device.type]
        chunks = np.array_split(distinct[order], math.ceil(len(order) / together))
        embedded = torch.cat([embed(model, inputs(chunk)) for chunk in chunks])
        return embedded[torch.from_numpy(np.argsort(order)[which])]

    def loss(batch: np.ndarray) -> Tensor:
        with mixed_precision(model.device):
            left, right = vectors(batch[:, :2]).unbind(dim=1)
        same = (batch[:, None, :] == batch[None, :, :]).any(axis=2)
        return contrastive_loss(left, right, torch.from_numpy(same).to(left.device))

    transformers = (layer.auto_model for layer in model.children() if hasattr(layer, "auto_model"))
    with used_rows_only(next(transformers, None), features):
        return fine_tune(model, loss, batches, learning_rate, checkpoint, progress)
