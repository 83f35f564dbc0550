"""Finding and reading the photos of a folder."""

import os
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from t2i.errors import UserError
from t2i.images import read_image, square
from t2i.text import tokenize
from training.console import batches

SUFFIXES = frozenset(".jpg .jpeg .jfif .png .webp .avif .heic .heif .bmp .gif .tif .tiff".split())


def find_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """Return the files of these kinds under a folder, sorted, without hidden ones."""
    return sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if Path(name).suffix.lower() in suffixes
        and not any(part.startswith(".") for part in Path(parent, name).relative_to(folder).parts)
    )


def find_photos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Give a folder of photos.")
    paths = find_files(folder, SUFFIXES)
    if not paths:
        raise UserError(f"{folder} holds no photos. Give a folder of JPEG, PNG or HEIC files.")
    return paths


def folder_class(photo_name: str) -> str | None:
    """Return the words of a photo's first sub-folder, if it is in one."""
    folder, slash, _ = photo_name.partition("/")
    return " ".join(tokenize(folder)) or None if slash else None


def folder_classes(photo_names: Iterable[str]) -> list[str]:
    return sorted({name for name in map(folder_class, photo_names) if name})


def read_squares(
    paths: Sequence[Path], size: int, label: str
) -> Iterator[tuple[Path, Image.Image | UserError]]:
    """Yield each photo's central square, or the reason why it cannot be read."""

    def read(path: Path) -> Image.Image | UserError:
        try:
            return square(read_image(path, at_least=2 * size), size)
        except UserError as error:
            return error

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for rows in batches(len(paths), 32, label):
            yield from zip(paths[rows], pool.map(read, paths[rows]), strict=True)
