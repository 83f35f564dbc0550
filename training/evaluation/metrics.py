"""Figures from features."""

import torch
from torch import Tensor
from torch.nn import functional as F


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Between Gaussians fitted to two sets of features (Heusel et al. 2017)."""
    a, b = a.double(), b.double()
    # With covariances AᵀA and BᵀB, the trace of their product's root is the nuclear norm of ABᵀ.
    root_a, root_b = (torch.linalg.qr((x - x.mean(0)) / (len(x) - 1) ** 0.5, "r").R for x in (a, b))
    spread = root_a.square().sum() + root_b.square().sum() - 2 * torch.linalg.svdvals(root_a @ root_b.T).sum()
    return float((a.mean(0) - b.mean(0)).square().sum() + spread)


def inception_score(probabilities: Tensor) -> float:
    """Over all the samples as one split (Salimans et al. 2016)."""
    entropy = torch.special.entr
    return float((entropy(probabilities.mean(0)).sum() - entropy(probabilities).sum(1).mean()).exp())


def nearest_distance(queries: Tensor, references: Tensor) -> float:
    """The median cosine distance to the nearest reference."""
    unit = F.normalize(references)
    nearest = [(F.normalize(part) @ unit.T).amax(1) for part in queries.split(1024)]
    return float(1 - torch.cat(nearest).median())


def spread_within(features: Tensor, groups: Tensor) -> float:
    """The mean cosine distance between two members of one group."""
    unit = F.normalize(features)
    same = (groups[:, None] == groups).fill_diagonal_(False)
    return float((1 - unit @ unit.T)[same].mean())


def layout(thumbnails: Tensor) -> Tensor:
    """Where a picture is light and dark, whatever its colour."""
    grey = F.avg_pool2d(thumbnails.mean(1), 2).flatten(1)
    return grey - grey.mean(1, keepdim=True)
