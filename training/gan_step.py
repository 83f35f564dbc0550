"""What every recipe's GAN shares: its networks' state, their updates, and the averaged generator."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from t2i.painter import new_generator
from training import team
from training.gan_batches import Batch
from training.loop import Losses, Stateful
from training.run_folder import Run


@dataclass(frozen=True)
class Pace:
    """What changes from step to step. A step that is recorded for replay gets the numbers as tensors."""

    rate: float | Tensor = 1.0  # scales the learning rates
    matching_weight: float | Tensor = 0.0
    averaging: float | Tensor = 1.0  # the live generator's share in the averaged one
    last_stage: bool = True
    detail: bool = True  # whether `fast` trains its last stage in this step
    warming_up: bool = False  # only the discriminator learns


class Gan(ABC):
    discriminator: nn.Module
    optimisers: dict[str, torch.optim.Optimizer]

    def __init__(self, run: Run) -> None:
        self.recipe, self.device = run.recipe, run.device
        self.generator = new_generator(run.recipe.sizes).to(run.device)
        run.inherit("generator", self.generator)
        self.generator.train()
        self.average = copy.deepcopy(self.generator).eval().requires_grad_(False)

    @property
    def state(self) -> dict[str, Stateful]:
        networks = {"generator": self.generator, "average": self.average, "discriminator": self.discriminator}
        return {**networks, **self.optimisers}

    def calibrate(self, photos: Tensor) -> None:  # noqa: B027 (most have nothing to do)
        """Look at some photos before the first step."""

    @abstractmethod
    def play(self, batch: Batch, pace: Pace) -> Losses:
        """Update both sides once (Dong et al. eq. 6)."""

    def step(self, batch: Batch, pace: Pace) -> Losses:
        for optimiser in self.optimisers.values():
            optimiser.zero_grad()
            optimiser.param_groups[0]["lr"] = pace.rate * optimiser.defaults["lr"]
        losses = self.play(batch, pace)
        if not pace.warming_up:
            averaged, live = (
                [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
                for network in (self.average, self.generator)
            )
            gaps = torch._foreach_sub(live, averaged)
            torch._foreach_mul_(gaps, pace.averaging)
            torch._foreach_add_(averaged, gaps)
        return losses

    def adam(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adam(parameters, self.recipe.learning_rate, self.recipe.betas, fused=True)

    def backward(self, losses: Losses, network: nn.Module, retain_graph: bool = False) -> None:
        """Give `network` alone the gradient of the losses' sum, averaged over the processes."""
        parameters = [p for p in network.parameters() if p.requires_grad]
        torch.stack(list(losses.values())).sum().backward(inputs=parameters, retain_graph=retain_graph)
        team.average([p.grad for p in parameters if p.grad is not None])
