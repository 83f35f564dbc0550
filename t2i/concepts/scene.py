"""From an object detector's boxes to concepts: objects, and the subject's colour, number and place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from t2i.concepts.colour import COLOURS, name_pixels
from t2i.concepts.detector import MASK_SIZE, Concept, Detector
from t2i.concepts.dictionary import Dictionary
from t2i.concepts.grammar import SEVERAL, SUBJECT
from t2i.concepts.probe import FolderProbe
from t2i.images import Box

OBJECT_COLOURS = (*COLOURS, "gray")
ATTRIBUTES = (*(f"{colour} {SUBJECT}" for colour in OBJECT_COLOURS), SEVERAL)
LEAST_AREA = 0.006  # of the photo, for an object to be worth a word
SECOND_AREA = 0.15  # of the largest box: what a second one must add to make several
LEAST_COLOUR_SHARE = 0.3
DULL_WEIGHT = 0.55  # windows, tyres and shadows are black or grey whatever the object's colour
BACKDROPS = ("table", "bed", "couch", "chair", "bench", "bowl")  # large, but seldom what a photo is of
Y, X = (np.mgrid[0:MASK_SIZE, 0:MASK_SIZE] + 0.5) / MASK_SIZE


@dataclass(frozen=True)
class SceneDetector:
    """`probe` knows places, around the subject, and any things that `objects` has no class for."""

    objects: Detector
    probe: FolderProbe | None
    dictionary: Dictionary

    @property
    def classes(self) -> list[str]:
        return [*self.objects.classes, *ATTRIBUTES, *(self.probe.classes if self.probe else [])]

    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept]]:
        return self.describe(images, self.objects.detect(images))

    def describe(
        self, images: Sequence[Image.Image], boxes: Sequence[list[Concept] | None]
    ) -> list[list[Concept]]:
        scenes = [self._objects(image, found or []) for image, found in zip(images, boxes, strict=True)]
        if not self.probe:
            return scenes
        things = {name for name in self.probe.classes if not self._is_place(name)}
        subjects = [[c.mask for c in scene if c.role == "main" and c.mask is not None] for scene in scenes]
        backgrounds = np.stack([~np.any([np.zeros_like(X), *masks], 0) for masks in subjects])
        around, whole = self.probe.regions(images, np.stack([backgrounds, np.ones_like(backgrounds)]))
        for scene, found in zip(scenes, around, strict=True):
            scene += [concept for concept in found if concept.name not in things]
        for i, found in enumerate(whole):
            if found and found[0].name in things:
                scenes[i] = self.overruled(scenes[i], found[0].name, found[0].score)
        return scenes

    def overruled(self, scene: list[Concept], folder: str, score: float = 1.0) -> list[Concept]:
        """Let a sub-folder's name overrule the detectors: a bear that they take for a dog is a bear."""
        name = self.dictionary.concept_of(folder)
        if not name or name in [concept.name for concept in scene]:
            return scene
        if self._is_place(name):
            whole = Concept(name, score, None, np.ones_like(X, bool), "extra")
            return [*(c for c in scene if not self._is_place(c.name)), whole]
        return [Concept(name, score, role="main"), *(c for c in scene if self._is_place(c.name))]

    def _is_place(self, name: str) -> bool:
        return self.dictionary.concept_of(name) in self.dictionary.places

    def _objects(self, image: Image.Image, boxes: list[Concept]) -> list[Concept]:
        kinds: dict[str, list[Concept]] = {}  # each kind's boxes, largest first
        for found in sorted(boxes, key=lambda found: -area(found, image)):
            if (name := self.dictionary.concept_of(found.name)) and area(found, image) >= LEAST_AREA:
                kinds.setdefault(name, []).append(found)
        if not kinds:
            return []

        def prominence(name: str) -> float:
            return sum(c.score * area(c, image) for c in kinds[name]) * (0.15 if name in BACKDROPS else 1)

        main = max(kinds, key=prominence)
        things = {
            name: Concept(
                name,
                max(c.score for c in own),
                inside(own[0], image),
                np.any([mask_of(inside(c, image), image) for c in own], 0),
                "main" if name == main else "thing",
            )
            for name, own in kinds.items()
        }
        subject, (largest, *others) = things[main], kinds[main]
        extras = []
        colour, share = main_colour(image, inside(largest, image))
        if share >= LEAST_COLOUR_SHARE and colour in self.dictionary.colours_of.get(main, []):
            extras.append((f"{colour} {SUBJECT}", share))
        first = mask_of(inside(largest, image), image)
        for other in others:  # a box that lies within the first is mostly the same object again
            if (mask_of(inside(other, image), image) & ~first).sum() >= SECOND_AREA * first.sum():
                extras.append((SEVERAL, other.score))
                break
        return [
            *things.values(),
            *(replace(subject, name=name, score=score, box=None, role="extra") for name, score in extras),
        ]


def inside(found: Concept, image: Image.Image) -> Box:
    """Return the box in whole pixels, cut to the photo."""
    x0, y0, x1, y1 = np.clip(found.box or (0, 0, 0, 0), 0, image.size * 2).round().astype(int).tolist()
    return x0, y0, x1, y1


def area(found: Concept, image: Image.Image) -> float:
    x0, y0, x1, y1 = inside(found, image)
    return max(0, x1 - x0) * max(0, y1 - y0) / (image.width * image.height)


def mask_of(box: Box, image: Image.Image) -> NDArray[np.bool_]:
    x, y = X * image.width, Y * image.height
    return (x >= box[0]) & (y >= box[1]) & (x <= box[2]) & (y <= box[3])


def main_colour(image: Image.Image, box: Box) -> tuple[str, float]:
    """Return the colour that fills most of a box's middle, unless it is the surroundings', and its share."""
    count = len(OBJECT_COLOURS)
    middle = np.exp(-((X - 0.5) ** 2 + (Y - 0.5) ** 2) / (2 * 0.22**2))
    within = np.bincount(name_pixels(image, box).ravel(), middle.ravel(), count) / middle.sum()
    around = np.bincount(name_pixels(image)[~mask_of(box, image)], minlength=count)
    weights = np.where(np.isin(OBJECT_COLOURS, ["black", "gray"]), DULL_WEIGHT, 1)
    shares = within * weights * (1 - 0.7 * around / max(1, int(around.sum())))
    return OBJECT_COLOURS[shares.argmax()], float(shares.max() / (within * weights).sum())
