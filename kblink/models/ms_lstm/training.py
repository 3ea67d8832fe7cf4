"""Training and running MS-LSTM, on arrays."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kblink.kernels.ragged import TOKENS_IN_A_BATCH, equal_length_batches, padded, pieces
from kblink.models.ms_lstm.network import PAD, MultiSenseLstm
from kblink.training.batches import BatchSplitter
from kblink.training.checkpoints import Checkpoint
from kblink.training.cuda_graphs import CudaGraphStep
from kblink.training.fused_kernels import check_fused_kernels
from kblink.training.lazy_adam import LazyAdam
from kblink.training.precision import mixed_precision

Texts = Sequence[Sequence[int]]

# cuDNN may run the LSTM in float16, where small gradients vanish. Adam ignores the scale.
_LOSS_SCALE = 256.0
# A GPU records a step for each width of batch, so widths are rounded up to one of these.
_WIDTHS = np.array([1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 10_000])

_LAZY_ON = ("cpu",)
"""Where only a batch's words are updated. A GPU updates all, which a CUDA graph can replay."""


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    learning_rate: float
    batch_size: int
    epochs: int
    max_steps: int
    patience: int
    sense_step: float
    word_dropout: float
    decay: bool
    normalise: bool
    seed: int


def train(
    model: MultiSenseLstm,
    texts: Texts,
    targets: np.ndarray,
    options: Hyperparameters,
    *,
    validate: Callable[[], float] | None = None,
    checkpoint: Path | None = None,
    progress: Callable[[str], None] = print,
) -> dict[str, list[float]]:
    """Minimise eq. 3, leave the model at its best epoch by `validate`, and return the curves."""
    device = model.w.device
    lengths = np.array([len(text) for text in texts])
    words = torch.from_numpy(padded(texts, lengths.max(), PAD)).to(device)
    wanted = torch.from_numpy(targets).to(device)
    optimisers = _optimisers(model)
    per_epoch = math.ceil(len(texts) / options.batch_size)
    steps = min(options.epochs * per_epoch, options.max_steps or math.inf)
    best, splitter = copy.deepcopy(model), BatchSplitter(progress)
    saved = Checkpoint(checkpoint, [model, best], optimisers)
    curves = saved.load() or {"loss": [], "held-out MRR": []}
    losses, scores = curves["loss"], curves["held-out MRR"]

    def descend(rows: Tensor, width: int) -> Tensor:
        batch = _drop_words(words[rows, :width], options.word_dropout)
        with mixed_precision(device):
            predicted = model(batch).float()
        loss = mean_squared_error(
            normalize(predicted) if options.normalise else predicted, wanted[rows]
        )
        model.zero_grad()
        (_LOSS_SCALE * loss).backward()
        for optimiser in optimisers:
            optimiser.step()
        if options.sense_step:
            model.update_senses(batch, options.sense_step)
        return loss.detach()

    run = CudaGraphStep(descend) if words.is_cuda else descend

    def learn(rows: np.ndarray) -> float:
        width = lengths[rows].max()
        if words.is_cuda:
            width = _WIDTHS[np.searchsorted(_WIDTHS, width)]
        return run(torch.from_numpy(rows).to(device), int(width)).item()

    for epoch in range(len(losses), math.ceil(steps / per_epoch)):
        if options.patience and scores and epoch - 1 - np.argmax(scores) >= options.patience:
            break
        torch.manual_seed(options.seed + epoch)
        random = np.random.default_rng([options.seed, epoch])
        batches = _buckets(lengths, options.batch_size, random)[: int(steps - epoch * per_epoch)]
        model.train()
        total = 0.0
        for step, rows in enumerate(batches, epoch * per_epoch):
            rate = options.learning_rate * (min(1, 2 - 2 * step / steps) if options.decay else 1)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"].fill_(rate)
            total += splitter.learn(learn, rows)
            progress(f"epoch {epoch + 1}, step {step + 1:,} of at most {steps:,}")
        losses.append(round(total / len(batches), 5))
        if validate:
            scores.append(round(validate(), 5))
        if not (scores and options.patience) or scores[-1] >= max(scores):
            best.load_state_dict(model.state_dict())
        saved.save(curves)
    model.load_state_dict(best.state_dict())
    return {name: values for name, values in curves.items() if values}


def _optimisers(model: MultiSenseLstm) -> list[torch.optim.Optimizer]:
    """Adam, lazy for the word tables on a CPU. A CUDA graph needs the rate to be a tensor."""
    device, rate = model.w.device, torch.tensor(1e-3, device=model.w.device)
    model.generic.sparse = model.senses.sparse = device.type in _LAZY_ON
    tables = [model.generic.weight, model.senses.weight] if model.senses.sparse else []
    dense = [p for p in model.parameters() if all(p is not table for table in tables)]
    fused = check_fused_kernels(device)
    adam = torch.optim.Adam(dense, rate, fused=fused, capturable=device.type == "cuda")
    return [LazyAdam(tables, rate), adam] if tables else [adam]


def mean_squared_error(predicted: Tensor, wanted: Tensor) -> Tensor:
    """The loss of eq. 3."""
    return (wanted - predicted).square().sum(dim=1).mean()


@torch.no_grad()
def predict(model: MultiSenseLstm, texts: Texts) -> np.ndarray:
    """A point for each text; the origin for one with no known word."""
    model.eval()
    points = np.zeros((len(texts), model.output.out_features))
    lengths = np.array([len(text) for text in texts])
    for rows in equal_length_batches(lengths, TOKENS_IN_A_BATCH[model.w.device.type]):
        if texts[rows[0]]:
            words = torch.tensor([texts[row] for row in rows], device=model.w.device)
            points[rows] = model(words).cpu().numpy()
    return points


def _buckets(lengths: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Shuffled batches of texts of about one length."""
    batches = pieces(np.argsort(lengths * random.uniform(0.85, 1.15, len(lengths))), size)
    return [batches[number] for number in random.permutation(len(batches))]


def _drop_words(words: Tensor, share: float) -> Tensor:
    """Leave random words out of the longer texts, and close the gaps."""
    if not share or words.shape[1] < 4:
        return words.long()
    kept = (words != PAD) & (torch.rand(words.shape, device=words.device) >= share)
    closed = (words * kept).gather(1, (~kept).byte().argsort(dim=1, stable=True))
    width = words.shape[1] if words.is_cuda else max(1, int(kept.sum(dim=1).max()))
    return closed[:, :width].long()
