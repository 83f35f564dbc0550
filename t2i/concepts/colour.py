"""A detector of petal and centre colours, from pixels alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from t2i.concepts.detector import MASK_SIZE, Concept
from t2i.images import Box

PETAL_COLOURS = ("red", "orange", "yellow", "blue", "purple", "pink", "white")
COLOURS = (*PETAL_COLOURS, "green", "brown", "black")
GREY = len(COLOURS)

LEAST_AREA = 0.02  # of the centre-weighted picture, for anything to count as petals
WHITE_WEIGHT = 0.65  # glare, sky and stones are white too
SECOND_COLOUR = 0.5  # a second petal colour's area against the first's
CENTRE_RADII = (0.16, 0.23, 0.33, 0.45)  # of the flower's radius
CENTRE_CONTRAST = 0.28

Y, X = np.mgrid[0:MASK_SIZE, 0:MASK_SIZE] / (MASK_SIZE - 1) - 0.5
CENTRAL = np.exp(-(X**2 + Y**2) / (2 * 0.22**2))
RIM = np.maximum(abs(X), abs(Y)) > 0.44


class ColourDetector:
    """Takes the photo's subject to be what is near the middle and rare along the rim."""

    @property
    def classes(self) -> list[str]:
        return [f"{c} petals" for c in PETAL_COLOURS] + [f"{c} centre" for c in COLOURS]

    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept] | None]:
        return [_detect(image) for image in images]


def name_pixels(image: Image.Image, box: Box | None = None) -> NDArray[np.int_]:
    """Return each pixel's index in COLOURS, or GREY."""
    small = image.resize((MASK_SIZE, MASK_SIZE), Image.Resampling.BOX, box).convert("HSV")
    hue, saturation, value = np.moveaxis(np.asarray(small) / 255, 2, 0)
    hue = hue * 360
    reddish = (hue >= 338) | (hue < 13)
    rules = [  # the first that fits
        ("black", value < 0.16),
        ("white", (saturation < 0.13) & (value > 0.55)),
        ("white", (saturation < 0.27) & (value > 0.6) & (hue > 35) & (hue < 235)),
        (None, saturation < 0.18),
        ("brown", (hue >= 8) & (hue < 48) & (value < 0.52)),
        ("pink", reddish & (saturation < 0.62) & (value > 0.55)),
        ("pink", (hue >= 338) & (hue < 346) & (value > 0.72)),
        ("brown", reddish & (value < 0.4) & (saturation < 0.6)),
        ("red", reddish),
        (None, (hue < 68) & (saturation < 0.38) & (value < 0.75)),
        ("pink", (hue < 22) & (saturation < 0.45)),
        ("orange", hue < 37),
        ("yellow", (hue < 66) & (value > 0.55)),
        ("green", hue < 185),
        (None, (saturation < 0.35) & (value < 0.4)),
        ("blue", hue < 246),
        ("purple", (hue < 298) | ((hue < 325) & (value < 0.62))),
        ("red", (hue > 325) & (value < 0.5)),
        ("pink", hue < 338),
    ]
    names = [GREY if name is None else COLOURS.index(name) for name, _ in rules]
    return np.select([fits for _, fits in rules], names, GREY)


def _detect(image: Image.Image) -> list[Concept]:
    names = name_pixels(image)
    masks = names == np.arange(len(COLOURS))[:, None, None]  # colour, y, x
    petals = masks[: len(PETAL_COLOURS)]
    weights = petals * CENTRAL * (1 - petals[:, RIM].mean(1) * 0.9)[:, None, None] ** 2
    weights[COLOURS.index("white")] *= WHITE_WEIGHT
    if weights.sum((1, 2)).max() < LEAST_AREA * CENTRAL.sum():
        return []

    flower = weights.sum(0)
    x, y = np.average(X, weights=flower), np.average(Y, weights=flower)
    distance = np.hypot(X - x, Y - y)
    radius = np.sqrt(2 * np.average(distance**2, weights=flower)) * 1.15
    main = int((weights * np.minimum(distance / radius, 0.5)).sum((1, 2)).argmax())
    centre, contrast, disc = _find_centre(masks, main, distance / radius, radius)

    areas = (weights * ~disc).sum((1, 2))
    others = [c for c in np.argsort(-areas)[:2] if c != main][:1]
    chosen = [main] + [c for c in others if areas[c] > SECOND_COLOUR * areas[main]]
    body = (distance <= 1.5 * radius) & ~disc
    found = [_concept(f"{COLOURS[c]} petals", areas[c] / areas.sum(), masks[c] & body, image) for c in chosen]
    found.append(_concept(f"{COLOURS[centre]} centre", contrast, disc, image))
    return [concept for concept in found if concept]


def _find_centre(
    masks: NDArray[np.bool_], main: int, offset: NDArray[np.float64], radius: float
) -> tuple[int, float, NDArray[np.bool_]]:
    """Find the disc whose colour stands out most from a ring of petals around it.

    Return its colour, its score and its pixels, of which there are none if the score is low.
    """
    near = (offset < 0.5) & (np.indices(offset.shape).sum(0) % 2 == 0)
    # A disc far from the middle, or in the background's colour, is more likely a gap.
    likely = (1 - 2.5 * offset[near][:, None] ** 2) * (1 - 0.5 * masks[:, RIM].mean(1))
    distances = np.hypot(X.ravel() - X[near][:, None], Y.ravel() - Y[near][:, None])  # place, pixel
    pixels = masks.reshape(len(masks), -1).T.astype(np.float32)  # pixel, colour
    best = (0, CENTRE_CONTRAST, np.zeros_like(near))
    if not near.any():
        return best
    for size in np.maximum(radius * np.array(CENTRE_RADII), 2.3 / MASK_SIZE):
        discs = distances <= size
        rings = (distances > 1.3 * size) & (distances <= 2 * size)
        inside, around = (m @ pixels / np.maximum(m.sum(1, keepdims=True), 1) for m in (discs, rings))
        scores = likely * (inside - around) * around[:, main, None] * (1 - inside[:, main, None])
        scores[:, main] = 0
        place, colour = np.unravel_index(scores.argmax(), scores.shape)
        if scores[place, colour] > best[1]:
            best = (int(colour), float(scores[place, colour]), discs[place].reshape(near.shape))
    return best


def _concept(name: str, score: float, mask: NDArray[np.bool_], image: Image.Image) -> Concept | None:
    if not mask.any():
        return None
    rows, columns = np.nonzero(mask)
    (x0, x1), (y0, y1) = (np.quantile(axis, [0.02, 0.98]) + np.arange(2) for axis in (columns, rows))
    wide, high = image.width / MASK_SIZE, image.height / MASK_SIZE
    box = (round(x0 * wide), round(y0 * high), round(x1 * wide), round(y1 * high))
    return Concept(name, float(score), box, mask)
