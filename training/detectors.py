"""What `--detector` asks for."""

from collections.abc import Sequence
from pathlib import Path

from t2i.concepts.catalogue import DETECTORS, OBJECT_DETECTORS, load_objects, object_detector
from t2i.errors import UserError
from t2i.text import read_sentences, tokenize
from training import coco
from training.lexicon import FLOWERS

FLOWER_SHARE = 0.3  # of a corpus's sentences that speak of flowers, for it to be about them
FILES = {"open": "CLASSES.txt", "coco": "INSTANCES.json"}


def parse(text: str) -> list[str]:
    """Check a list such as "objects,folders". Files in it get absolute paths."""
    names = []
    for part in text.split(","):
        kind, _, value = (piece.strip() for piece in part.partition("="))
        if kind not in DETECTORS or (value and kind not in ("objects", *FILES)):
            raise UserError(
                f"There is no detector called {part.strip()}. Choose from: {', '.join(DETECTORS)}."
            )
        if kind in FILES and not Path(value).is_file():
            raise UserError(f"The {kind} detector needs a file that exists. Write {kind}={FILES[kind]}.")
        value = str(Path(value).resolve()) if value and Path(value).exists() else value
        names.append(f"{kind}={value}" if value else kind)
    if sum(name.partition("=")[0] in ("colour", *OBJECT_DETECTORS) for name in set(names)) > 1:
        raise UserError(f"The detectors {text} do not combine. Give one of them, and folders if you like.")
    return sorted(set(names))


def default(corpus: Sequence[str], has_folders: bool) -> list[str]:
    """Petal colours for a corpus about flowers, and objects for any other."""
    stems, sample = (*FLOWERS["general_words"], "petal"), corpus[:: 1 + len(corpus) // 1000]
    share = sum(any(word.startswith(stems) for word in tokenize(s)) for s in sample) / len(sample)
    return sorted(["colour" if share >= FLOWER_SHARE else "objects"] + ["folders"] * has_folders)


def object_classes(names: Sequence[str]) -> list[str]:
    """Return what the object detector among `names` can find, if there is one."""
    kind, value = object_detector(names)
    if kind == "coco":
        return coco.read_boxes(Path(value)).classes
    if kind == "open":
        return read_sentences(Path(value))
    return load_objects(kind, value).classes if kind else []


def portable(names: Sequence[str]) -> list[str]:
    """Leave out the files that only training reads."""
    return [kind if (kind := name.partition("=")[0]) in FILES else name for name in names]
