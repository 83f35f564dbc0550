"""Where novel embeddings come from (Xie and Bao 3.1): prototypes, and Gaussian mixtures."""

import torch
from torch import Tensor, nn

from t2i.config import Sizes
from t2i.text import MAX_WORDS


class Mixture(nn.Module):
    """Full-covariance Gaussians on an embedding's first principal components."""

    centre: Tensor
    axes: Tensor
    weights: Tensor
    means: Tensor
    factors: Tensor

    def __init__(self, width: int, sizes: Sizes) -> None:
        super().__init__()
        kept = min(width, sizes.mixture)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(kept, width))
        self.register_buffer("weights", torch.zeros(sizes.clusters))
        self.register_buffer("means", torch.zeros(sizes.clusters, kept))
        self.register_buffer("factors", torch.zeros(sizes.clusters, kept, kept))  # Cholesky

    def sample(self, random: torch.Generator, cluster: int | None) -> tuple[Tensor, int]:
        if cluster is None:
            cluster = int(torch.multinomial(self.weights, 1, generator=random))
        point = self.means[cluster] + self.factors[cluster] @ torch.randn(len(self.axes), generator=random)
        return self.centre + point @ self.axes, cluster


class Sources(nn.Module):
    """A text embedding is the sentence vector beside the concept flags; an image's is its code."""

    codes: Tensor
    captions: Tensor

    def __init__(self, sizes: Sizes, concepts: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.zeros(sizes.prototypes, sizes.feature))
        self.register_buffer("captions", torch.zeros(sizes.prototypes, MAX_WORDS, dtype=torch.int32))
        self.text = Mixture(sizes.text + concepts, sizes)
        self.image = Mixture(sizes.feature, sizes)
