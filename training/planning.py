"""Check what `run` was given, before the long work, and start or resume the run folder."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from t2i import hub, reading, storage
from t2i.config import Config
from t2i.errors import UserError
from t2i.text import read_sentences
from training import detectors, recipes
from training.photo_files import find_photos, folder_classes
from training.run_folder import Plan, Run


def make_plan(
    images: Path, sentences: Path, recipe: str, overrides: Sequence[str], detector: str | None,
    minutes: float | None, origin: str | None,
) -> Plan:  # fmt: skip
    if minutes is not None and not minutes > 0:
        raise UserError(f"--minutes is {minutes:g}. Give a number above 0.")
    settings = recipes.choose(recipe, overrides)
    corpus = read_sentences(sentences)
    photos = {path.relative_to(images).as_posix(): path for path in find_photos(images)}
    classes = folder_classes(photos)
    chosen = detectors.parse(detector) if detector else []

    if origin:
        config = storage.read_config(storage.find(origin))
        _check_origin(origin, config, chosen, classes)
        for example in settings.examples:
            reading.read(example, config.vocabulary, config.dictionary)
        chosen = chosen or config.detectors
        settings = replace(settings, sizes=config.sizes, backbone=config.backbone)
    elif "folders" in chosen and not classes:
        raise UserError(f"{images} has no sub-folders for the folders detector to learn. Make some.")
    chosen = chosen or detectors.default(corpus, bool(classes))

    sizes = {name: path.stat().st_size if path.exists() else 0 for name, path in photos.items()}
    fingerprint = hashlib.sha256(json.dumps([sizes, corpus]).encode()).hexdigest()
    return Plan(images.resolve(), sentences.resolve(), fingerprint, chosen, settings, origin, minutes)


def _check_origin(origin: str, config: Config, chosen: list[str], classes: list[str]) -> None:
    if chosen and set(detectors.portable(chosen)) != set(config.detectors):
        raise UserError(f"{origin} uses the detectors {','.join(config.detectors)}. Leave --detector out.")
    if "coco" in config.detectors and not chosen:
        raise UserError(f"{origin} learnt from ready detections. Give them again with --detector coco=FILE.")
    new = [name for name in classes if not config.dictionary.concept_of(name)]
    if new and "folders" in config.detectors:
        raise UserError(
            f"{origin} has no concept for the sub-folder “{new[0]}”, and --from keeps its vocabulary. "
            "Move those photos to the top of the image folder, or train without --from."
        )


def check_out(folder: Path) -> None:
    """Refuse to write among a user's other files."""
    ours = {"run.lock", "run.json.partial", "origin"}
    if folder.exists() and not (folder / "run.json").exists():
        names = {path.name for path in folder.iterdir()}
        if names - ours or (names and "run.lock" not in names):
            raise UserError(f"{folder} holds other files. Give --out a new or empty folder.")


def open_run(folder: Path, plan: Plan) -> Run:
    """Start the run, or resume it if the plan is the same but for its minutes and paths."""
    if (folder / "run.json").exists():
        _prepare_resume(Run(folder), plan)
    else:
        hub.fetch(plan.recipe.backbone, "Training")
        if not plan.origin:
            detectors.object_classes(plan.detectors)  # downloads the detector, or reads its file
        if plan.recipe.teacher_weight:
            hub.fetch(plan.recipe.teacher, "Training")
        if "folders" in plan.detectors and not plan.origin:
            hub.fetch(plan.recipe.probe_backbone, "The folders detector")
        if plan.origin:
            (folder / "origin").mkdir(exist_ok=True)
            source = storage.find(plan.origin)
            for path in [source / "config.json", *source.glob("*.safetensors")]:
                shutil.copyfile(path, folder / "origin" / path.name)
    storage.write_json(folder / "run.json", plan)
    return Run(folder)


def _prepare_resume(run: Run, plan: Plan) -> None:
    old, new = (
        {
            "photos or sentences": p.fingerprint,
            "--detector": p.detectors,
            "--from": p.origin,
            **asdict(p.recipe),
        }
        for p in (run.plan, plan)
    )
    if changed := [key for key in new if new[key] != old[key]]:
        raise UserError(
            f"{run.folder} was started with other {', '.join(changed)}. "
            "Give the same command to resume it, or another --out."
        )
    if plan.minutes != run.plan.minutes:  # more time lengthens the fine-tuning
        run.progress.done = [step for step in run.progress.done if step not in ("finetune", "export")]
        run.save_progress()
