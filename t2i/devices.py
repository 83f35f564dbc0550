"""Where to compute, and in what precision."""

from functools import cache

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware itself computes in bfloat16. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # heeds ONEDNN_MAX_CPU_ISA
    return False


def batch_size(device: torch.device, on_cpu: int) -> int:
    """Small batches stay in a processor's cache, but leave a GPU idle."""
    return 8 * on_cpu if device.type == "cuda" else on_cpu


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
