"""Algorithm 1, line 5: find each photo's concepts and their regions."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import torch
from PIL import Image

from t2i import storage
from t2i.concepts.catalogue import load_detector, object_detector
from t2i.concepts.detector import MASK_SIZE, Concept, top_concepts
from t2i.concepts.scene import SceneDetector
from t2i.errors import UserError
from training import coco
from training.console import say
from training.loop import Loop, Losses
from training.photo_files import folder_class
from training.run_folder import Run
from training.views import STORED_SIZE

BATCH = 8


class Findings:
    """What has been detected so far."""

    def __init__(self, photos: int) -> None:
        self.records: list[str] = []  # JSON, one for each photo
        self.regions = np.zeros((photos, MASK_SIZE, MASK_SIZE), np.uint8)  # bit k: the k-th concept

    def add(self, photo: str, concepts: list[Concept]) -> None:
        self.regions[len(self.records)] = region_bits(concepts)
        listed = [{"name": c.name, "score": round(c.score, 3), "box": c.box} for c in concepts]
        self.records.append(json.dumps({"image": photo, "concepts": listed}))

    def state_dict(self) -> dict[str, Any]:
        return {"records": self.records, "regions": torch.from_numpy(self.regions)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.records, self.regions = state["records"], state["regions"].numpy()


def main(run: Run) -> None:
    count, detect = len(run.photo_names), detector(run)
    findings = Findings(count)
    loop = Loop(run, "detect", {"findings": findings}, math.ceil(count / BATCH), math.inf)

    def take_step() -> Losses:
        rows = slice(loop.step * BATCH, (loop.step + 1) * BATCH)
        found = [top_concepts(detected, run.dictionary) for detected in detect(rows)]
        for photo, concepts in zip(run.photo_names[rows], found, strict=True):
            findings.add(photo, concepts)
        return {"concepts": torch.tensor(mean(map(len, found)))}

    loop.train(take_step)
    empty = sum(not json.loads(record)["concepts"] for record in findings.records)
    if empty == count:
        raise UserError("No concept was detected in any photo. Sort them into sub-folders by subject.")
    if empty:
        say(f"Nothing was detected in {empty} photos, which training leaves out.")
    with storage.atomic(run.folder / "regions.npy") as partial, partial.open("wb") as file:
        np.save(file, findings.regions)
    run.write_lines("detections.jsonl", map(json.loads, findings.records))


def detector(run: Run) -> Callable[[slice], Iterator[list[Concept]]]:
    """A sub-folder's name is certain, so the probe is asked only about photos that it does not name."""
    names, dictionary = run.plan.detectors, run.dictionary
    probing = load_detector(names, run.probe_config, run.networks, dictionary)
    plain = load_detector(names, None, run.networks, dictionary)
    kind, path = object_detector(names)
    ready = coco.read_boxes(Path(path)).by_photo if kind == "coco" else None

    def detect(rows: slice) -> Iterator[list[Concept]]:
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

    return detect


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
