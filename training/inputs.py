"""Photos and sentences as people have them, kept apart so that no photo meets its own caption."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

from t2i.errors import UserError
from t2i.text import read_sentences, tokenize
from training import coco
from training.photo_files import find_files, find_photos

PHOTO_SHARE = 50_000 / 82_783  # Dong et al. 5.1: the other captioned photos give their sentences alone


@dataclass(frozen=True)
class Inputs:
    photos: dict[str, Path]  # by their names within the image folder
    corpus: list[str]
    captions: dict[str, list[str]]  # by photo name; empty unless real pairs were asked for
    set_aside: int  # photos left out because the corpus describes them

    @property
    def fingerprint(self) -> str:
        sizes = {name: path.stat().st_size if path.exists() else 0 for name, path in self.photos.items()}
        return hashlib.sha256(json.dumps([sizes, self.corpus]).encode()).hexdigest()


def read_texts(source: Path) -> dict[str, list[str]]:
    """Return sentences by the stem of the photo that they may describe. Text lines describe none."""
    texts: dict[str, list[str]] = {}
    if source.is_dir():
        for path in find_files(source, {".txt"}):
            texts.setdefault(path.stem, []).extend(read_sentences(path, at_least_one=False))
    elif source.suffix.lower() == ".json":
        for name, captions in coco.read_captions(source).items():
            texts.setdefault(Path(name).stem, []).extend(filter(tokenize, captions))
    else:
        texts[""] = read_sentences(source)
    if not any(texts.values()):
        raise UserError(
            f"{source} holds no sentence. Give text lines, COCO captions or a folder of .txt files."
        )
    return texts


def gather(images: Path, sentences: Path, paired: bool) -> Inputs:
    texts = read_texts(sentences)
    photos = {path.relative_to(images).as_posix(): path for path in find_photos(images)}
    described = {path.stem for path in photos.values() if texts.get(path.stem)}
    if paired:
        if not described:
            raise UserError(f"{sentences} describes no photo of {images}, so there are no real pairs.")
        kept = {name: path for name, path in photos.items() if path.stem in described}
        corpus = [sentence for own in texts.values() for sentence in own]
        return Inputs(kept, corpus, {name: texts[path.stem] for name, path in kept.items()}, 0)
    shuffled = sorted(described, key=lambda stem: (zlib.crc32(stem.encode()), stem))
    shown = set(shuffled[: int(PHOTO_SHARE * len(shuffled) + 1e-6)])
    kept = {name: path for name, path in photos.items() if path.stem in shown or path.stem not in described}
    corpus = [sentence for stem, own in texts.items() if stem not in shown for sentence in own]
    return Inputs(kept, corpus, {}, len(photos) - len(kept))
