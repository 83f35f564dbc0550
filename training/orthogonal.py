"""Orthogonalised updates for weight matrices (Jordan et al. 2024, Muon).

torch.optim.Muon takes no convolution kernels and computes in bfloat16, which many processors emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from t2i.devices import autocast

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def is_matrix(weight: Tensor) -> bool:
    """Leave out vectors, and the thin layers that give pixels."""
    return weight.ndim in (2, 4) and min(weight.shape[:2]) > 3


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    with autocast(matrix.device):
        for _ in range(ITERATIONS):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()


class Orthogonal(torch.optim.Optimizer):
    """`lr` is the root mean square of an update, so it compares with Adam's."""

    def __init__(self, weights: Iterable[Tensor], lr: float, momentum: float, decay: float = 0) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})
        self.decay = decay

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                nesterov = weight.grad.lerp(average, group["momentum"]).movedim(1, -1)  # as stored
                update = orthogonalise(nesterov.flatten(1))
                update = max(update.shape) ** 0.5 * update.reshape(nesterov.shape).movedim(-1, 1)
                weight.sub_(update.add_(weight, alpha=self.decay).mul_(group["lr"]))
