"""The fixed views of each photo: whole or cropped, and each mirrored. Every view has a code."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

STORED_SIZE = 288
VIEWS = 4
CROP = 8 / 9


def view_of(maps: Tensor, photos: Tensor, views: Tensor, size: int) -> Tensor:
    """Cut a view out of each of `maps` (batch, channel, y, x), which cover their whole photos."""
    results = []
    for whole, photo, view in zip(maps, photos.tolist(), views.tolist(), strict=True):
        part = whole
        if view >= 2:
            side = round(CROP * whole.shape[1])
            top, left = (
                (np.random.default_rng([photo, view]).random(2) * (whole.shape[1] - side)).round().astype(int)
            )
            part = whole[:, top : top + side, left : left + side]
        part = F.interpolate(part[None], size, mode="bicubic", antialias=True)
        results.append(part.flip(3) if view % 2 else part)
    return torch.cat(results)


def view_bytes(pack: NDArray[np.uint8], photos: Tensor, views: Tensor) -> Tensor:
    """Return views at 256 px, from 0 to 255."""
    pixels = torch.from_numpy(pack[photos.numpy()]).permute(0, 3, 1, 2)
    return view_of(pixels, photos, views, 256).contiguous(memory_format=torch.channels_last)


def centred(pixels: Tensor) -> Tensor:
    return pixels / 127.5 - 1


def load_views(
    pack: NDArray[np.uint8], photos: Tensor, views: Tensor, device: torch.device | None = None
) -> Tensor:
    """Return views at 256 px, from -1 to 1."""
    return centred(view_bytes(pack, photos, views).to(device))
