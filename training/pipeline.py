"""The steps in order, each alone or all in a chain."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from t2i.devices import has_bfloat16
from t2i.errors import UserError
from training import team
from training.console import say
from training.recipes import Recipe
from training.run_folder import Run
from training.steps import (
    captioner,
    codes,
    damsm,
    detect,
    dictionary,
    export,
    gan,
    pairs,
    polish,
    prepare,
    prior,
    probe,
    rehearse,
    seq2seq,
    sources,
    targets,
)

STEPS: dict[str, Callable[[Run], None]] = {
    "prepare": prepare.main,
    "dictionary": dictionary.main,
    "probe": probe.main,
    "detect": detect.main,
    "seq2seq": seq2seq.main,
    "pairs": pairs.main,
    "codes": codes.main,
    "damsm": damsm.main,
    "prior": prior.main,
    "captioner": captioner.main,
    "sources": sources.main,
    "targets": targets.main,
    "gan": gan.main,
    "finetune": gan.finetune,
    "rehearse": rehearse.main,
    "polish": polish.main,
    "export": export.main,
}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep a second process out of a run folder. The lock dies with its process."""
    try:
        lock = FileLock(folder / "run.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is training in {folder}. Stop it, or use another --out.") from None
    with lock:
        yield


def order(recipe: Recipe) -> list[str]:
    """GAN-CLS takes φ from its discriminator, so what learns from φ comes after its GAN."""
    late = ["codes", "captioner", "sources"] if recipe.sizes.architecture == "dcgan" else []
    unused = [] if recipe.rehearses else ["rehearse", "polish"]
    return [name for name in STEPS if name not in (*late, *unused, "export")] + [*late, "export"]


def preparing_steps(recipe: Recipe) -> list[str]:
    steps = order(recipe)
    return steps[: steps.index("gan")]


def run_all(folder: Path, until: str | None = None) -> None:
    """Run the steps that are not done, up to but without `until`."""
    run = Run(folder)
    steps = order(run.recipe)
    precision = "bfloat16" if has_bfloat16(run.device) else "float32"
    team.lead(partial(say, f"Training on {run.device.type} in {precision}."))
    for number, name in enumerate(steps[: steps.index(until) if until else None], 1):
        if name not in run.progress.done:
            spent = sum(Run(folder).progress.seconds.values()) / 60
            left = f", {max(0, run.plan.minutes - spent):.0f} minutes left" if run.plan.minutes else ""
            team.lead(partial(say, f"Step {number} of {len(steps)}: {name}{left}"))
            run_step(folder, name)
    if not until:
        team.lead(
            partial(say, f"The model is in {folder / 'model'}. Open it with `t2i app --model` and that path.")
        )


def run_step(folder: Path, name: str) -> None:
    """The processes of a team share the GAN. The leader takes the other steps alone."""
    run = Run(folder)
    if name not in order(run.recipe):
        raise UserError(f"This run has no {name} step. It needs the fast recipe and --set rehearsals=16000.")
    if name in gan.PHASES:
        _work(run, name)
    team.lead(partial(_finish if name in gan.PHASES else _work_and_finish, run, name))


def _work_and_finish(run: Run, name: str) -> None:
    _work(run, name)
    _finish(run, name)


def _missing(run: Run, name: str) -> list[str]:
    steps = order(run.recipe)
    return [step for step in steps[: steps.index(name)] if step not in run.progress.done]


def _work(run: Run, name: str) -> None:
    """`export` may also take the generator of a GAN step that was stopped."""
    steps = order(run.recipe)
    early_export = name == "export" and (run.networks / "generator.safetensors").exists()
    if (missing := _missing(run, name)) and not early_export:
        raise UserError(
            f"{name} needs the {missing[0]} step first: python -m training {missing[0]} {run.folder}"
        )
    later = [step for step in steps[steps.index(name) + 1 : -1] if step in run.progress.seconds]
    if name in run.progress.done and later:
        raise UserError(f"{name} is done, and {later[0]} has built on it. To do it anew, start another run.")

    torch.manual_seed(run.recipe.seed)
    run.lap()
    STEPS[name](run)


def _finish(run: Run, name: str) -> None:
    if not (run.folder / "checkpoints" / f"{name}.pt").exists():  # a Loop keeps its own time
        run.progress.seconds[name] = run.progress.seconds.get(name, 0) + run.lap()
    if name not in run.progress.done and not _missing(run, name):
        run.progress.done.append(name)
    run.save_progress()
