"""`python -m training ablate`: Tables 2 and 3 and Figure 5 of Dong et al."""

import math
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from PIL import Image, ImageDraw

import t2i
from t2i import storage
from t2i.errors import UserError
from t2i.images import sheet
from t2i.model import BATCH, Model
from training import pipeline, planning
from training.console import batches, say
from training.evaluation import metrics
from training.evaluation.features import class_probabilities, extract, inception, readable_photos
from training.evaluation.report import drawable
from training.inputs import read_texts
from training.recipes import Recipe
from training.run_folder import Plan, Run
from training.steps.gan import RESERVED_SECONDS

# The files of the steps that a row can take from another.
FILES = {
    "prepare": ("photos.npy", "photos.json", "corpus.json"),
    "dictionary": ("dictionary.json", "vocabulary.json"),
    "probe": ("probe.json", "networks/probe.safetensors"),
    "detect": ("detections.jsonl", "regions.npy"),
    "seq2seq": ("networks/seq2seq.safetensors",),
    "pairs": ("pairs.jsonl", "sentences.jsonl"),
    "codes": ("codes.npy", "region_features.npy", "whole_features.npy", "networks/code_basis.safetensors"),
    "damsm": ("networks/text_encoder.safetensors", "networks/image_encoder.safetensors"),
    "prior": ("networks/prior.safetensors",),
    "captioner": ("networks/captioner.safetensors",),
    "sources": ("networks/sources.safetensors",),
    "targets": ("whole_targets.npy", "patch_targets.npy"),
}
# The settings in which the two rows must then agree. A second seed keeps the same pairs and codes.
DEPENDS = {
    "pairs": ("corpus_captions",),
    "damsm": ("corpus_captions", "seed"),
    "prior": ("corpus_captions", "seed", "sizes"),
    "captioner": ("seed", "sizes"),
    "sources": ("corpus_captions", "seed", "sizes"),
    "targets": ("sizes",),
}
TILE, LABEL_WIDTH = 192, 200


@dataclass(frozen=True)
class Score:
    side: int
    inception_score: float
    fid: float


def rows(recipe: Recipe) -> dict[str, Recipe]:
    """Every row sees as many images. Those without GSC see no corpus sentence, so no row rehearses."""
    recipe = replace(recipe, rehearsals=0)
    images, epochs = recipe.gan_images + recipe.finetune_images, recipe.gan_epochs + recipe.finetune_epochs
    first = replace(
        recipe, gan_images=images, gan_epochs=epochs, finetune_images=0, finetune_epochs=0, corpus_captions=0
    )
    table = {
        "pseudo pairs only": replace(first, vcd_weight=0),
        "+ VCD": first,
        "+ VCD + GSC": recipe,
        "+ VCD + GSC, second seed": replace(recipe, seed=recipe.seed + 1),
        "no initialisation": replace(
            recipe, gan_images=0, gan_epochs=0, finetune_images=images, finetune_epochs=epochs
        ),
    }
    if recipe.sizes.has_prior:
        table["no image codes"] = replace(recipe, sizes=replace(recipe.sizes, image_codes=False))
    return table


def borrow(run: Run, other: Run) -> None:
    """Take the prepared steps that the rows have in common."""
    for step in pipeline.preparing_steps(run.recipe):
        alike = all(getattr(run.recipe, key) == getattr(other.recipe, key) for key in DEPENDS.get(step, ()))
        if alike and step in other.progress.done and step not in run.progress.done:
            for name in (name for name in FILES[step] if (other.folder / name).exists()):
                with storage.atomic(run.folder / name) as partial:
                    (os.link if name.endswith(".npy") else shutil.copyfile)(other.folder / name, partial)
            run.progress.done.append(step)
            run.save_progress()


def preparing_minutes(run: Run) -> float:
    spent = (run.progress.seconds.get(step, 0) for step in pipeline.preparing_steps(run.recipe))
    return (sum(spent) + RESERVED_SECONDS) / 60


def check_minutes(run: Run, minutes: float | None) -> None:
    """Rows of unequal length would not compare."""
    before = run.plan.minutes - preparing_minutes(run) if run.plan.minutes else 0
    if not math.isclose(before, minutes or 0, abs_tol=1e-6):
        option = f"--minutes {before:g}" if before else "no --minutes"
        raise UserError(f"{run.folder} was started with {option}. Give the same, or another --out.")


def train(folder: Path, plan: Plan, minutes: float | None) -> None:
    planning.check_out(folder)
    with pipeline.locked(folder):
        budget = Run(folder).plan.minutes if (folder / "run.json").exists() else None
        if budget or (folder / "checkpoints" / "gan.pt").exists():
            check_minutes(Run(folder), minutes)
        planning.open_run(folder, replace(plan, minutes=budget))
        with FileLock(folder.parent / "preparing.lock"):  # processes take turns, so no step is made twice
            for other in sorted(folder.parent.glob("row[1-9]/run.json")):
                borrow(Run(folder), Run(other.parent))
            pipeline.run_all(folder, until="gan")
        if minutes and not budget:
            planning.open_run(folder, replace(plan, minutes=minutes + preparing_minutes(Run(folder))))
        pipeline.run_all(folder)


def scores(model: Model, prompts: list[str], samples: int, images: Path) -> list[Score]:
    """Score each stage's pictures against the training photos."""
    real, painter = readable_photos(images)[1], model.painter
    words = [model.read(sentence).words for sentence in drawable(model, prompts, samples)]
    found = []
    for stage, example in enumerate(model.explain(model.config.examples[0], 0).stages):
        pictures = (
            picture
            for part in batches(samples, BATCH, f"{example.width} px")
            for picture in painter.paint(words[part], range(samples)[part], model.config.guidance, stage)
        )
        (features,) = extract(pictures, [inception])
        score = metrics.inception_score(class_probabilities(features))
        found.append(Score(example.width, score, metrics.frechet_distance(features, real)))
    return found


def comparison(models: dict[str, Model]) -> Image.Image:
    """One row for each model, one column for each sentence."""
    sentences = next(iter(models.values())).config.examples
    pictures = [
        p.resize((TILE, TILE)) for model in models.values() for p in model.generate(sentences, seed=0)
    ]
    grid = sheet(pictures, len(sentences))
    page = Image.new("RGB", (LABEL_WIDTH + grid.width, 24 + grid.height), "white")
    page.paste(grid, (LABEL_WIDTH, 24))
    pen = ImageDraw.Draw(page)
    for column, sentence in enumerate(sentences):
        pen.text((LABEL_WIDTH + column * TILE + 2, 4), sentence[:28], "black", font_size=14)
    for row, name in enumerate(models):
        pen.text((4, 24 + (row + 0.45) * TILE), name, "black", font_size=14)
    return page


def main(
    out: Path, prompts: Path, minutes: float | None, samples: int, chosen: list[int] | None, **inputs: Any
) -> None:
    """The same command resumes: rows that are trained and scored are kept. `chosen` rows are only printed."""
    plan = planning.make_plan(**inputs, minutes=minutes, origin=None, paired=False)
    lines = [line for own in read_texts(prompts).values() for line in own]
    models, table, numbered = {}, [], dict(enumerate(rows(plan.recipe).items(), 1))
    if unknown := set(chosen or ()) - numbered.keys():
        raise UserError(f"There is no row {min(unknown)}. Give --rows from 1 to {len(numbered)}.")
    for number in chosen or numbered:
        name, recipe = numbered[number]
        say(f"Row {number}: {name}")
        folder = out / f"row{number}"
        train(folder, replace(plan, recipe=recipe), minutes)
        models[name], path = t2i.load(folder), folder / f"scores-{samples}.json"
        if not path.exists():
            storage.write_json(path, scores(models[name], lines, samples, plan.images))
        own = storage.read_json(path, list[Score])
        seen = f"{models[name].config.training.images_seen:,}"
        table.append([name, seen, *(f"{s.inception_score:.2f}" for s in own), *(f"{s.fid:.1f}" for s in own)])
    head = ["Row", "Images seen", *(f"{measure}, {s.side} px" for measure in ("IS", "FID") for s in own)]
    text = "".join(f"| {' | '.join(cells)} |\n" for cells in [head, ["---"] * len(head), *table])
    text += f"\n{samples:,} samples a cell; FID is against the training photos.\n"
    if not chosen:
        (out / "table.md").write_text(text, encoding="utf-8")
        comparison(models).save(out / "sheet.jpg", quality=90)
    print(text)
