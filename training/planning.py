"""Check what `run` was given, before the long work, and start or resume the run folder."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from t2i import hub, reading, storage
from t2i.config import Config
from t2i.errors import UserError
from training import detectors, recipes
from training.inputs import gather
from training.lexicon import extended
from training.photo_files import folder_classes
from training.pipeline import order
from training.run_folder import Plan, Run


def make_plan(
    images: Path, sentences: Path, recipe: str | None, overrides: Sequence[str], files: Sequence[Path],
    detector: str | None, minutes: float | None, origin: str | None, paired: bool,
) -> Plan:  # fmt: skip
    if minutes is not None and not minutes > 0:
        raise UserError(f"--minutes is {minutes:g}. Give a number above 0.")
    config = storage.read_config(storage.find(origin)) if origin else None
    settings = recipes.choose(recipe or (config.recipe if config else "fast"), overrides, files)
    inputs = gather(images, sentences, paired)
    classes = folder_classes(inputs.photos)
    chosen = detectors.parse(detector) if detector else []

    if origin and config:
        _check_origin(origin, config, chosen, settings)
        dictionary, vocabulary = extended(config.dictionary, config.vocabulary, classes)
        for example in settings.examples:
            reading.read(example, vocabulary, dictionary)
        chosen = chosen or config.detectors
        settings = replace(settings, sizes=config.sizes, backbone=config.backbone)
        if config.probe:
            settings = replace(settings, probe_backbone=config.probe.backbone)
    elif "folders" in chosen and not classes:
        raise UserError(f"{images} has no sub-folders for the folders detector to learn. Make some.")
    chosen = chosen or detectors.default(inputs.corpus, bool(classes))

    places = images.resolve(), sentences.resolve()
    return Plan(*places, inputs.fingerprint, chosen, settings, origin, minutes, paired)


def _check_origin(origin: str, config: Config, chosen: list[str], recipe: recipes.Recipe) -> None:
    if chosen and set(detectors.portable(chosen)) != set(config.detectors):
        raise UserError(f"{origin} uses the detectors {','.join(config.detectors)}. Leave --detector out.")
    if "coco" in config.detectors and not chosen:
        raise UserError(f"{origin} learnt from ready detections. Give them again with --detector coco=FILE.")
    if recipe.sizes.architecture != config.sizes.architecture:
        raise UserError(f"{origin} is a {config.recipe} model, not a {recipe.name} one. Leave --recipe out.")


def check_out(folder: Path) -> None:
    """Refuse to write among a user's other files."""
    ours = {"run.lock", "run.json.partial", "origin"}
    if folder.exists() and not (folder / "run.json").exists():
        names = {path.name for path in folder.iterdir()}
        if names - ours or (names and "run.lock" not in names):
            raise UserError(f"{folder} holds other files. Give --out a new or empty folder.")


def open_run(folder: Path, plan: Plan) -> None:
    """Start the run, or resume it if the plan is the same but for its minutes, paths and speed."""
    if (folder / "run.json").exists():
        _prepare_resume(Run(folder), plan)
    else:
        hub.fetch(plan.recipe.backbone, "Training")
        if not plan.origin:
            detectors.object_classes(plan.detectors)  # downloads the detector, or reads its file
        if not plan.recipe.sizes.published:
            hub.fetch(plan.recipe.detail_backbone, "Training")
        if plan.recipe.has_teacher:
            hub.fetch(plan.recipe.teacher, "Training")
        if "folders" in plan.detectors and not plan.origin:
            hub.fetch(plan.recipe.probe_backbone, "The folders detector")
        if plan.origin:
            (folder / "origin").mkdir(exist_ok=True)
            source = storage.find(plan.origin)
            for path in [source / "config.json", *source.glob("*.safetensors")]:
                shutil.copyfile(path, folder / "origin" / path.name)
    storage.write_json(folder / "run.json", plan)


def _prepare_resume(run: Run, plan: Plan) -> None:
    old, new = (
        {
            "photos or sentences": p.fingerprint,
            "--detector": p.detectors,
            "--from": p.origin,
            "--paired": p.paired,
            **asdict(p.recipe),
        }
        for p in (run.plan, plan)
    )
    if changed := [key for key in new if new[key] != old[key] and key not in recipes.SPEED_SETTINGS]:
        raise UserError(
            f"{run.folder} was started with other {', '.join(changed)}. "
            "Give the same command to resume it, or another --out."
        )
    if plan.minutes != run.plan.minutes:  # more time lengthens the fine-tuning
        steps = order(plan.recipe)
        again = steps[steps.index("finetune" if plan.recipe.fine_tunes else "gan") :]
        for step in set(again) - {"gan", "finetune"}:
            (run.folder / "checkpoints" / f"{step}.pt").unlink(missing_ok=True)
            run.progress.seconds.pop(step, None)
        if "gan" in again:  # an empty fine-tuning starts anew from the longer GAN
            (run.folder / "checkpoints" / "finetune.pt").unlink(missing_ok=True)
        run.progress.done = [step for step in run.progress.done if step not in again]
        run.save_progress()
