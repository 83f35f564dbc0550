"""The frozen networks under the DAMSM's image encoder. Each gives region features and whole features."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i import hub
from t2i.networks.backbone import Backbone, fold_batch_norms

INCEPTION = "timm/inception_v3.tv_in1k"


def region_features(images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
    """From a Backbone's features: regions with their colours (batch, region, feature), and the whole."""
    colours = F.adaptive_avg_pool2d(images, 2 * features[2].shape[2])
    level = features[2].float().permute(0, 2, 3, 1)
    regions = [F.layer_norm(level, level.shape[3:]), 3 * F.pixel_unshuffle(colours, 2).permute(0, 2, 3, 1)]
    whole = features[3].float().mean((2, 3))
    return torch.cat(regions, 3).flatten(1, 2), F.layer_norm(whole, whole.shape[1:])


class BackbonePerceiver(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.backbone = Backbone(name)
        self.widths = self.backbone.channels[2] + 12, self.backbone.channels[3]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = F.adaptive_avg_pool2d(images, 128)
        return region_features(images, self.backbone(images))


def inception_network() -> Any:
    network = hub.timm_network(INCEPTION, "This step")
    fold_batch_norms(network)
    return network.requires_grad_(False).to(memory_format=torch.channels_last)


class InceptionPerceiver(nn.Module):
    """AttnGAN's: the 17×17 map of Mixed_6e, and the pooled last one."""

    widths = 768, 2048

    def __init__(self) -> None:
        super().__init__()
        self.network = inception_network()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        regions = self.network.forward_preaux(F.interpolate(images, 299, mode="bilinear"))
        whole = self.network.forward_postaux(regions).float().mean((2, 3))
        return regions.float().permute(0, 2, 3, 1).flatten(1, 2), whole


def new_perceiver(name: str) -> BackbonePerceiver | InceptionPerceiver:
    return InceptionPerceiver() if name == INCEPTION else BackbonePerceiver(name)
