"""`python -m benchmarks.training`: GAN steps at full size on drawn data, on the best device.

`paper` is also timed as the published code runs it: eager float32, with a looped DAMSM loss.
"""

import sys
import time
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional as F

from benchmarks.planned import planned
from t2i.networks import published
from t2i.networks.text_encoder import Text
from training import losses, pipeline
from training.gan_batches import Batches
from training.gan_step import Pace
from training.run_folder import Run
from training.steps.gan import new_gan, stepper

COLOURS = ("red", "yellow", "blue", "white")
WORD_SCORES = losses.word_scores


def prepared(folder: Path, recipe: str, settings: list[str]) -> Run:
    (folder / "images").mkdir(parents=True)
    for i, colour in enumerate(COLOURS * 4):
        image = Image.new("RGB", (288, 288), "darkgreen")
        ImageDraw.Draw(image).circle((144, 144), 70 + 3 * i, colour)
        image.save(folder / "images" / f"{i}.png")
    lines = [f"this flower has long and thin petals that are {colour} in color\n" for colour in COLOURS]
    (folder / "sentences.txt").write_text("".join(lines * 2))
    run = planned(folder, ["seq2seq_steps=30", "sizes.clusters=2", *settings], f"--recipe={recipe}")
    pipeline.run_all(run, until="gan")
    return Run(run)


def looped_word_scores(regions: Tensor, text: Text) -> Tensor:
    sentences = (Text(*(part[i : i + 1] for part in text)) for i in range(len(regions)))
    return torch.cat([WORD_SCORES(regions, sentence) for sentence in sentences], 1)


def plain_doubling(layer: published.Doubling, x: Tensor) -> Tensor:
    return F.conv2d(F.interpolate(x, scale_factor=2), layer.weight, padding=1)


def images_a_second(run: Run, pace: Pace, plain: bool, replayed: bool) -> float:
    run.recipe = replace(run.recipe, replay=replayed)
    gan, batches = new_gan(run), Batches(run, fine_tuning=False).stream(0)
    step = stepper(run, gan)
    repeats = 40 if run.device.type == "cuda" else 1 if run.recipe.sizes.published else 10
    with ExitStack() as stack:
        if plain:
            stack.enter_context(patch("training.published_gan.autocast", lambda _: nullcontext()))
            stack.enter_context(patch("training.losses.word_scores", looped_word_scores))
            stack.enter_context(patch.object(published.Doubling, "forward", plain_doubling))
            stack.enter_context(patch.object(published, "square", lambda x: x.unflatten(1, (-1, 4, 4))))
            for network in vars(gan).values():
                if isinstance(network, torch.nn.Module):
                    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for steps in (2 + repeats // 5, repeats):  # in the first steps, the heap still grows
            started = time.perf_counter()
            for _ in range(steps):
                batch = next(batches)
                last = step(batch._replace(photos=batch.photos.contiguous()) if plain else batch, pace)
            assert all(loss.isfinite() for loss in last.values())  # also waits for a GPU
    return repeats * run.recipe.batch / (time.perf_counter() - started)


def main(settings: list[str]) -> None:
    if not torch.cuda.is_available():  # the plain step takes more than 19 GB at the recipe's 32
        settings = ["batch=16", *settings]
    print("| Step | Batch | Images a second |\n| --- | --- | --- |")
    for recipe in ("fast", "paper", "hdgan", "gan-cls"):
        with TemporaryDirectory() as folder:
            run = prepared(Path(folder), recipe, settings)
            cases = {recipe: (Pace(), False, False)}
            if recipe == "fast":
                cases["fast, at 128 px"] = Pace(last_stage=False), False, False
            if recipe == "paper":
                cases["paper, plain"] = Pace(), True, False
            if run.device.type == "cuda":
                cases[f"{recipe}, replayed"] = Pace(), False, True
            for name, case in cases.items():
                print(f"| {name} | {run.recipe.batch} | {images_a_second(run, *case):.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
