"""Algorithm 1, lines 7 and 8: the one GAN loop, on pseudo pairs and then with real sentences."""

import math
from collections.abc import Callable

from t2i import storage
from t2i.errors import UserError
from t2i.painter import Painter
from training import team
from training.fast_gan import FastGan
from training.gan_batches import Batch, Batches
from training.gan_step import Gan, Pace
from training.loop import Loop, Losses
from training.published_gan import PublishedGan
from training.recipes import Recipe
from training.replay import Replay
from training.run_folder import Run
from training.sheets import example_sentences, sample_sheet
from training.steps import polish, rehearse

CALIBRATION_PHOTOS = 64
RESERVED_SECONDS = 15  # for writing the model folder
FEATURE_SHARE = 0.06  # of the minutes, for the steps that GAN-CLS takes after its GAN
PHASES = ("gan", "finetune")


def main(run: Run) -> None:
    train(run, "gan")


def finetune(run: Run) -> None:
    train(run, "finetune")


def new_gan(run: Run) -> Gan:
    return PublishedGan(run) if run.recipe.sizes.published else FastGan(run)


def stepper(run: Run, gan: Gan) -> Callable[[Batch, Pace], Losses]:
    return Replay(gan) if run.replays else gan.step


def later_share(recipe: Recipe) -> float:
    """Return the share of the minutes that is kept for the steps after the GAN."""
    if recipe.rehearses:
        return rehearse.SHARE + polish.SHARE
    return FEATURE_SHARE if recipe.sizes.architecture == "dcgan" else 0


def length(run: Run, phase: str) -> tuple[float, float]:
    """Return a phase's steps and seconds. Under --minutes, the phases share what is left."""
    recipe, photos = run.recipe, len(run.photo_names)
    images = {
        "gan": recipe.gan_images + recipe.gan_epochs * photos,
        "finetune": recipe.finetune_images + recipe.finetune_epochs * photos,
    }
    if run.plan.minutes is None or not images[phase]:
        return math.ceil(images[phase] / recipe.batch), math.inf
    spent = run.progress.seconds
    before = sum(seconds for step, seconds in spent.items() if step not in PHASES)
    left = 60 * run.plan.minutes * (1 - later_share(recipe)) - before - RESERVED_SECONDS
    if left <= 0:
        raise UserError(
            f"Preparing took {before / 60:.1f} of the {run.plan.minutes:g} minutes and left none for "
            "the GAN. It is kept: run the command again with more --minutes."
        )
    if phase == "gan":
        return math.inf, left * images["gan"] / sum(images.values())
    return math.inf, left - spent.get("gan", 0)


def pace(run: Run, fine_tuning: bool, progress: float, seen: int) -> Pace:
    """`progress` runs from 0 to 1 in each phase; `seen` counts the images of both."""
    recipe, inherited = run.recipe, run.origin is not None
    overall = 1.0 if fine_tuning or inherited else progress
    rate = 1 - (1 - recipe.final_rate) * progress if fine_tuning else 1.0
    warming_up = inherited and seen <= recipe.warm_up_images
    if inherited and not warming_up:  # a trained generator is brought up to speed gently
        rate *= min(1, max(0.1, (seen - recipe.warm_up_images) / (2 * recipe.warm_up_images + 1)))
    elif not inherited and not recipe.sizes.published:
        rate *= min(1, seen / (10 * recipe.batch))
    memory = recipe.averaged_images if inherited else min(recipe.averaged_images, recipe.batch + seen / 10)
    return Pace(
        rate=rate,
        matching_weight=(1 - overall) * recipe.matching_weight + overall * recipe.final_matching_weight,
        averaging=min(1, recipe.batch / memory),
        last_stage=overall >= recipe.last_stage_from,
        detail=seen // recipe.batch % recipe.detail_every == 0,
        warming_up=warming_up,
    )


def train(run: Run, phase: str) -> None:
    recipe, fine_tuning = run.recipe, phase == "finetune"
    if recipe.batch % team.size():
        raise UserError(f"The batch of {recipe.batch} does not divide among {team.size()} processes.")
    gan, batches = new_gan(run), Batches(run, fine_tuning)
    loop = Loop(run, phase, gan.state, *length(run, phase), shared=True)
    if loop.step == 0 and fine_tuning:
        loop.load("gan")
    elif loop.step == 0:
        gan.calibrate(batches.photos(CALIBRATION_PHOTOS).to(run.device))
    earlier = run.progress.images_seen.get("gan", 0) if fine_tuning else 0
    text_encoder = run.frozen("text_encoder", run.new_text_encoder())
    prior = run.frozen("prior", run.new_prior()) if recipe.sizes.has_prior else None
    painter = Painter(run.vocabulary, run.dictionary, text_encoder, prior, gan.average)
    examples, stream, step = example_sentences(run), batches.stream(loop.step), stepper(run, gan)

    def now() -> Pace:
        return pace(run, fine_tuning, loop.progress, earlier + (loop.step + 1) * recipe.batch)

    def on_save() -> None:
        run.progress.images_seen[phase] = loop.step * recipe.batch
        run.save_progress()
        storage.write_weights(run.networks, "generator", gan.average)
        if isinstance(gan, PublishedGan) and recipe.sizes.architecture == "dcgan":
            storage.write_weights(run.networks, "features", gan.critics[0].features)
        seen = earlier + loop.step * recipe.batch
        with storage.atomic(run.folder / "samples" / f"{seen:08d}.jpg") as path:
            sheet = sample_sheet(painter, examples, recipe.guidance, -1 if now().last_stage else 1)
            sheet.save(path, "JPEG", quality=92)

    loop.train(lambda: step(next(stream), now()), on_save)
