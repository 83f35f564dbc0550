"""The one image reader, and the PNG writer."""

import itertools
import re
import struct
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError
lazy import pillow_heif

from t2i.errors import UserError

ImageSource = str | PathLike[str] | Image.Image
Box = tuple[float, float, float, float]

MAX_PIXELS = 80_000_000
TURNS = {  # EXIF orientations
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
PNG_KEYS = ("sentence", "seed", "guidance", "model", "made_by")  # the last, unless by `generate`


def read_image(source: ImageSource, at_least: int | None = None) -> Image.Image:
    """Return the picture upright and in RGB, with transparency on white.

    With `at_least`, a JPEG may come back smaller, down to that many pixels a side, which is faster.
    """
    if isinstance(source, Image.Image):
        return _upright_rgb(source)
    pillow_heif.register_heif_opener()
    try:
        with Image.open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least:
                image.draft(None, (at_least, at_least))
            return _upright_rgb(image)
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PIXELS // 10**6} million pixels. Scale it down"
    except FileNotFoundError:
        cause = "there is no such file. Check the path"
    except UnidentifiedImageError:
        cause = "it is empty or not an image. Use a JPEG, PNG, HEIC or WebP file"
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = f"{' '.join(str(error).split())}. Use an intact image file"
    raise UserError(f"Cannot read {source}: {cause}.")


def _upright_rgb(image: Image.Image) -> Image.Image:
    image.load()
    try:
        turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, struct.error:  # broken EXIF; the pixels are whole
        turn = None
    if turn is not None:  # ImageOps.exif_transpose also writes the EXIF anew, and fails on odd tags
        image = image.transpose(turn)
    info: dict[Any, Any] = {key: image.info[key] for key in PNG_KEYS if key in image.info}
    if image.mode.startswith("I;16"):  # convert() would clip at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = info  # without the EXIF, so that it is never turned twice
    return image


def square(image: Image.Image, size: int) -> Image.Image:
    """Return the largest central square, scaled to `size`."""
    return ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)


def sheet(images: Sequence[Image.Image], columns: int) -> Image.Image:
    """Lay images of one size out in rows."""
    width, height = images[0].size
    page = Image.new("RGB", (width * columns, height * -(-len(images) // columns)), "white")
    for index, image in enumerate(images):
        page.paste(image, (index % columns * width, index // columns * height))
    return page


def write_png(image: Image.Image, path: Path) -> None:
    """Write a generated image with its settings inside. `path` must be new."""
    settings = PngImagePlugin.PngInfo()
    for key in PNG_KEYS:
        if key in image.info:
            settings.add_text(key, str(image.info[key]))
    with path.open("xb") as file:
        image.save(file, "PNG", pnginfo=settings, compress_level=1)


def save_png(image: Image.Image, folder: Path) -> Path:
    """Write a generated image under a name that no file in `folder` has."""
    slug = "-".join(re.findall(r"[a-z0-9]+", image.info["sentence"].lower()))[:60]
    stem = f"{slug or 'image'}-seed{image.info['seed']}"
    folder.mkdir(parents=True, exist_ok=True)
    copies = itertools.count(2)
    path = folder / f"{stem}.png"
    while True:
        try:
            write_png(image, path)
            return path
        except FileExistsError:
            path = folder / f"{stem}-{next(copies)}.png"
