"""The published networks: AttnGAN (Xu et al.), HDGAN (Zhang et al. 2018) and GAN-CLS (Reed et al. 2016)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i.config import Sizes
from t2i.networks.backbone import fold_batch_norms
from t2i.networks.generator import Generator, Stage, doubling_kernel, glu
from t2i.networks.text_encoder import Text


class Glu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return glu(x)


class Doubling(nn.Conv2d):
    """Nearest ×2, and then the convolution."""

    kernel: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        kernel = doubling_kernel(self.weight) if self.kernel is None else self.kernel
        return F.conv_transpose2d(x, kernel, self.bias, stride=2, padding=1)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [conv, nn.BatchNorm2d(conv.out_channels)]


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    return normed(nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False))


def bottleneck(width: int, slope: float = 0) -> nn.Module:
    """The residual block of GAN-CLS."""
    inner, act = width // 4, nn.LeakyReLU(slope)
    return Residual(
        *conv(width, inner, 1), act, *conv(inner, inner), nn.LeakyReLU(slope), *conv(inner, width)
    )


def initialise(network: nn.Module, orthogonal: bool) -> None:
    """AttnGAN starts from orthogonal weights, and the other two from DCGAN's."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            if orthogonal:
                nn.init.orthogonal_(layer.weight)
            else:
                nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Published(Generator):
    """The code is the noise of conditioning augmentation."""

    augmentation: nn.Module  # gives a mean beside a log-variance

    def condition(self, text: Text, code: Tensor, z: Tensor) -> Tensor:
        mean, log_variance = self.augmentation(text.sentence).float().chunk(2, 1)
        return torch.cat([mean + code * (log_variance / 2).exp(), z], 1)

    def divergence(self, text: Text) -> Tensor:
        """Return the condition's KL divergence from a standard normal, as a mean over its dimensions."""
        mean, log_variance = self.augmentation(text.sentence).float().chunk(2, 1)
        return (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2

    def freeze(self) -> None:
        super().freeze()
        fold_batch_norms(self)
        for layer in self.modules():
            if isinstance(layer, Doubling):
                layer.kernel = doubling_kernel(layer.weight.detach())


def square(x: Tensor) -> Tensor:
    return x.unflatten(1, (-1, 4, 4)).contiguous(memory_format=torch.channels_last)


def up_block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(*normed(Doubling(inputs, 2 * outputs, 3, bias=False)), Glu())


class Refinement(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        both = 2 * sizes.width
        self.words = nn.Linear(sizes.text, sizes.width, bias=False)
        residuals = (
            Residual(*conv(both, 2 * both), Glu(), *conv(both, both)) for _ in range(sizes.residuals)
        )
        self.body = nn.Sequential(*residuals, up_block(both, sizes.width))

    def forward(self, x: Tensor, text: Text) -> tuple[Tensor, Tensor]:
        pixels, words = x.permute(0, 2, 3, 1), self.words(text.words)[:, None]  # batch, y, x or word, channel
        attention = (pixels @ words.mT + text.mask.to(x.dtype).log()[:, None, None]).softmax(3)
        joined = torch.cat([pixels, attention.to(x.dtype) @ words], 3).permute(0, 3, 1, 2)
        return self.body(joined), F.pad(attention, (1, 0))


class AttnGan(Published):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        first = 16 * sizes.width
        self.augmentation = nn.Sequential(nn.Linear(sizes.text, 4 * sizes.code), Glu())
        self.spread = nn.Sequential(
            nn.Linear(sizes.code + sizes.noise, 32 * first, bias=False), nn.BatchNorm1d(32 * first), Glu()
        )
        self.ups = nn.Sequential(*(up_block(first >> i, first >> (i + 1)) for i in range(4)))
        self.refinements = nn.ModuleList([Refinement(sizes), Refinement(sizes)])
        self.heads = nn.ModuleList(nn.Conv2d(sizes.width, 3, 3, padding=1, bias=False) for _ in range(3))
        initialise(self, orthogonal=True)

    def forward(self, text: Text, code: Tensor, z: Tensor, noise: Sequence[Tensor]) -> list[Stage]:
        maps = [(self.ups(square(self.spread(self.condition(text, code, z)))), None)]
        for refinement in self.refinements:
            maps.append(refinement(maps[-1][0], text))
        return [Stage(x, head(x).float().tanh(), a) for head, (x, a) in zip(self.heads, maps, strict=True)]


class HdGan(Published):
    """One stream from 4 to 256 px, with side outputs."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)

        def reflected(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect", bias=False)

        width = 8 * sizes.width
        self.augmentation = nn.Sequential(nn.Linear(sizes.text, 2 * sizes.code), nn.LeakyReLU(0.2))
        self.spread = nn.Sequential(
            nn.Linear(sizes.code + sizes.noise, 16 * width), nn.BatchNorm1d(16 * width)
        )
        self.scales, self.heads = nn.ModuleDict(), nn.ModuleDict()
        for side in (4, 8, 16, 32, 64, 128, 256):
            layers: list[nn.Module] = [nn.Upsample(scale_factor=2)] if side > 4 else []
            if side in (8, 32, 128, 256):
                layers += [*normed(reflected(width, width // 2)), nn.ReLU()]
                width //= 2
            for _ in range(sizes.residuals):
                layers += [
                    Residual(*normed(reflected(width, width)), nn.ReLU(), *normed(reflected(width, width)))
                ]
            self.scales[str(side)] = nn.Sequential(*layers)
            if side >= 64:
                self.heads[str(side)] = reflected(width, 3)
        initialise(self, orthogonal=False)

    def forward(self, text: Text, code: Tensor, z: Tensor, noise: Sequence[Tensor]) -> list[Stage]:
        x, stages = square(self.spread(self.condition(text, code, z))), []
        for side, scale in self.scales.items():
            x = scale(x)
            if side in self.heads:
                stages.append(Stage(x, self.heads[side](x).float().tanh()))
        return stages


class DcGan(Published):
    """64 px. It has no conditioning augmentation, so the code's length is only that of its text input."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)

        def up(inputs: int, outputs: int) -> list[nn.Module]:
            return normed(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False))

        width = sizes.width
        self.sentence = nn.Sequential(nn.Linear(sizes.text, sizes.code), nn.LeakyReLU(0.2))
        self.spread = nn.Linear(sizes.code + sizes.noise, 16 * 8 * width, bias=False)
        self.body = nn.Sequential(
            nn.BatchNorm2d(8 * width), bottleneck(8 * width), nn.ReLU(),
            *up(8 * width, 4 * width), bottleneck(4 * width), nn.ReLU(),
            *up(4 * width, 2 * width), nn.ReLU(),
            *up(2 * width, width), nn.ReLU(),
        )  # fmt: skip
        self.head = nn.ConvTranspose2d(width, 3, 4, 2, 1)
        initialise(self, orthogonal=False)

    def divergence(self, text: Text) -> Tensor:
        return text.sentence.new_zeros(())

    def forward(self, text: Text, code: Tensor, z: Tensor, noise: Sequence[Tensor]) -> list[Stage]:
        x = self.body(square(self.spread(torch.cat([self.sentence(text.sentence).float(), z], 1))))
        return [Stage(x, self.head(x).float().tanh())]


def tower(widths: Sequence[int], kernel: int = 4) -> list[nn.Module]:
    """The part of a discriminator that halves the picture once for each width."""
    layers: list[nn.Module] = [nn.Conv2d(3, widths[0], kernel, 2, 1, bias=False), nn.LeakyReLU(0.2)]
    for inputs, outputs in pairwise(widths):
        layers += [*conv(inputs, outputs, kernel, 2), nn.LeakyReLU(0.2)]
    return layers


class DcFeatures(nn.Sequential):
    """GAN-CLS's discriminator up to its last convolution before the text."""

    def __init__(self, width: int) -> None:
        layers = tower([width, 2 * width, 4 * width, 8 * width])[:-1]
        super().__init__(*layers, bottleneck(8 * width, 0.2), nn.LeakyReLU(0.2))

    def phi(self, pictures: Tensor) -> Tensor:
        """Return the φ(v) of Xie and Bao for pictures of any size."""
        return self(F.adaptive_avg_pool2d(pictures, 64)).flatten(1)
