"""Mixed precision for builds. Answers never use it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    can_ask = hasattr(torch.cpu, "get_capabilities")  # Older releases of torch lack it.
    return can_ask and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Matrix products in bfloat16 where the device has it."""
    with ExitStack() as stack:
        if has_bfloat16(device):
            stack.enter_context(torch.autocast(device.type, torch.bfloat16))
            if device.type == "cpu":  # Its fused attention is slow on short texts in bfloat16.
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        yield
