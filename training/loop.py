"""The loop under every step that can be resumed: length, progress, curves, checkpoints and resuming."""

import math
import signal
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from t2i import storage
from t2i.errors import UserError
from training import team
from training.console import BAR_INTERVAL
from training.run_folder import Run

CHECKPOINT_SECONDS = 120
LONGEST_STEP_SECONDS = 30  # anything beyond is a pause or compilation, and does not count
LOG_STEPS = 10
Losses = dict[str, Tensor]


def step_seed(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode())


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: Any, /) -> Any: ...


class Loop:
    """Runs until `steps` or `seconds` is reached. Either may be infinite.

    Each step seeds torch from its own number, so a resumed run equals an unbroken one.
    A `shared` loop runs in every process of the team, in step.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        state: Mapping[str, Stateful],
        steps: float,
        seconds: float,
        shared: bool = False,
    ) -> None:
        self.run, self.name, self.state = run, name, state
        self.steps, self.seconds, self.shared = steps, seconds, shared
        self.path = run.folder / "checkpoints" / f"{name}.pt"
        self.step, self.elapsed = 0, 0.0
        if self.path.exists():
            self.step, self.elapsed = self.load(name)

    def load(self, name: str) -> tuple[int, float]:
        """Fill the state from a step's checkpoint, and return how far that step had come."""
        saved = torch.load(self.path.with_stem(name), "cpu", weights_only=True)
        for key, part in self.state.items():
            part.load_state_dict(saved[key])
        return saved["step"], saved["seconds"]

    @property
    def progress(self) -> float:
        if self.steps <= 0 or self.seconds <= 0:
            return 1.0
        return min(1.0, max(self.step / self.steps, self.elapsed / self.seconds))

    def save(self) -> None:
        saved = {key: part.state_dict() for key, part in self.state.items()}
        if not all(x.isfinite().all() for x in tree_leaves(saved) if isinstance(x, Tensor)):
            raise self._not_finite("A weight")
        with storage.atomic(self.path) as partial, partial.open("wb") as file:
            torch.save({**saved, "step": self.step, "seconds": self.elapsed}, file)
        self.run.progress.seconds[self.name] = self.elapsed
        self.run.save_progress()

    def train(self, take_step: Callable[[], Losses], on_save: Callable[[], None] | None = None) -> None:
        """Take steps to the end. Ctrl-C lets the current step finish, and saves."""
        interrupts: list[int] = []
        previous = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
        leads, folder = team.rank() == 0, self.run.folder / "tensorboard" / self.name
        curves = SummaryWriter(folder, purge_step=self.step + 1) if leads else None
        layout = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
        bar = tqdm(
            desc=self.name, total=1.0, initial=self.progress, bar_format=layout, miniters=0,
            mininterval=BAR_INTERVAL, maxinterval=60, disable=not leads,
        )  # fmt: skip
        saved_at, recent, finished = self.elapsed, [], False
        try:
            while not finished:
                if self.progress < 1:
                    torch.manual_seed(step_seed(self.run.recipe.seed, self.name, self.step, team.rank()))
                    recent.append({name: loss.detach() for name, loss in take_step().items()})
                    self.step += 1
                    self.elapsed += min(self.run.lap(), LONGEST_STEP_SECONDS)
                stopped = float(len(interrupts))
                if self.shared:
                    self.elapsed, stopped = team.largest(self.elapsed, stopped)
                finished = self.progress == 1 or bool(stopped)
                due = finished or self.elapsed - saved_at > CHECKPOINT_SECONDS
                if recent and (due or len(recent) == LOG_STEPS):
                    bar.set_postfix(self._log(recent, curves), refresh=False)
                    recent = []
                bar.update(max(0, self.progress - bar.n))
                saved_at = self.elapsed if due else saved_at
                if due and leads:
                    self.save()
                    if on_save:
                        on_save()
        finally:
            signal.signal(signal.SIGINT, previous)
            bar.close()
            if curves:
                curves.close()
        if stopped or interrupts:
            raise KeyboardInterrupt

    def _log(self, recent: list[Losses], curves: SummaryWriter | None) -> dict[str, float]:
        names = {name: None for losses in recent for name in losses}  # some come only now and then
        values = torch.stack([torch.stack([r[k] for r in recent if k in r]).float().mean() for k in names])
        if self.shared:
            team.average([values])
        means = dict(zip(names, values.tolist(), strict=True))
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise self._not_finite(f"The {name} loss")
            if curves:
                curves.add_scalar(f"{self.name}/{name}", mean, self.step)
        return {"step": self.step, **means}

    def _not_finite(self, what: str) -> UserError:
        return UserError(
            f"{what} of {self.name} is not finite at step {self.step}. "
            "The last checkpoint is kept. Start a run with a lower learning rate."
        )


def fit(
    run: Run, name: str, network: nn.Module, losses: Callable[[], Losses],
    steps: int, share: float, rate: float, clip: float = 1.0,
) -> None:  # fmt: skip
    """Minimise a sum of losses for `steps` steps, or for at most a `share` of the run's minutes."""
    parameters = [p for p in network.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(parameters, rate, (0.9, 0.99), weight_decay=0.03, fused=True)
    seconds = share * 60 * (run.plan.minutes or math.inf)
    loop = Loop(run, name, {"network": network, "optimiser": optimiser}, steps, seconds)

    def take_step() -> Losses:
        warm_up, decay = min(1, (loop.step + 1) / 30), min(1, 1.5 * (1 - loop.progress))
        optimiser.param_groups[0]["lr"] = rate * warm_up * decay
        terms = losses()
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(parameters, clip)
        optimiser.step()
        return terms

    loop.train(take_step)
