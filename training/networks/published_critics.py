"""The discriminators of AttnGAN, HDGAN and GAN-CLS: one for each size of picture."""

import torch
from torch import Tensor, nn

from t2i.config import Sizes
from t2i.networks.published import DcFeatures, conv, initialise, normed, tower


class Critic(nn.Module):
    """`features` gives a 4×4 map. The concept head (Dong et al. eq. 4) sits on the conditional branch."""

    def __init__(
        self, features: nn.Module, width: int, text: nn.Module, condition: int,
        joint_kernel: int, plain_kernel: int | None, concepts: int,
    ) -> None:  # fmt: skip
        super().__init__()
        self.features, self.text = features, text
        self.joint = nn.Sequential(*conv(width + condition, width, joint_kernel), nn.LeakyReLU(0.2))
        self.answers = nn.Conv2d(width, 1 + concepts, 4)
        self.plain = nn.Conv2d(width, 1, plain_kernel) if plain_kernel else None

    def conditional(self, features: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logit of D(image, sentence), and those of the concepts."""
        tiled = self.text(sentence).to(features.dtype)[:, :, None, None].expand(-1, -1, 4, 4)
        answers = self.answers(self.joint(torch.cat([features, tiled], 1))).float().flatten(1)
        return answers[:, 0], answers[:, 1:]


def published_critics(sizes: Sizes, concepts: int) -> nn.ModuleList:
    """Smallest first. Only the last judges concepts."""
    width, critics = sizes.discriminator, nn.ModuleList()

    def shortened() -> nn.Module:
        return nn.Sequential(nn.Linear(sizes.text, sizes.code), nn.LeakyReLU(0.2))

    if sizes.architecture == "dcgan":
        critics.append(Critic(DcFeatures(width), 8 * width, shortened(), sizes.code, 1, None, concepts))
    for stage in range(3 if sizes.architecture != "dcgan" else 0):
        own = concepts if stage == 2 else 0
        if sizes.architecture == "attngan":
            layers = tower([width << i for i in range(4 + stage)])
            for i in range(3 + stage, 3, -1):
                layers += [*conv(width << i, width << (i - 1)), nn.LeakyReLU(0.2)]
            critics.append(Critic(nn.Sequential(*layers), 8 * width, nn.Identity(), sizes.text, 3, 4, own))
        else:
            widths = [(width >> stage) << min(i, 3) for i in range(3 + stage)]
            last = normed(nn.Conv2d(widths[-1], 4 * width, 5, bias=False))
            features = nn.Sequential(*tower(widths, 3), *last, nn.LeakyReLU(0.2))
            critics.append(Critic(features, 4 * width, shortened(), sizes.code, 1, 1 if own else 4, own))
    initialise(critics, orthogonal=sizes.architecture == "attngan")
    return critics
