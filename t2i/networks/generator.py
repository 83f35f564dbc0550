"""What all generators share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i.config import Sizes


class Stage(NamedTuple):
    features: Tensor  # batch, channel, y, x
    image: Tensor  # batch, 3, y, x; nominally -1 to 1
    attention: Tensor | None = None  # batch, y, x, 1 + word, on the stage before; the first is for no word


class Generator(nn.Module):
    """Called with a Text, a code, z and one noise map (batch, 1, side, side) for each of `noise_sides`.

    It returns its stages, smallest first. Without image codes, the code is plain noise.
    """

    noise_sides: tuple[int, ...] = ()

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def freeze(self) -> None:
        """Prepare for generating only. The weights must not change afterwards."""
        self.eval().requires_grad_(False)


def doubling_kernel(weight: Tensor) -> Tensor:
    """Return the 4×4 transposed kernel equal to nearest ×2 and then a 3×3 one, at 4/9 the cost."""
    padded = F.pad(weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
    rows = padded[:, :, 1:] + padded[:, :, :-1]
    return (rows[..., 1:] + rows[..., :-1]).contiguous(memory_format=torch.channels_last)


def glu(x: Tensor) -> Tensor:
    """F.glu is four times slower on narrow channels-last maps, and its gradient loses that layout."""
    value, gate = x.chunk(2, 1)
    return value * gate.sigmoid() if x.requires_grad else gate.clone().sigmoid_().mul_(value)
