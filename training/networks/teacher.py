"""A second frozen network, which sees shapes and kinds where the backbone sees mostly texture."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
lazy from transformers import Dinov2Model

from t2i import hub
from t2i.concepts.probe import IMAGENET_MEAN, IMAGENET_STD
from t2i.devices import has_bfloat16

PHOTO_PATCHES, SAMPLE_PATCHES = 9, 8  # a side; a cropped view covers 8 of a photo's 9
SHARPNESS = 10
LEVELS = 3
Seen = tuple[Tensor, list[Tensor]]


class Teacher(nn.Module):
    """DINOv2."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__()
        # The gradient of fused attention is several times slower on the CPU.
        attention = "eager" if device.type == "cpu" else "sdpa"
        self.network = hub.pretrained(Dinov2Model, name, "Training", attn_implementation=attention)
        self.network.to(device, torch.bfloat16 if has_bfloat16(device) else None)
        self.mean, self.std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)[..., None, None]

    def forward(self, images: Tensor, patches: int) -> Seen:
        """Return each image's features, and its patches' (batch, feature, y, x) at rising depths."""
        side = patches * self.network.config.patch_size
        pixels = (F.interpolate(images, side, mode="bilinear") / 2 + 0.5 - self.mean) / self.std
        states = self.network(pixels.to(self.network.dtype), output_hidden_states=True).hidden_states
        depths = [(len(states) - 1) * (level + 1) // LEVELS for level in range(LEVELS)]
        levels = [self.network.layernorm(states[depth]).float() for depth in depths]
        grids = [tokens[:, 1:].unflatten(1, (patches, patches)).permute(0, 3, 1, 2) for tokens in levels]
        return levels[-1][:, 0], grids


class Kinds(nn.Module):
    """Tells a picture's things by the mean direction of their photos in the teacher's features."""

    centre: Tensor
    directions: Tensor
    columns: Tensor

    def __init__(self, features: Tensor, photo_concepts: Tensor, columns: list[int]) -> None:
        """`columns` are the things among the concepts."""
        super().__init__()
        unit = F.normalize(features.float())
        self.register_buffer("centre", unit.mean(0))
        self.register_buffer("columns", torch.tensor(columns, dtype=torch.long))
        self.register_buffer(
            "directions", F.normalize(photo_concepts[:, columns].float().T @ (unit - self.centre))
        )

    def forward(self, features: Tensor, concepts: Tensor) -> Tensor:
        """Return each picture's cross-entropy against the things that it should show."""
        cosines = F.normalize(F.normalize(features) - self.centre) @ self.directions.T
        wanted = F.normalize(concepts[:, self.columns].float(), p=1)
        return -(wanted * (SHARPNESS * cosines.float()).log_softmax(1)).sum(1)
