"""p(image code | sentence), learnt by flow matching (Lipman et al. 2023)."""

import torch
from torch import Tensor, nn

from t2i.config import Sizes

STEPS = 8
SPREAD = 0.95  # of the starting noise. Less gives more typical codes, more gives more varied and odder ones
TIME_FREQUENCIES = 8
FEW_ROWS = 4


class Layer(nn.Linear):
    """The CPU gives a product with few rows to one thread, so that one is split into two halves."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > FEW_ROWS or self.out_features % 2:
            return super().forward(x)
        halves = self.weight.unflatten(0, (2, -1)).mT
        return torch.baddbmm(self.bias.view(2, 1, -1), x.expand(2, -1, -1), halves).transpose(0, 1).flatten(1)


class Prior(nn.Module):
    """Its condition is the sentence vector beside the concept flags; zeros mean no condition."""

    def __init__(self, sizes: Sizes, concepts: int) -> None:
        super().__init__()
        width, half = sizes.prior, sizes.prior // 2
        self.sentence = nn.Linear(sizes.text, half)
        self.concepts = nn.Linear(concepts, half, bias=False)
        nn.init.normal_(self.concepts.weight, std=0.5)
        self.time = nn.Linear(2 * TIME_FREQUENCIES, half)
        self.shifts = nn.Sequential(
            nn.SiLU(), nn.Linear(half, half), nn.SiLU(), nn.Linear(half, width * sizes.prior_blocks)
        )
        self.input = Layer(sizes.code, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), Layer(width, width), nn.SiLU(), Layer(width, width))
            for _ in range(sizes.prior_blocks)
        )
        self.output = Layer(width, sizes.code)

    def condition(self, sentence: Tensor, concepts: Tensor, time: Tensor) -> Tensor:
        """Return what is added before each block. Leading dimensions broadcast."""
        angles = time[..., None] * 2.0 ** torch.arange(TIME_FREQUENCIES, device=time.device) / 2
        clock = self.time(torch.cat([angles.sin(), angles.cos()], -1))
        return self.shifts(self.sentence(sentence) + self.concepts(concepts.float()) + clock)

    def forward(self, code: Tensor, time: Tensor, condition: Tensor) -> Tensor:
        """Return the velocity at a point between noise (time 0) and a code (time 1)."""
        hidden = self.input(code)
        for block, shift in zip(self.blocks, condition.chunk(len(self.blocks), 1), strict=True):
            hidden = hidden + block(hidden + shift)
        # The exact velocity for Gaussian codes: the network learns only the departure from it.
        gaussian = (2 * time - 1) / (time**2 + (1 - time) ** 2)
        return self.output(hidden).float() + gaussian[..., None] * code

    @torch.no_grad()
    def sample(
        self,
        code: Tensor,
        sentence: Tensor,
        concepts: Tensor,
        guidance: float,
        start: float = 0,
        end: float = 1,
    ) -> Tensor:
        """Carry `code` from one time to another in Euler steps, with classifier-free guidance.

        By default that turns noise into image codes.
        """
        code = SPREAD * code if start == 0 else code
        step = (end - start) / STEPS
        times = start + step * (torch.arange(STEPS, device=code.device) + 0.5)
        sentence, concepts = (torch.cat([x, torch.zeros_like(x)]) for x in (sentence, concepts))
        conditions = self.condition(sentence, concepts, times[:, None])  # step, 2 × batch, feature
        for time, condition in zip(times, conditions, strict=True):
            guided, free = self(code.repeat(2, 1), time, condition).chunk(2)
            code = code + step * torch.lerp(free, guided, guidance)
        return code
