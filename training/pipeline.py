"""The steps in order, each alone or all in a chain."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from t2i.devices import has_bfloat16
from t2i.errors import UserError
from training.console import say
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
    prepare,
    prior,
    probe,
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


def run_all(run: Run) -> None:
    say(f"Training on {run.device.type} in {'bfloat16' if has_bfloat16(run.device) else 'float32'}.")
    for number, name in enumerate(STEPS, 1):
        if name not in run.progress.done:
            spent = sum(run.progress.seconds.values()) / 60
            left = f", {max(0, run.plan.minutes - spent):.0f} minutes left" if run.plan.minutes else ""
            say(f"Step {number} of {len(STEPS)}: {name}{left}")
            run_step(run, name)
    say(f"The model is in {run.folder / 'model'}. Open it with `t2i app --model` and that path.")


def run_step(run: Run, name: str) -> None:
    """Run one step. `export` may also take the generator of a GAN step that was stopped."""
    order = list(STEPS)
    position = order.index(name)
    early_export = name == "export" and (run.networks / "generator.safetensors").exists()
    missing = [step for step in order[:position] if step not in run.progress.done]
    if missing and not early_export:
        raise UserError(
            f"{name} needs the {missing[0]} step first: python -m training {missing[0]} {run.folder}"
        )
    later = [step for step in order[position + 1 : -1] if step in run.progress.seconds]
    if name in run.progress.done and later:
        raise UserError(f"{name} is done, and {later[0]} has built on it. To do it anew, start another run.")

    torch.manual_seed(run.recipe.seed)
    run.lap()
    STEPS[name](run)
    if not (run.folder / "checkpoints" / f"{name}.pt").exists():  # a Loop keeps its own time
        run.progress.seconds[name] = run.progress.seconds.get(name, 0) + run.lap()
    if name not in run.progress.done and not missing:
        run.progress.done.append(name)
    run.save_progress()
