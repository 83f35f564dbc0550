"""Small heads on the frozen backbone's features (Sauer et al. 2021, Projected GAN) and on pixels."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i.config import Sizes
from training.networks.teacher import LEVELS, Seen

MIXED_CHANNELS = (32, 64, 128, 256)
WHOLE_WIDTHS = ((48, 64, 64), (96, 96), (128, 128), (192, 192), (24, 32, 48, 64))
WHOLE_HALVINGS = (3, 2, 1, 0, 4)
DETAIL_WIDTHS = ((48, 64, 64), (96, 96), (128, 128), (24, 48, 64))
DETAIL_HALVINGS = (2, 1, 0, 3)
DETAIL_DEPTH = 3


class Projection(nn.Module):
    """Standardises features and mixes them at random, across channels and from coarse to fine."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        mixed = MIXED_CHANNELS[: len(channels)]
        self.norms = nn.ModuleList(Standardise(count) for count in channels)
        self.across = nn.ModuleList(
            nn.Conv2d(a, b, 1, bias=False) for a, b in zip(channels, mixed, strict=True)
        )
        self.down = nn.ModuleList(
            nn.Conv2d(mixed[i + 1], mixed[i], 1, bias=False) for i in range(len(mixed) - 1)
        )
        for weight in self.parameters():
            nn.init.orthogonal_(weight.requires_grad_(False))

    def calibrate(self, features: Sequence[Tensor]) -> None:
        for norm, level in zip(cast(list[Standardise], self.norms), features, strict=True):
            norm.calibrate(level)

    def standardise(self, features: Sequence[Tensor]) -> list[Tensor]:
        return [norm(level) for norm, level in zip(self.norms, features, strict=True)]

    def forward(self, standard: Sequence[Tensor]) -> list[Tensor]:
        mixed = [across(level) for across, level in zip(self.across, standard, strict=True)]
        for i in reversed(range(len(self.down))):
            mixed[i] = mixed[i] + F.interpolate(self.down[i](mixed[i + 1]), scale_factor=2.0)
        return mixed


class Standardise(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(channels, 1, 1))
        self.register_buffer("shift", torch.zeros(channels, 1, 1))

    def calibrate(self, features: Tensor) -> None:
        spread = features.std((0, 2, 3))
        self.scale.copy_(1 / (spread + 0.3 * spread.mean())[:, None, None])
        self.shift.copy_(-features.mean((0, 2, 3))[:, None, None] * self.scale)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.shift.to(features.dtype), features, self.scale.to(features.dtype))


class Head(nn.Module):
    """Gives a logit for each patch, conditioned on the global code by projection."""

    def __init__(self, inputs: int, widths: Sequence[int], halvings: int, condition: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for i, width in enumerate(widths):
            if i < halvings:
                layers.append(nn.Conv2d(inputs, width, 4, 2, 1))
            else:
                layers.append(nn.Conv2d(inputs, width, 3 if i else 1, padding=1 if i else 0))
            # The first layer on pixels has no norm, so that it sees how strong a pattern is.
            layers += [nn.GroupNorm(8, width)] * (inputs != 3) + [nn.LeakyReLU(0.2, inplace=True)]
            inputs = width
        self.body = nn.Sequential(*layers)
        self.direction = nn.Linear(condition, inputs)
        self.logit = nn.Conv2d(inputs, 1, 1)

    def forward(self, x: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the pooled features."""
        x = self.body(x)
        agreement = (x * self.direction(code / 2)[:, :, None, None]).sum(1) / x.shape[1] ** 0.5
        return (self.logit(x)[:, 0] + agreement).float().flatten(1), x.mean((2, 3))


class Critic(nn.Module):
    """One head on each level of features, and one on the pixels."""

    def __init__(
        self, channels: Sequence[int], widths: Sequence[Sequence[int]], halvings: Sequence[int], code: int
    ) -> None:
        super().__init__()
        self.projection = Projection(channels)
        inputs = [*MIXED_CHANNELS[: len(channels)], 3]
        self.heads = nn.ModuleList(Head(*shape, code) for shape in zip(inputs, widths, halvings, strict=True))

    def forward(
        self, standard: Sequence[Tensor], pixels: Tensor, code: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        inputs = [*self.projection(standard), pixels]
        answers = [head(x, code) for head, x in zip(self.heads, inputs, strict=True)]
        return [logits for logits, _ in answers], torch.cat([pooled for _, pooled in answers], 1)


class ShapeCritic(nn.Module):
    """Heads on the teacher's patches and on its view of the whole (Sauer et al. 2023, StyleGAN-T)."""

    def __init__(self, features: int, code: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Head(features, (128, 128), 0, code) for _ in range(LEVELS))
        self.whole = nn.Sequential(
            nn.Linear(features, 256), nn.LeakyReLU(0.2), nn.Linear(256, 256), nn.LeakyReLU(0.2)
        )
        self.logit = nn.Linear(256, 1)
        self.direction = nn.Linear(code, 256)

    def forward(self, seen: Seen, code: Tensor) -> list[Tensor]:
        whole = self.whole(seen[0])
        agreement = (whole * self.direction(code / 2)).sum(1, keepdim=True) / whole.shape[1] ** 0.5
        patches = [head(level, code)[0] for head, level in zip(self.heads, seen[1], strict=True)]
        return [*patches, (self.logit(whole) + agreement).float()]


class Discriminator(nn.Module):
    """`whole` judges 128 px images and `detail` judges crops of 256 px ones.

    `shape` judges what the teacher sees, if it is given the number of the teacher's features.
    """

    def __init__(
        self, channels: Sequence[int], detail_channels: Sequence[int], sizes: Sizes, concepts: int,
        teacher_features: int = 0,
    ) -> None:  # fmt: skip
        super().__init__()
        self.whole = Critic(channels, WHOLE_WIDTHS, WHOLE_HALVINGS, sizes.global_code)
        self.detail = Critic(
            detail_channels[:DETAIL_DEPTH], DETAIL_WIDTHS, DETAIL_HALVINGS, sizes.global_code
        )
        self.image = nn.Linear(sum(widths[-1] for widths in WHOLE_WIDTHS) + channels[-1], 256)
        self.sentence = nn.Linear(sizes.text, 256)
        self.answers = nn.Linear(512, 1 + concepts)
        nn.init.constant_(self.answers.get_parameter("bias")[1:], -4.0)  # most concepts are absent
        self.shape = ShapeCritic(teacher_features, sizes.global_code) if teacher_features else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def look(self, standard: Sequence[Tensor], images: Tensor, code: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the patch logits, and the summary that `conditional` takes."""
        logits, pooled = self.whole(standard, images, code)
        return logits, F.leaky_relu(self.image(torch.cat([pooled, standard[-1].mean((2, 3))], 1)), 0.2)

    def conditional(self, summary: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logit of D(image, sentence) and those of D_c (Dong et al. eq. 5 and 4)."""
        answers = self.answers(torch.cat([summary, summary * self.sentence(sentence)], 1)).float()
        return answers[:, 0], answers[:, 1:]
