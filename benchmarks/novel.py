"""`python -m benchmarks.novel MODEL HELD_OUT_PHOTOS`: do pairs agree, and what survives a cycle?"""

import itertools
import sys
from contextlib import suppress
from pathlib import Path

import torch
from PIL import Image
from torch.nn import functional as F

import t2i
from t2i.model import Model
from t2i.pairs import METHODS, SOURCES, Pair
from training.evaluation.colour_judge import main_colours
from training.evaluation.features import extract, thumbnail
from training.evaluation.scene_judge import SUBJECTS, first_choices
from training.photo_files import find_photos, read_squares

COUNT = 500


def colours_agree(model: Model, pairs: list[Pair]) -> list[bool]:
    seen = main_colours(*extract((pair.image for pair in pairs), [thumbnail]))
    return [f"{colour} petals" in model.read(p.text).concepts for p, colour in zip(pairs, seen, strict=True)]


def subjects_agree(model: Model, pairs: list[Pair]) -> list[bool]:
    """Of the pairs whose caption starts from a subject that the judge knows."""
    objects = model.config.dictionary.objects
    firsts = (next((c for c in model.read(pair.text).concepts if c in objects), "") for pair in pairs)
    known = [(pair.image, name) for pair, name in zip(pairs, firsts, strict=True) if name in SUBJECTS]
    seen = first_choices((image for image, _ in known), SUBJECTS)
    return [choice == name for (choice, _), (_, name) in zip(seen, known, strict=True)]


def main(name: str, folder: Path) -> None:
    model = t2i.load(name)
    kinds = list(itertools.product(METHODS, SOURCES))
    pairs = [pair for kind in kinds for pair in model.pairs(*kind, COUNT // len(kinds), seed=0)]
    agreed = (subjects_agree if model.config.dictionary.for_scenes else colours_agree)(model, pairs)
    print(f"Caption and picture agree on the main colour or subject in {sum(agreed)} of {len(agreed)} pairs.")

    cycles = []
    for seed, (_, photo) in enumerate(read_squares(find_photos(folder), 256, "cycles")):
        with suppress(t2i.UserError):
            if isinstance(photo, Image.Image):
                cycles.append([step for step in model.cycle(photo, seed=seed) if not isinstance(step, str)])
        if len(cycles) == COUNT:
            break
    codes = torch.stack([model.remixer.codes(ends).cpu() for ends in cycles])
    alike = ([photo.resize(picture.size), picture] for photo, picture in cycles)
    pixels = torch.stack([extract(ends, [torch.Tensor.cpu])[0].flatten(1) * 2 - 1 for ends in alike])
    others = torch.randperm(len(cycles), generator=torch.Generator().manual_seed(0))
    for space, ends in (("φ", codes), ("pixels", pixels)):
        cycled, random = (
            F.cosine_similarity(ends[:, 0], after).mean() for after in (ends[:, 1], ends[others, 1])
        )
        print(f"Mean cosine in {space}, {len(cycles)} photos: cycled {cycled:.3f}, random {random:.3f}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
