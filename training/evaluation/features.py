"""What the judges see of a picture. Features of real photos are cached."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
lazy from transformers import AutoModel

from t2i import hub, storage
from t2i.devices import autocast, batch_size, best_device
from training.console import say
from training.networks.perceivers import inception_network
from training.photo_files import find_photos, read_squares

DINO = "facebook/dinov2-small"
DINO_SIZE = 126
Extractor = Callable[[Tensor], Tensor]  # from square pictures in 0 to 1


@cache
def judge() -> Any:
    return inception_network().to(best_device())


@cache
def dino_network() -> nn.Module:
    return hub.pretrained(AutoModel, DINO, "Evaluating").to(best_device())


def inception(pictures: Tensor) -> Tensor:
    enlarged = F.interpolate(pictures, 299, mode="bilinear") * 2 - 1
    with autocast(best_device()):
        return judge().forward_features(enlarged).float().mean((2, 3))


def class_probabilities(features: Tensor) -> Tensor:
    return judge().fc(features.to(best_device())).softmax(1).cpu()


def dino(pictures: Tensor) -> Tensor:
    small = F.interpolate(pictures, DINO_SIZE, mode="bicubic", antialias=True)
    mean, std = small.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return dino_network()((small - mean) / std).pooler_output


def thumbnail(pictures: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(pictures, 32)


@torch.no_grad()
def extract(pictures: Iterable[Image.Image], extractors: Sequence[Extractor]) -> list[Tensor]:
    """Return one tensor for each extractor."""
    rows, remaining = [], iter(pictures)
    while batch := list(islice(remaining, batch_size(best_device(), 8))):
        pixels = torch.from_numpy(np.array(batch)).to(best_device()).permute(0, 3, 1, 2) / 255
        rows.append([extractor(pixels).cpu() for extractor in extractors])
    return [torch.cat(column) for column in zip(*rows, strict=True)]


def cache_path(paths: Sequence[Path], extractor: Extractor) -> Path:
    files = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    key = hashlib.sha256(json.dumps(files).encode()).hexdigest()[:24]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "t2i" / f"{extractor.__name__}-{key}.pt"


def of_photos(paths: Sequence[Path], extractor: Extractor) -> Tensor:
    """Return the features of each photo's central square; they are NaN for an unreadable one."""
    cached = cache_path(paths, extractor)
    if not cached.exists():
        readable: list[bool] = []

        def photos() -> Iterator[Image.Image]:
            for _, photo in read_squares(paths, 256, extractor.__name__):
                readable.append(isinstance(photo, Image.Image))
                yield photo if isinstance(photo, Image.Image) else Image.new("RGB", (256, 256))

        (features,) = extract(photos(), [extractor])
        features[~torch.tensor(readable)] = torch.nan
        with storage.atomic(cached) as partial:
            torch.save(features, partial)
    return torch.load(cached, weights_only=True)


def readable_photos(folder: Path) -> tuple[list[Path], Tensor, Tensor]:
    """Return a folder's readable photos with their Inception features and thumbnails."""
    paths = find_photos(folder)
    features, thumbnails = of_photos(paths, inception), of_photos(paths, thumbnail)
    broken = features[:, 0].isnan()
    for index in broken.nonzero()[:, 0]:
        say(f"Skipped {paths[index]}, which cannot be read.")
    return list(compress(paths, ~broken)), features[~broken], thumbnails[~broken]
