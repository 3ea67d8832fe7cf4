"""The training loop of pretrained transformers: the encoder and the cross-encoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kblink.training.batches import BatchSplitter
from kblink.training.checkpoints import Checkpoint
from kblink.training.fused_kernels import check_fused_kernels

_WARM_UP = 0.05
_STEPS_IN_A_ROUND = 40


def fine_tune(
    model: nn.Module,
    loss_of: Callable[[np.ndarray], Tensor],
    batches: Sequence[np.ndarray],
    learning_rate: float,
    checkpoint: Path | None,
    progress: Callable[[str], None],
) -> list[float]:
    """Take a step of AdamW on each batch, from where a killed attempt stopped. Returns losses."""
    fused = check_fused_kernels(next(model.parameters()).device)
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, fused=fused)
    saved = Checkpoint(checkpoint, [model], [optimiser])
    losses: list[float] = (saved.load() or {"loss": []})["loss"]
    model.eval()  # No dropout: on a CPU it costs a quarter of the time, and training is short.
    splitter = BatchSplitter(progress)

    def learn(batch: np.ndarray) -> float:
        loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    for first in range(len(losses) * _STEPS_IN_A_ROUND, len(batches), _STEPS_IN_A_ROUND):
        round_losses = []
        for step, batch in enumerate(batches[first : first + _STEPS_IN_A_ROUND], first):
            done = (step + 0.5) / len(batches)
            optimiser.param_groups[0]["lr"] = learning_rate * min(done / _WARM_UP, 1 - done)
            round_losses.append(splitter.learn(learn, batch))
            progress(f"adapting, step {step + 1:,} of {len(batches):,}")
        losses.append(round(float(np.mean(round_losses)), 4))
        saved.save({"loss": losses})
    return losses


@contextmanager
def used_rows_only(transformer: Any, features: dict[str, Any]) -> Iterator[None]:
    """Cut a model's token embeddings down to those in `features`, and renumber the tokens there.

    A multilingual model has 250,000, and each step would clear and update them all. Afterwards the
    trained rows go back into the whole table.
    """
    layer = transformer and transformer.get_input_embeddings()
    if not isinstance(layer, nn.Embedding) or (layer.padding_idx or 0) > 1:
        yield
        return
    table, tokens = layer.weight.data, features["input_ids"]
    # The first two keep their places, since a model finds padding by its id.
    used = torch.cat([torch.arange(2, device=tokens.device), tokens.ravel()]).unique()
    layer.weight, features["input_ids"] = (
        nn.Parameter(table[used]),
        torch.searchsorted(used, tokens),
    )
    try:
        yield
    finally:
        table[used] = layer.weight.data
        layer.weight = nn.Parameter(table)
