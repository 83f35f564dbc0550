"""The generator of AttnGAN (Xu et al. 2018) at its COCO size, with random weights: the yardstick."""

import torch
from torch import Tensor, nn

PARAMETERS = 13_811_456
WIDTH, TEXT, CONDITION, NOISE = 48, 256, 100, 100


def conv(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)]


def up(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Upsample(scale_factor=2), *conv(inputs, 2 * outputs), nn.GLU(1))


class Refinement(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        both = 2 * WIDTH
        self.words = nn.Linear(TEXT, WIDTH, bias=False)
        self.residuals = nn.ModuleList(
            nn.Sequential(*conv(both, 2 * both), nn.GLU(1), *conv(both, both)) for _ in range(3)
        )
        self.up = up(both, WIDTH)

    def forward(self, x: Tensor, words: Tensor) -> Tensor:
        keys = self.words(words)
        context = keys.transpose(1, 2) @ (keys @ x.flatten(2)).softmax(1)
        x = torch.cat([x, context.view_as(x)], 1)
        for residual in self.residuals:
            x = x + residual(x)
        return self.up(x)


class PublishedGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.augmentation = nn.Sequential(nn.Linear(TEXT, 4 * CONDITION), nn.GLU(1))
        first = 16 * WIDTH
        self.stage0 = nn.Sequential(
            nn.Linear(CONDITION + NOISE, 2 * first * 16, bias=False),
            nn.BatchNorm1d(2 * first * 16),
            nn.GLU(1),
            nn.Unflatten(1, (first, 4, 4)),
            *(up(first >> i, first >> (i + 1)) for i in range(4)),
        )
        self.refinements = nn.ModuleList([Refinement(), Refinement()])
        self.heads = nn.ModuleList(nn.Conv2d(WIDTH, 3, 3, padding=1, bias=False) for _ in range(3))

    def forward(self, sentence: Tensor, words: Tensor) -> list[Tensor]:
        mean, log_variance = self.augmentation(sentence).chunk(2, 1)
        condition = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        maps = [self.stage0(torch.cat([condition, sentence.new_empty(len(mean), NOISE).normal_()], 1))]
        for refinement in self.refinements:
            maps.append(refinement(maps[-1], words))
        return [head(x).tanh() for head, x in zip(self.heads, maps, strict=True)]
