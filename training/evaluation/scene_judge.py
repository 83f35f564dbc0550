"""OWL-ViT as the judge of a picture's subject. It shares no code with the detectors."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from PIL import Image
lazy from transformers import OwlViTForObjectDetection, OwlViTProcessor

from t2i import hub
from t2i.devices import autocast, best_device
from training.evaluation.colour_judge import NAMES, colour_shares
from training.evaluation.features import extract, thumbnail

JUDGE = "google/owlvit-base-patch32"
SUBJECTS = (
    "zebra giraffe elephant horse bear cow dog cat bird pizza orange car train bus boat airplane".split()
)
COLOURED, COLOURS = ("bus", "car", "train"), ("red", "yellow", "blue")
PLACED, PLACES = ("horse", "dog", "cow"), ("on a beach", "in a field", "on a mountain", "on a street")


@torch.no_grad()
def first_choices(pictures: Iterable[Image.Image], names: Sequence[str]) -> Iterator[tuple[str, Image.Image]]:
    """Yield the likeliest of `names` in each picture, and what lies in its box."""
    network = hub.pretrained(OwlViTForObjectDetection, JUDGE, "Evaluating").to(best_device())
    processor = OwlViTProcessor.from_pretrained(hub.fetch(JUDGE, "Evaluating"))
    for picture in pictures:
        inputs = processor(
            text=[[f"a photo of a {name}" for name in names]], images=picture, return_tensors="pt"
        )
        with autocast(best_device()):
            outputs = network(**inputs.to(best_device()))
        place, choice = divmod(int(outputs.logits.argmax()), len(names))
        x, y, width, height = (outputs.pred_boxes[0, place].float() * picture.width).tolist()
        yield (
            names[choice],
            picture.crop((x - width / 2, y - height / 2, x + width / 2 + 1, y + height / 2 + 1)),
        )


def hues(parts: Iterable[Image.Image]) -> list[str]:
    """Return the commonest hue in each part of a picture. White, grey and black are none."""
    (thumbnails,) = extract((part.resize((256, 256)) for part in parts), [thumbnail])
    return [NAMES[i] for i in colour_shares(thumbnails)[:, : NAMES.index("white")].argmax(1)]
