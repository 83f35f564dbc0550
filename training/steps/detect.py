"""Algorithm 1, line 5: find each photo's concepts and their regions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from t2i import storage
from t2i.concepts.catalogue import load_detector, object_detector
from t2i.concepts.detector import MASK_SIZE, Concept, top_concepts
from t2i.concepts.scene import SceneDetector
from t2i.errors import UserError
from training import coco
from training.console import batches, say
from training.photo_files import folder_class
from training.run_folder import Run
from training.views import STORED_SIZE

BATCH = 8


def main(run: Run) -> None:
    regions = np.zeros((len(run.photo_names), MASK_SIZE, MASK_SIZE), np.uint8)  # bit k: the k-th concept
    records = []
    for index, detected in enumerate(detections(run)):
        concepts = top_concepts(detected, run.dictionary)
        regions[index] = region_bits(concepts)
        listed = [{"name": c.name, "score": round(c.score, 3), "box": c.box} for c in concepts]
        records.append({"image": run.photo_names[index], "concepts": listed})
    empty = sum(not record["concepts"] for record in records)
    if empty == len(records):
        raise UserError("No concept was detected in any photo. Sort them into sub-folders by subject.")
    if empty:
        say(f"Nothing was detected in {empty} photos, which training leaves out.")
    with storage.atomic(run.folder / "regions.npy") as partial, partial.open("wb") as file:
        np.save(file, regions)
    run.write_lines("detections.jsonl", records)


def detections(run: Run) -> Iterator[list[Concept]]:
    """A sub-folder's name is certain, so the probe is asked only about photos that it does not name."""
    names, dictionary = run.plan.detectors, run.dictionary
    probing = load_detector(names, run.probe_config, run.networks, dictionary)
    plain = load_detector(names, None, run.networks, dictionary)
    kind, path = object_detector(names)
    ready = coco.read_boxes(Path(path)).by_photo if kind == "coco" else None
    for rows in batches(len(run.photo_names), BATCH, "detect"):
        photos, images = run.photo_names[rows], [Image.fromarray(pixels) for pixels in run.photos[rows]]
        labels = [folder_class(name) if "folders" in names else None for name in photos]
        if isinstance(probing, SceneDetector):
            boxes = probing.objects.detect(images) if ready is None else ready_boxes(ready, photos)
            for scene, label in zip(probing.describe(images, boxes), labels, strict=True):
                yield probing.overruled(scene, label) if label else scene
        else:
            for image, label in zip(images, labels, strict=True):
                (found,) = (plain if label else probing).detect([image])
                yield ([Concept(label, 1.0)] if label else []) + (found or [])


def ready_boxes(ready: dict[str, list[Concept]], photos: Sequence[str]) -> list[list[Concept]]:
    return [
        [replace(c, box=tuple(STORED_SIZE * np.array(c.box))) for c in ready.get(Path(name).name, [])]
        for name in photos
    ]


def region_bits(concepts: list[Concept]) -> np.ndarray:
    """A concept of the whole photo, such as its species, lies where the other things do."""
    masks = [concept.mask for concept in concepts if concept.mask is not None and concept.role != "extra"]
    subject = np.any(masks, 0) if masks else np.ones((MASK_SIZE, MASK_SIZE), bool)
    bits = np.zeros((MASK_SIZE, MASK_SIZE), np.uint8)
    for k, concept in enumerate(concepts):
        bits |= (subject if concept.mask is None else concept.mask).astype(np.uint8) << k
    return bits
