"""`python -m benchmarks.novel HELD_OUT_PHOTOS`: do pairs agree, and what survives a cycle?"""

import itertools
import sys
from contextlib import suppress
from pathlib import Path

import torch
from PIL import Image
from torch.nn import functional as F

import t2i
from t2i.pairs import METHODS, SOURCES
from training.evaluation.colour_judge import main_colours
from training.evaluation.features import extract, thumbnail
from training.photo_files import find_photos, read_squares

COUNT = 500


def main(folder: Path) -> None:
    model = t2i.load()
    kinds = list(itertools.product(METHODS, SOURCES))
    pairs = [pair for kind in kinds for pair in model.pairs(*kind, COUNT // len(kinds), seed=0)]
    seen = main_colours(*extract((pair.image for pair in pairs), [thumbnail]))
    agreed = [
        f"{colour} petals" in model.read(p.text).concepts for p, colour in zip(pairs, seen, strict=True)
    ]
    print(f"The caption names the picture's main colour in {sum(agreed)} of {len(pairs)} pairs.")

    cycles = []
    for seed, (_, photo) in enumerate(read_squares(find_photos(folder), 256, "cycles")):
        with suppress(t2i.UserError):
            if isinstance(photo, Image.Image):
                cycles.append([step for step in model.cycle(photo, seed=seed) if not isinstance(step, str)])
        if len(cycles) == COUNT:
            break
    codes = torch.stack([model.remixer.codes(ends).cpu() for ends in cycles])
    pixels = torch.stack([extract(ends, [torch.Tensor.cpu])[0].flatten(1) * 2 - 1 for ends in cycles])
    others = torch.randperm(len(cycles), generator=torch.Generator().manual_seed(0))
    for name, ends in (("φ", codes), ("pixels", pixels)):
        cycled, random = (
            F.cosine_similarity(ends[:, 0], after).mean() for after in (ends[:, 1], ends[others, 1])
        )
        print(f"Mean cosine in {name}, {len(cycles)} photos: cycled {cycled:.3f}, random {random:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
