"""A second frozen network, which sees shapes and kinds where the backbone sees mostly texture."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i import hub
from t2i.concepts.probe import IMAGENET_MEAN, IMAGENET_STD
from t2i.devices import has_bfloat16

PHOTO_PATCHES, SAMPLE_PATCHES = 9, 8  # a side; a cropped view covers 8 of a photo's 9


class Teacher(nn.Module):
    """DINOv2. Its features are only ever matched, never judged by a discriminator."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__()
        from transformers import Dinov2Model

        # The gradient of fused attention is several times slower on the CPU.
        attention = "eager" if device.type == "cpu" else "sdpa"
        self.network = hub.pretrained(Dinov2Model, name, "Training", attn_implementation=attention)
        self.to(device, torch.bfloat16 if has_bfloat16(device) else None)

    def forward(self, images: Tensor, patches: int) -> tuple[Tensor, Tensor]:
        """Return the features of each image (batch, feature) and of its patches (batch, feature, y, x)."""
        side = patches * self.network.config.patch_size
        mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        pixels = (F.interpolate(images, side, mode="bilinear") / 2 + 0.5 - mean) / std
        tokens = self.network(pixels.to(self.network.dtype)).last_hidden_state.float()
        return tokens[:, 0], tokens[:, 1:].unflatten(1, (patches, patches)).permute(0, 3, 1, 2)
