"""The DAMSM's image encoders. Each returns region vectors (batch, region, feature) and image vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LinearImageEncoder(nn.Module):
    """As published."""

    def __init__(self, region_inputs: int, whole_inputs: int, width: int) -> None:
        super().__init__()
        self.regions = nn.Linear(region_inputs, width, bias=False)
        self.whole = nn.Linear(whole_inputs, width)

    def forward(self, regions: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        return self.regions(regions), self.whole(whole)


class ImageEncoder(nn.Module):
    """A small backbone's regions do not know what they are part of, so each also sees the whole."""

    def __init__(self, region_inputs: int, whole_inputs: int, width: int) -> None:
        super().__init__()
        self.local = nn.Linear(region_inputs, 2 * width)
        self.context = nn.Linear(whole_inputs, 2 * width)
        self.regions = nn.Linear(2 * width, width)
        self.whole = nn.Linear(4 * width, width)

    def forward(self, regions: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        context = self.context(whole)
        hidden = F.silu(self.local(regions) + context[:, None])
        return self.regions(hidden), self.whole(torch.cat([hidden.mean(1), context], 1))
