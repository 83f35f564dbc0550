"""The DAMSM's image encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def region_features(images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the frozen inputs: regions with their colours (batch, region, feature), and the whole."""
    colours = F.adaptive_avg_pool2d(images, 2 * features[2].shape[2])
    level = features[2].float().permute(0, 2, 3, 1)
    regions = [F.layer_norm(level, level.shape[3:]), 3 * F.pixel_unshuffle(colours, 2).permute(0, 2, 3, 1)]
    whole = features[3].float().mean((2, 3))
    return torch.cat(regions, 3).flatten(1, 2), F.layer_norm(whole, whole.shape[1:])


class ImageEncoder(nn.Module):
    def __init__(self, region_inputs: int, whole_inputs: int, width: int) -> None:
        super().__init__()
        self.local = nn.Linear(region_inputs, 2 * width)
        self.context = nn.Linear(whole_inputs, 2 * width)
        self.regions = nn.Linear(2 * width, width)
        self.whole = nn.Linear(4 * width, width)

    def forward(self, regions: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        """Return region vectors (batch, region, feature) and image vectors."""
        context = self.context(whole)
        hidden = F.silu(self.local(regions) + context[:, None])
        return self.regions(hidden), self.whole(torch.cat([hidden.mean(1), context], 1))
