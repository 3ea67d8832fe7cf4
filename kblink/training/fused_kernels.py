"""Tries a GPU's fused kernels before training, and leaves those that fail to plain torch."""

import logging
from collections.abc import Callable
from functools import cache

import torch

from kblink.training.precision import mixed_precision


@cache
def check_fused_kernels(device: torch.device) -> bool:
    """Switch off cuDNN and fused attention if they fail, and return whether fused Adam works."""
    if device.type == "cuda":
        if not works("cuDNN", _lstm, device):
            torch.backends.cudnn.enabled = False
        if not works("fused attention", _attention, device):
            torch.backends.cuda.enable_flash_sdp(False)
            torch.backends.cuda.enable_mem_efficient_sdp(False)
            torch.backends.cuda.enable_cudnn_sdp(False)
    return works("fused Adam", _adam, device)


def works(what: str, trial: Callable[[torch.device], torch.Tensor], device: torch.device) -> bool:
    """Whether a trial runs and gives finite numbers. It draws on no seed of the training."""
    try:
        with torch.random.fork_rng([]):
            if trial(device).isfinite().all():
                return True
        warn_of_fallback(what, "its result is not finite")
    except RuntimeError as error:
        warn_of_fallback(what, error)
    return False


def warn_of_fallback(what: str, cause: object) -> None:
    first_line = str(cause).strip().partition("\n")[0].rstrip(".")
    logging.getLogger(__name__).warning(
        "warning: %s failed (%s), so plain torch trains, more slowly.", what, first_line
    )


def _adam(device: torch.device) -> torch.Tensor:
    weight = torch.ones(4, device=device, requires_grad=True)
    weight.sum().backward()
    torch.optim.Adam([weight], fused=True).step()
    return weight


def _lstm(device: torch.device) -> torch.Tensor:
    inputs = torch.ones(3, 2, 8, device=device, requires_grad=True)
    with mixed_precision(device):
        states, _ = torch.nn.LSTM(8, 8).to(device)(inputs)
    return torch.autograd.grad(states.sum(), inputs)[0]


def _attention(device: torch.device) -> torch.Tensor:
    tokens = torch.ones(1, 2, 8, 32, device=device, dtype=torch.float16, requires_grad=True)
    attended = torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens)
    return torch.autograd.grad(attended.sum(), tokens)[0]
