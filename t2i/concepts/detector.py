"""The one protocol behind which all detectors stand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from t2i.concepts.dictionary import Dictionary
from t2i.images import Box

MAX_CONCEPTS = 5  # beside the extra ones
MASK_SIZE = 48


@dataclass(frozen=True)
class Concept:
    """Something seen in a photo. `mask` is its region, MASK_SIZE square, over the whole photo.

    In a scene, one concept is the main one, and its colour, number and place are extra ones.
    """

    name: str
    score: float
    box: Box | None = None
    mask: NDArray[np.bool_] | None = field(default=None, repr=False, compare=False)
    role: Literal["main", "thing", "extra"] = field(default="thing", repr=False)


class Detector(Protocol):
    @property
    def classes(self) -> list[str]:
        """Every name that `detect` can give."""

    def detect(self, images: Sequence[Image.Image]) -> Sequence[list[Concept] | None]:
        """Return each image's concepts, or None for an image of some other subject."""


@dataclass(frozen=True)
class Combined:
    """Several detectors as one. If any finds an image foreign, it is."""

    detectors: Sequence[Detector]

    @property
    def classes(self) -> list[str]:
        return [name for detector in self.detectors for name in detector.classes]

    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept] | None]:
        answers = zip(*(detector.detect(images) for detector in self.detectors), strict=True)
        return [
            None if None in answer else [concept for found in answer for concept in found or []]
            for answer in answers
        ]


def top_concepts(detected: Sequence[Concept], dictionary: Dictionary) -> list[Concept]:
    """Return the most confident detections under their dictionary names (Dong et al. 4.1)."""
    best: dict[str, Concept] = {}
    for concept in sorted(detected, key=lambda c: (c.role != "main", c.role == "extra", -c.score)):
        if name := dictionary.concept_of(concept.name):
            best.setdefault(name, replace(concept, name=name))
    return [c for rank, c in enumerate(best.values()) if rank < MAX_CONCEPTS or c.role == "extra"]
