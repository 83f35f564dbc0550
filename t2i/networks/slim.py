"""The slim three-stage attentional generator (Dong et al. eq. 2): 64, 128 and 256 px."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i.config import GRID, Sizes
from t2i.networks.generator import Generator, Stage, doubling_kernel, glu
from t2i.networks.text_encoder import Text

STYLE_CHANNELS = 32  # of the first feature map; the others are the code's grid


class Block(nn.Module):
    """3×3 convolution, noise, batch norm whose scale and shift come from the style, and GLU."""

    def __init__(self, inputs: int, outputs: int, style: int, up: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, 2 * outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(2 * outputs, affine=False)
        self.modulation = nn.Linear(style, 4 * outputs)
        nn.init.normal_(self.modulation.weight, std=0.2 / style**0.5)
        nn.init.zeros_(self.modulation.bias)
        self.noise_gain = nn.Parameter(torch.zeros(2 * outputs, 1, 1)) if up else None
        self.kernel: Tensor | None = None

    def forward(self, x: Tensor, style: Tensor, noise: Tensor | None = None) -> Tensor:
        if self.noise_gain is None or noise is None:
            x = self.conv(x)
        else:
            kernel = doubling_kernel(self.conv.weight) if self.kernel is None else self.kernel
            x = F.conv_transpose2d(x, kernel, stride=2, padding=1)
            x = x.addcmul_(self.noise_gain.to(x.dtype), noise.to(x.dtype))
        scale, shift = self.modulation(style)[:, :, None, None].chunk(2, 1)
        scale = 1 + scale
        if self.training:
            return glu(torch.addcmul(shift, self.norm(x), scale))
        assert self.norm.running_var is not None
        assert self.norm.running_mean is not None
        # The fixed statistics fold into scale and shift, which spares a pass over the feature map.
        scale = scale * (self.norm.running_var + self.norm.eps).rsqrt()[:, None, None]
        shift = shift - scale * self.norm.running_mean[:, None, None]
        return glu(torch.addcmul(shift.to(x.dtype), x, scale.to(x.dtype), out=None if x.requires_grad else x))


class ToImage(nn.Linear):
    """A 1×1 convolution whose gradient stays channels-last, which is several times faster."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).float().permute(0, 3, 1, 2)


class WordAttention(nn.Module):
    """Each pixel attends over the words and a blank, so that background need not choose a word."""

    def __init__(self, channels: int, text: int) -> None:
        super().__init__()
        self.blank = nn.Parameter(torch.randn(1, 1, text))
        self.key = nn.Linear(text, channels + 1)  # the last is a bias
        self.value = nn.Linear(text, channels)
        nn.init.normal_(self.value.weight, std=0.2 / text**0.5)

    def forward(self, x: Tensor, text: Text) -> tuple[Tensor, Tensor]:
        words = torch.cat([self.blank.expand(len(x), 1, -1), text.words], 1)
        keys = self.key(words)  # batch, word, channel + 1
        bias = keys[..., -1:] + F.pad(text.mask.to(keys.dtype).log(), (1, 0))[..., None]
        pixels = x.permute(0, 2, 3, 1).flatten(1, 2)  # batch, pixel, channel
        attention = torch.baddbmm(bias, keys[..., :-1], pixels.mT).softmax(1).mT  # a short last axis is slow
        pixels = torch.baddbmm(pixels, attention.to(x.dtype), self.value(words))
        size = x.shape[2:]
        return pixels.unflatten(1, size).permute(0, 3, 1, 2), attention.unflatten(1, size)


class FirstStage(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        widths, style = sizes.generator[:5], sizes.style
        self.spread = nn.Linear(style, STYLE_CHANNELS * GRID**2)
        self.input = Block(STYLE_CHANNELS + sizes.grid_code, widths[0], style)
        self.ups = nn.ModuleList(Block(widths[i], widths[i + 1], style, up=True) for i in range(4))
        self.residuals = nn.ModuleList(Block(width, width, style) for width in widths[1:4])
        self.to_image = ToImage(widths[4], 3)

    def forward(self, grid: Tensor, style: Tensor, noise: Sequence[Tensor]) -> Stage:
        x = torch.cat([self.spread(style).unflatten(1, (-1, GRID, GRID)), grid], 1)
        x = self.input(x.contiguous(memory_format=torch.channels_last), style)
        for i, up in enumerate(self.ups):
            x = up(x, style, noise[i])
            if i < len(self.residuals):
                x = x + self.residuals[i](x, style)
        return Stage(x, self.to_image(x))


class NextStage(nn.Module):
    """Doubles the size and adds detail to the image. It is convolutional, so it runs on crops too."""

    def __init__(self, inputs: int, outputs: int, sizes: Sizes) -> None:
        super().__init__()
        self.attention = WordAttention(inputs, sizes.text)
        self.residual = Block(inputs, inputs, sizes.style)
        self.up = Block(inputs, outputs, sizes.style, up=True)
        self.to_image = ToImage(outputs, 3)
        nn.init.normal_(self.to_image.weight, std=0.01)
        nn.init.zeros_(self.to_image.bias)

    def forward(self, before: Stage, text: Text, style: Tensor, noise: Tensor) -> Stage:
        x, attention = self.attention(before.features, text)
        x = self.up(x + self.residual(x, style), style, noise)
        enlarged = F.interpolate(before.image, scale_factor=2.0, mode="bilinear")
        return Stage(x, enlarged + self.to_image(x), attention)


class SlimGenerator(Generator):
    noise_sides = (8, 16, 32, 64, 128, 256)

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.mapping = nn.Sequential(
            nn.Linear(sizes.text + sizes.noise + sizes.global_code, sizes.style),
            nn.LeakyReLU(0.2),
            nn.Linear(sizes.style, sizes.style),
            nn.LeakyReLU(0.2),
        )
        self.stage0 = FirstStage(sizes)
        self.stage1 = NextStage(sizes.generator[4], sizes.generator[5], sizes)
        self.stage2 = NextStage(sizes.generator[5], sizes.generator[6], sizes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def freeze(self) -> None:
        super().freeze()
        for block in self.modules():
            if isinstance(block, Block) and block.noise_gain is not None:
                block.kernel = doubling_kernel(block.conv.weight)

    def coarse(
        self, text: Text, code: Tensor, z: Tensor, noise: Sequence[Tensor]
    ) -> tuple[Stage, Stage, Tensor]:
        """Return stages 0 and 1, and the style that stage 2 needs."""
        grid, overall = split_code(code, self.sizes)
        style = self.mapping(torch.cat([text.sentence, 0.5 * z, overall], 1))
        first = self.stage0(grid, style, noise)
        return first, self.stage1(first, text, style, noise[4]), style

    def forward(self, text: Text, code: Tensor, z: Tensor, noise: Sequence[Tensor]) -> list[Stage]:
        first, second, style = self.coarse(text, code, z, noise)
        return [first, second, self.stage2(second, text, style, noise[5])]


def split_code(code: Tensor, sizes: Sizes) -> tuple[Tensor, Tensor]:
    """Return an image code's grid (batch, channel, y, x) and its global part."""
    grid = code[:, : -sizes.global_code].unflatten(1, (sizes.grid_code, GRID, GRID))
    return grid, code[:, -sizes.global_code :]
