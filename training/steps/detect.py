"""Algorithm 1, line 5: find each photo's concepts and their regions."""

import numpy as np
from PIL import Image

from t2i import storage
from t2i.concepts.catalogue import load_detector
from t2i.concepts.detector import MASK_SIZE, MAX_CONCEPTS, Concept, top_concepts
from t2i.errors import UserError
from training.console import batches, say
from training.run_folder import Run
from training.steps.dictionary import folder_class


def main(run: Run) -> None:
    names = run.plan.detectors
    for_loose = load_detector(names, run.probe_config, run.networks)
    for_labelled = load_detector(names, None, run.networks)  # the sub-folder's name is certain
    labels = [folder_class(name) if "folders" in names else None for name in run.photo_names]
    regions = np.zeros((len(labels), MASK_SIZE, MASK_SIZE), np.uint8)  # bit k: the k-th concept
    records, empty = [], 0
    for rows in batches(len(labels), 1, "detect"):
        index, label = rows.start, labels[rows.start]
        answers = (for_labelled if label else for_loose).detect([Image.fromarray(run.photos[index])])
        detected = [c for answer in answers for c in answer or []]
        concepts = top_concepts([Concept(label, 1.0)] * bool(label) + detected, run.dictionary)
        regions[index] = region_bits(concepts)
        empty += not concepts
        listed = [{"name": c.name, "score": round(c.score, 3), "box": c.box} for c in concepts]
        records.append({"image": run.photo_names[index], "concepts": listed})
    if empty == len(records):
        raise UserError("No concept was detected in any photo. Sort them into sub-folders by subject.")
    if empty:
        say(f"Nothing was detected in {empty} photos, which training leaves out.")
    with storage.atomic(run.folder / "regions.npy") as partial, partial.open("wb") as file:
        np.save(file, regions)
    run.write_lines("detections.jsonl", records)


def region_bits(concepts: list[Concept]) -> np.ndarray:
    """A concept of the whole photo, such as its species, lies where the other concepts do."""
    masks = [concept.mask for concept in concepts if concept.mask is not None]
    subject = np.any(masks, 0) if masks else np.ones((MASK_SIZE, MASK_SIZE), bool)
    bits = np.zeros((MASK_SIZE, MASK_SIZE), np.uint8)
    for k, concept in enumerate(concepts[:MAX_CONCEPTS]):
        bits |= (subject if concept.mask is None else concept.mask).astype(np.uint8) << k
    return bits
