"""Image codes: whitened principal components of frozen features and of colour."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i.config import GRID, Sizes

COLOUR_CHANNELS = 3  # the last of the grid's


class Whitening(nn.Module):
    mean: Tensor
    matrix: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("matrix", torch.zeros(inputs, outputs))

    def fit(self, samples: Tensor) -> None:
        samples = samples.flatten(0, -2).cpu().double()
        variances, axes = torch.linalg.eigh(samples.T.cov())
        kept = self.matrix.shape[1]
        self.mean.copy_(samples.mean(0))
        self.matrix.copy_(axes[:, -kept:] / (variances[-kept:] + 1e-5 * variances[-1]).sqrt())

    def forward(self, samples: Tensor) -> Tensor:
        return (samples - self.mean) @ self.matrix


class CodeBasis(nn.Module):
    def __init__(self, channels: list[int], sizes: Sizes) -> None:
        super().__init__()
        self.parts = nn.ModuleList([
            Whitening(channels[2], sizes.grid_code - COLOUR_CHANNELS),
            Whitening(3, COLOUR_CHANNELS),
            Whitening(channels[3], sizes.global_code),
        ])  # fmt: skip

    def fit(self, batches: list[list[Tensor]]) -> None:
        for part, samples in zip(cast(list[Whitening], self.parts), zip(*batches, strict=True), strict=True):
            part.fit(torch.cat(samples))

    def forward(self, described: list[Tensor]) -> Tensor:
        shape, colour, overall = (part(x) for part, x in zip(self.parts, described, strict=True))
        return torch.cat([torch.cat([shape, colour], 3).permute(0, 3, 1, 2).flatten(1), overall], 1)


def describe(images: Tensor, features: list[Tensor]) -> list[Tensor]:
    """Return what the three parts of a code are made from, channels last."""

    def root(x: Tensor) -> Tensor:  # tames rare, strong activations
        return x.sign() * x.abs().sqrt()

    return [
        F.adaptive_avg_pool2d(root(features[2].float()), GRID).permute(0, 2, 3, 1),
        F.adaptive_avg_pool2d(images, GRID).permute(0, 2, 3, 1),
        root(features[3].float().mean((2, 3))),
    ]
