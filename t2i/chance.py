"""Weighted draws."""

import torch
from torch import Tensor


def draw_from(cumulative: Tensor, count: int, random: torch.Generator | None = None) -> Tensor:
    """Draw `count` positions along the last axis of summed odds. It is far faster than torch.multinomial."""
    drawn = torch.rand(*cumulative.shape[:-1], count, generator=random, dtype=cumulative.dtype)
    return torch.searchsorted(cumulative, drawn * cumulative[..., -1:], right=True)
