"""Algorithm 1, lines 7 and 8: the one GAN loop, on pseudo pairs and then with real sentences."""

import math

from t2i import storage
from t2i.errors import UserError
from t2i.painter import Painter
from training.gan_batches import Batches
from training.gan_step import Gan
from training.loop import Loop, Losses
from training.run_folder import Run
from training.sheets import example_sentences, sample_sheet

CALIBRATION_PHOTOS = 64
AVERAGED_IMAGES = 2400  # the averaged generator's memory
RESERVED_SECONDS = 15  # for writing the model folder
PHASES = ("gan", "finetune")


def main(run: Run) -> None:
    train(run, "gan")


def finetune(run: Run) -> None:
    train(run, "finetune")


def length(run: Run, phase: str) -> tuple[float, float]:
    """Return a phase's steps and seconds. Under --minutes, the phases share what is left."""
    recipe = run.recipe
    if run.plan.minutes is None:
        images = recipe.gan_images if phase == "gan" else recipe.finetune_images
        return math.ceil(images / recipe.batch), math.inf
    spent = run.progress.seconds
    before = sum(seconds for step, seconds in spent.items() if step not in PHASES)
    left = 60 * run.plan.minutes - before - RESERVED_SECONDS
    if left <= 0:
        raise UserError(
            f"Preparing took {before / 60:.1f} of the {run.plan.minutes:g} minutes and left none for "
            "the GAN. It is kept: run the command again with more --minutes."
        )
    if phase == "gan":
        return math.inf, left * recipe.gan_images / (recipe.gan_images + recipe.finetune_images)
    return math.inf, left - spent.get("gan", 0)


def train(run: Run, phase: str) -> None:
    recipe, fine_tuning = run.recipe, phase == "finetune"
    gan, batches = Gan(run), Batches(run, fine_tuning)
    loop = Loop(run, phase, gan.state, *length(run, phase))
    if loop.step == 0 and fine_tuning:
        loop.load("gan")
    elif loop.step == 0:
        gan.calibrate(batches.photos(CALIBRATION_PHOTOS))
    earlier = run.progress.images_seen.get("gan", 0) if fine_tuning else 0
    prior = run.frozen("prior", run.new_prior())
    painter = Painter(run.vocabulary, run.dictionary, batches.text_encoder, prior, gan.average)
    examples = example_sentences(run)

    def last_stage() -> bool:
        return fine_tuning or run.origin is not None or loop.progress >= recipe.last_stage_from

    def take_step() -> Losses:
        seen = earlier + (loop.step + 1) * recipe.batch
        overall = 1.0 if fine_tuning or run.origin else loop.progress
        rate = 1 - 0.85 * loop.progress if fine_tuning else 1.0
        if run.origin:  # a trained generator is brought up to speed gently
            rate *= min(1, max(0.1, (seen - recipe.warm_up_images) / (2 * recipe.warm_up_images + 1)))
        warming_up = run.origin is not None and seen <= recipe.warm_up_images
        memory = AVERAGED_IMAGES if run.origin else min(AVERAGED_IMAGES, recipe.batch + seen / 10)
        return gan.step(
            batches.draw(),
            rate=1.0 if warming_up else rate * min(1, seen / (10 * recipe.batch)),
            matching_weight=(1 - overall) * recipe.matching_weight + overall * recipe.final_matching_weight,
            averaging=min(1, recipe.batch / memory),
            last_stage=last_stage(),
            warming_up=warming_up,
        )

    def on_save() -> None:
        run.progress.images_seen[phase] = loop.step * recipe.batch
        run.save_progress()
        storage.write_weights(run.networks, "generator", gan.average)
        seen = earlier + loop.step * recipe.batch
        with storage.atomic(run.folder / "samples" / f"{seen:08d}.jpg") as path:
            sheet = sample_sheet(painter, examples, recipe.guidance, 2 if last_stage() else 1)
            sheet.save(path, "JPEG", quality=92)

    loop.train(take_step, on_save)
