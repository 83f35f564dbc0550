"""A detector that names a photo's sub-folder: a linear probe on frozen features."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
lazy from transformers import Dinov2Model

from t2i import hub
from t2i.concepts.detector import Concept
from t2i.devices import autocast, best_device
from t2i.images import square

INPUT_SIZE = 126
LEAST_PROBABILITY = 0.4
LEAST_PLACE_PROBABILITY = 0.6
LEAST_BACKGROUND = 0.2  # of the photo, for its place to be told
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@cache
def load_backbone(name: str) -> nn.Module:
    backbone: nn.Module = hub.pretrained(Dinov2Model, name, "Recognising a photo's subject")
    return backbone.to(best_device())


@torch.no_grad()
def embed(backbone: str, images: Sequence[Image.Image], regions: NDArray[np.bool_] | None = None) -> Tensor:
    """Return a unit vector for each image's central square, or for its regions (..., image, y, x)."""
    size = (INPUT_SIZE, INPUT_SIZE)
    small = [square(i, INPUT_SIZE) if regions is None else i.resize(size, reducing_gap=2) for i in images]
    pixels = np.array(small) / 255
    batch = torch.from_numpy((pixels - IMAGENET_MEAN) / IMAGENET_STD).float().permute(0, 3, 1, 2)
    with autocast(best_device()):
        tokens = load_backbone(backbone)(batch.to(best_device())).last_hidden_state.float().cpu()
    if regions is None:
        return F.normalize(tokens[:, 0])
    weights = F.adaptive_avg_pool2d(torch.from_numpy(regions).float(), math.isqrt(tokens.shape[1] - 1))
    return F.normalize((weights.flatten(-2)[..., None, :] @ tokens[:, 1:])[..., 0, :], dim=-1)


class FolderProbe(nn.Module):
    """A photo is foreign when its features lie far from the mean of every class."""

    means: Tensor
    least_similarity: Tensor

    def __init__(self, backbone: str, classes: list[str], width: int) -> None:
        super().__init__()
        self.backbone, self.classes = backbone, classes
        self.linear = nn.Linear(width, len(classes))
        self.register_buffer("means", torch.zeros(len(classes), width))
        self.register_buffer("least_similarity", torch.zeros(()))

    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept] | None]:
        return self._name(embed(self.backbone, images), LEAST_PROBABILITY)

    def regions(self, images: Sequence[Image.Image], masks: NDArray[np.bool_]) -> list[list[list[Concept]]]:
        """For a probe fitted on regions: name each of `masks` (region, image, y, x), or stay silent."""
        return [
            [
                [replace(c, mask=mask, role="extra") for c in found or [] if mask.mean() >= LEAST_BACKGROUND]
                for found, mask in zip(self._name(features, LEAST_PLACE_PROBABILITY), own, strict=True)
            ]
            for features, own in zip(embed(self.backbone, images, masks), masks, strict=True)
        ]

    @torch.no_grad()
    def _name(self, features: Tensor, least: float) -> list[list[Concept] | None]:
        familiar = (features @ self.means.T).amax(1) >= self.least_similarity
        scores, best = self.linear(features).softmax(1).max(1)
        named = [
            [Concept(self.classes[index], score)] if score >= least else []
            for score, index in zip(scores.tolist(), best.tolist(), strict=True)
        ]
        return [found if known else None for found, known in zip(named, familiar, strict=True)]
