"""The frozen network behind the image codes, the DAMSM and the discriminator."""

from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from t2i import hub
from t2i.devices import best_device


class Backbone(nn.Module):
    """A timm ResNet or EfficientNet with its batch norms folded in. It never enters training mode."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        network = hub.timm_network(name, "Finding a photo's image code")
        fold_batch_norms(network)
        if best_device().type == "cpu":
            unstride_depthwise(network)
        if hasattr(network, "layer1"):
            stem = [network.conv1, network.bn1, network.act1, network.maxpool]
            levels = [[*stem, network.layer1], [network.layer2], [network.layer3], [network.layer4]]
        else:
            blocks = list(network.blocks)
            stem = [network.conv_stem, network.bn1]
            levels = [[*stem, *blocks[:2]], blocks[2:3], blocks[3:5], blocks[5:]]
        self.levels = nn.ModuleList(nn.Sequential(*level) for level in levels)
        for key, offset in (("mean", 1), ("std", 0)):  # for pixels from -1 to 1
            values = torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1)
            self.register_buffer(key, 2 * values - offset)
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        self.channels = [level.shape[1] for level in self(torch.zeros(1, 3, 32, 32))]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor, depth: int = 4) -> list[Tensor]:
        """Return the features at strides 4, 8, 16 and 32, or the first `depth` of them."""
        features = [(images - self.mean) / self.std]
        for level in self.levels[:depth]:
            features.append(level(features[-1]))
        return features[1:]


def unstride_depthwise(network: nn.Module) -> None:
    """Convolve everywhere and then skip pixels: on the CPU, the strided gradient is 20 times slower."""
    for parent in list(network.modules()):
        for name, conv in list(parent.named_children()):
            if isinstance(conv, nn.Conv2d) and conv.groups > 1 and conv.stride == (2, 2):
                conv.stride = (1, 1)
                setattr(parent, name, nn.Sequential(conv, nn.AvgPool2d(1, 2)))


def fold_batch_norms(network: nn.Module) -> None:
    for parent in list(network.modules()):
        children: list[tuple[str, Any]] = list(parent.named_children())
        for (_, conv), (second, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):  # DETR's frozen ones too
                statistics = norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    *statistics,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, second, getattr(norm, "act", nn.Identity()))
