"""Files in COCO format: captions, and boxes."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

lazy from pycocotools.coco import COCO

from t2i.concepts.detector import Concept
from t2i.errors import UserError


@dataclass(frozen=True)
class Boxes:
    classes: list[str]
    by_photo: dict[str, list[Concept]]  # by file name; the central square runs from 0 to 1


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[Any]:
    try:
        with redirect_stdout(StringIO()):
            coco = COCO(path)
        yield coco
    except (ValueError, KeyError, TypeError, AssertionError) as error:
        raise UserError(f"{path} is not in COCO's format for {kind} ({error!r}). Give such a file.") from None


def read_captions(path: Path) -> dict[str, list[str]]:
    """Return the captions of each image that has any, by file name."""
    with _opened(path, "captions") as coco:
        return {
            Path(coco.imgs[image]["file_name"]).name: [note["caption"].strip() for note in notes]
            for image, notes in coco.imgToAnns.items()
        }


def read_boxes(path: Path) -> Boxes:
    """Read an instances file. A box with no score is certain."""

    def concept(note: dict[str, Any], image: dict[str, Any]) -> Concept:
        side = min(image["width"], image["height"])
        x, y, width, height = note["bbox"]
        x, y = x - (image["width"] - side) / 2, y - (image["height"] - side) / 2
        box = x / side, y / side, (x + width) / side, (y + height) / side
        return Concept(coco.cats[note["category_id"]]["name"], note.get("score", 1.0), box)

    with _opened(path, "instances") as coco:
        by_photo = {
            Path(coco.imgs[image]["file_name"]).name: [concept(note, coco.imgs[image]) for note in notes]
            for image, notes in coco.imgToAnns.items()
        }
        return Boxes([category["name"] for category in coco.dataset["categories"]], by_photo)
