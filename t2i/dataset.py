"""Pairs on disk, as a COCO caption set and as a Hugging Face image folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from t2i.errors import UserError
from t2i.images import write_png
from t2i.pairs import Pair


def write_dataset(pairs: Iterable[Pair], folder: Path) -> None:
    """Stream pairs into a new or empty folder. If it is stopped, the pairs so far are a whole set."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files. Give a new or empty folder.")
    (folder / "images").mkdir(parents=True)
    metadata = folder / "metadata.jsonl"
    side = 0
    try:
        with metadata.open("x", encoding="utf-8") as lines:
            for index, pair in enumerate(pairs):
                name = f"images/{index:06d}.png"
                side = pair.image.width
                write_png(pair.image, folder / name)
                lines.write(json.dumps({"file_name": name, "text": pair.text, **pair.origin}) + "\n")
    finally:
        _write_coco(metadata, folder / "captions.json", side)


def _write_coco(metadata: Path, path: Path, side: int) -> None:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with metadata.open(encoding="utf-8") as lines:
            yield from enumerate(map(json.loads, lines))

    sections = {
        "images": (
            {"id": i, "file_name": Path(r["file_name"]).name, "width": side, "height": side}
            for i, r in records()
        ),
        "annotations": ({"id": i, "image_id": i, "caption": r["text"]} for i, r in records()),
    }
    with path.open("x", encoding="utf-8") as file:  # piece by piece, to keep memory flat
        file.write('{"info": {"description": "Generated and model-labelled by t2i"}, "licenses": []')
        for name, entries in sections.items():
            file.write(f',\n"{name}": [')
            file.writelines(("," if i else "") + "\n" + json.dumps(entry) for i, entry in enumerate(entries))
            file.write("]")
        file.write("}\n")
