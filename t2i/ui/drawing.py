"""Attention and concepts, drawn on pictures."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from t2i.concepts.detector import Concept

MAP_SIZE = 128
FULLY_LIT = 0.3  # a pixel's attention is shared between the words of a phrase
PHOTO_SIZE = 768
BOX_COLOURS = ("#ffffff", "#5eead4", "#fde047", "#93c5fd", "#fca5a5")


def spotlight(image: Image.Image, attention: NDArray[np.float32]) -> Image.Image:
    """Darken the picture where a word was not attended to. All words share one scale."""
    small = image.resize((MAP_SIZE, MAP_SIZE), Image.Resampling.LANCZOS)
    light = Image.fromarray((255 * np.clip(attention / FULLY_LIT, 0, 1)).astype(np.uint8))
    dark = ImageEnhance.Brightness(small.convert("L").convert("RGB")).enhance(0.25)
    return Image.composite(small, dark, light.resize(small.size, Image.Resampling.BILINEAR))


def with_concepts(photo: Image.Image, concepts: Sequence[Concept]) -> Image.Image:
    """Draw each box with its name and score. A concept of the whole photo is named at the foot."""
    scale = PHOTO_SIZE / max(photo.size)
    drawn = photo.resize([max(1, round(side * scale)) for side in photo.size], reducing_gap=2)
    pen, font, line = ImageDraw.Draw(drawn), ImageFont.load_default(22), 30
    coloured = list(zip(concepts, cycle(BOX_COLOURS), strict=False))
    for concept, colour in coloured:
        if concept.box:
            pen.rectangle([side * scale for side in concept.box], outline=colour, width=3)
    taken: list[float] = []
    for concept, colour in coloured:
        label = f"{concept.name} {concept.score:.0%}"
        width = pen.textlength(label, font) + 12
        x, y = (
            (concept.box[0] * scale, concept.box[1] * scale - line)
            if concept.box
            else (0, drawn.height - line)
        )
        x, y = max(0, min(x, drawn.width - width)), max(0, y)
        while any(abs(y - other) < line for other in taken):
            y += line if concept.box else -line
        taken.append(y)
        pen.rectangle((x, y, x + width, y + line), fill=colour)
        pen.text((x + 6, y + 2), label, "black", font)
    return drawn
