"""Write the model folder."""

import shutil
from dataclasses import asdict

import t2i
from t2i import storage
from t2i.concepts.catalogue import object_detector
from t2i.concepts.objects import DEFAULT_DETECTOR
from t2i.config import Config, Training
from training.detectors import portable
from training.networks.perceivers import INCEPTION
from training.run_folder import Run
from training.sheets import example_sentences, sample_sheet

NETWORKS = (
    "generator",
    "prior",
    "text_encoder",
    "seq2seq",
    "code_basis",
    "probe",
    "captioner",
    "sources",
    "features",
)
CARD = """\
---
pipeline_tag: text-to-image
---

# A t2i model

It learnt from {photos:,} photos and {sentences:,} {relation}:
{minutes:.0f} minutes and {images:,} images seen in all, by the `{recipe}` recipe.

![Unpicked samples, seeds 0, 1, 2, …](samples.jpg)

    t2i generate "{example}" --model THIS_FOLDER

Frozen networks used in training: {backbones}. {detector}The pseudo captions are model-labelled.

## Concepts

{concepts}
"""
DETECTOR_NOTES = {
    "objects": "Objects were found by `{name}`, which learnt from labelled boxes. ",
    "faster-rcnn": "Objects were found by Faster R-CNN, which learnt from COCO's boxes. ",
    "open": "Objects were found by OWL-ViT, which itself learnt from captioned images. ",
    "coco": "Objects came from a file of ready detections. ",
}
INCEPTION_NOTE = "Inception-v3 is in its DAMSM, as published, and so flatters its FID and Inception Score. "


def main(run: Run) -> None:
    folder, recipe = run.folder / "model", run.recipe
    polished = "polish" in run.progress.done
    for name in NETWORKS:
        own = "polished_prior" if name == "prior" and polished else name
        if (source := run.networks / f"{own}.safetensors").exists():
            with storage.atomic(folder / f"{name}.safetensors") as partial:
                shutil.copyfile(source, partial)
    before = run.origin_config.training if run.origin_config else Training(0, 0, {})
    paired = run.plan.paired or bool(before.settings.get("paired"))
    training = Training(
        minutes=round(before.minutes + sum(run.progress.seconds.values()) / 60, 2),
        images_seen=before.images_seen + sum(run.progress.images_seen.values()),
        settings={key: value for key, value in asdict(recipe).items() if key != "sizes"} | {"paired": paired},
    )
    config = Config(
        recipe=recipe.name,
        sizes=recipe.sizes,
        guidance=recipe.guidance,
        examples=example_sentences(run),
        backbone=recipe.backbone,
        detectors=portable(run.plan.detectors),
        probe=run.probe_config,
        training=training,
        vocabulary=run.vocabulary,
        dictionary=run.dictionary,
        plain_captions=recipe.plain_captions,
    )
    storage.write_json(folder / "config.json", config)

    painter = t2i.load(folder).painter
    sample_sheet(painter, config.examples, config.guidance).save(folder / "samples.jpg", quality=90)
    backbones = [recipe.backbone, *([config.probe.backbone] if config.probe else [])]
    backbones = list(dict.fromkeys(backbones + [recipe.teacher] * recipe.has_teacher))
    backbones += [] if recipe.sizes.published else [recipe.detail_backbone]
    kind, name = object_detector(config.detectors)
    card = CARD.format(
        photos=len(run.photo_names),
        sentences=len(run.corpus),
        relation="human captions of them" if paired else "unrelated sentences, with no captioned image",
        minutes=training.minutes,
        images=training.images_seen,
        recipe=recipe.name,
        example=config.examples[0],
        backbones=", ".join(f"`{name}`" for name in backbones),
        detector=DETECTOR_NOTES.get(kind, "").format(name=name or DEFAULT_DETECTOR)
        + INCEPTION_NOTE * (recipe.backbone == INCEPTION),
        concepts=", ".join(run.dictionary.concepts),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
