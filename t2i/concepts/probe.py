"""A detector that names a photo's sub-folder: a linear probe on frozen features."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from t2i import hub
from t2i.concepts.detector import Concept
from t2i.devices import autocast, best_device
from t2i.images import square

INPUT_SIZE = 126
LEAST_PROBABILITY = 0.4
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@cache
def load_backbone(name: str) -> nn.Module:
    folder = hub.fetch(name, "Recognising a photo's subject")
    from transformers import Dinov2Model

    backbone: nn.Module = Dinov2Model.from_pretrained(folder, use_safetensors=True)
    return backbone.eval().to(best_device())


@torch.no_grad()
def embed(backbone: str, images: Sequence[Image.Image]) -> Tensor:
    """Return a unit vector for each image."""
    pixels = np.stack([np.asarray(square(image, INPUT_SIZE)) for image in images]) / 255
    batch = torch.from_numpy((pixels - IMAGENET_MEAN) / IMAGENET_STD).float().permute(0, 3, 1, 2)
    with autocast(best_device()):
        features = load_backbone(backbone)(batch.to(best_device())).pooler_output
    return F.normalize(features.float().cpu())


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

    @torch.no_grad()
    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept] | None]:
        features = embed(self.backbone, images)
        familiar = (features @ self.means.T).amax(1) >= self.least_similarity
        scores, best = self.linear(features).softmax(1).max(1)
        named = [
            [Concept(self.classes[index], score)] if score >= LEAST_PROBABILITY else []
            for score, index in zip(scores.tolist(), best.tolist(), strict=True)
        ]
        return [found if known else None for found, known in zip(named, familiar, strict=True)]
