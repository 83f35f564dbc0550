"""The `t2i` command."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy from PIL.Image import Image
lazy from tqdm import tqdm

import t2i
from t2i.commands import Parser, complain
from t2i.errors import UserError
from t2i.text import read_sentences
lazy from t2i.dataset import write_dataset
lazy from t2i.images import read_image, save_png
lazy from t2i.storage import shipped_names
lazy from t2i.ui.app import serve


def generate(
    sentence: str | None, file: Path | None, model: str, n: int, seed: int | None,
    guidance: float | None, out: Path,
) -> None:  # fmt: skip
    sentences = read_sentences(file) if file else [sentence or ""]
    loaded = t2i.load(model)
    readings = [loaded.read(each) for each in sentences]
    for reading in readings:
        for note in reading.notes:
            print(f"“{reading.sentence}”: {note}" if file else note, file=sys.stderr)
    save(loaded.stream(readings, n, seed, guidance), out)


def caption(images: list[Path], model: str, as_json: bool) -> int:
    """Go on past a photo that cannot be read, and end with status 2."""
    loaded, status = t2i.load(model), 0
    for path in images:
        try:
            photo = read_image(path)
        except UserError as error:
            complain(error)
            status = 2
            continue
        result = loaded.caption(photo)
        if as_json:
            concepts = [{"name": c.name, "score": round(c.score, 3), "box": c.box} for c in result.concepts]
            print(
                json.dumps(
                    {"file": str(path), "text": result.text, "concepts": concepts, "note": result.note}
                )
            )
        else:
            concepts_text = ", ".join(f"{c.name} {c.score:.0%}" for c in result.concepts)
            print(f"{path}: {result.note or f'{result.text} [{concepts_text}]'}")
    return status


def pairs(model: str, out: Path, n: int, **options: Any) -> None:
    made = t2i.load(model).pairs(n=n, **options)
    write_dataset(tqdm(made, "pairs", n, delay=0.5), out)


def cycle(start: str, model: str, out: Path, rounds: int, seed: int | None) -> None:
    _, *steps = t2i.load(model).cycle(sentence_or_photo(start), rounds, seed)
    print(start)
    for step in steps:
        if isinstance(step, str):
            print(step)
        else:
            save([step], out)


def mix(first: str, second: str, model: str, out: Path, share: list[float] | None, seed: int | None) -> None:
    a, b = sentence_or_photo(first), sentence_or_photo(second)
    if isinstance(a, str) != isinstance(b, str):
        raise UserError("One of the two is a sentence and the other a photo. Give two of a kind.")
    loaded = t2i.load(model)
    method = loaded.mix_sentences if isinstance(a, str) else loaded.mix_photos
    save(method(first, second, share, seed), out)


def remix(method: str, model: str, out: Path, **options: Any) -> None:
    save(getattr(t2i.load(model), method)(**options), out)


def sentence_or_photo(argument: str) -> str | Path:
    """A mistyped file name must not be drawn as a sentence, so its ending counts too."""
    named_like_a_file = re.search(r"\.(jpe?g|png|hei[cf]|webp|avif|gif|bmp|tiff?)$", argument, re.IGNORECASE)
    return Path(argument) if named_like_a_file or os.path.isfile(argument) else argument  # noqa: PTH113


def save(images: Iterable[Image], out: Path) -> None:
    for image in images:
        print(save_png(image, out), flush=True)


def app(model: list[str] | None, port: int | None, no_browser: bool) -> None:
    names = model or [t2i.DEFAULT_MODEL, *shipped_names()]
    serve([t2i.load(name) for name in dict.fromkeys(names)], port, open_browser=not no_browser)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="t2i", description=t2i.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    one = commands.add_parser("generate", help="write 256×256 PNG files for sentences")
    one.set_defaults(command=generate)
    source = one.add_mutually_exclusive_group(required=True)
    source.add_argument("sentence", nargs="?", metavar="SENTENCE")
    source.add_argument("--file", type=Path, help="UTF-8 text, one sentence a line")
    one.add_argument("--guidance", type=float, help="higher is more typical, lower more varied")

    one = commands.add_parser("caption", help="print photos' concepts and pseudo captions")
    one.set_defaults(command=caption)
    one.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    one.add_argument("--json", dest="as_json", action="store_true", help="one object a line")

    one = commands.add_parser("vary", help="draw more like a picture")
    one.set_defaults(command=remix, method="vary")
    one.add_argument("image", type=Path, metavar="IMAGE")
    one.add_argument("--strength", type=float, default=0.7, help="from 0 to 1 (default: 0.7)")

    one = commands.add_parser("edit", help="draw a sentence in a picture's layout")
    one.set_defaults(command=remix, method="edit")
    one.add_argument("image", type=Path, metavar="IMAGE")
    one.add_argument("sentence", metavar="SENTENCE")

    one = commands.add_parser("mix", help="draw what lies between two sentences or two photos")
    one.set_defaults(command=mix)
    one.add_argument("first", metavar="SENTENCE|IMAGE")
    one.add_argument("second", metavar="SENTENCE|IMAGE")
    one.add_argument("--share", type=float, nargs="+", help="of the second, 0 to 1 (default: eight steps)")

    one = commands.add_parser("cycle", help="go from sentence to picture and back, or the reverse")
    one.set_defaults(command=cycle)
    one.add_argument("start", metavar="SENTENCE|IMAGE")
    one.add_argument("--rounds", type=int, default=1, help="default: 1")

    one = commands.add_parser("pairs", help="write a data set of novel image-text pairs")
    one.set_defaults(command=pairs)
    one.add_argument("--method", required=True, choices=["prototype", "density"])
    one.add_argument("--source", required=True, choices=["text", "image"])
    one.add_argument("-n", type=int, required=True, help="how many pairs")
    one.add_argument("--out", type=Path, required=True, help="a new or empty folder")
    one.add_argument("--concept", help="mix only prototypes that show this")
    one.add_argument("--cluster", type=int, help="draw from this one of the mixture's Gaussians")

    one = commands.add_parser("app", help="start the web app on this machine")
    one.set_defaults(command=app)
    one.add_argument("--port", type=int, help="default: the first free one from 7860")
    one.add_argument("--no-browser", action="store_true", help="do not open a browser tab")

    for name, one in commands.choices.items():
        if name in ("generate", "vary", "edit"):
            one.add_argument("-n", type=int, default=1, help="images for each input (default: 1)")
        if name not in ("caption", "app"):
            one.add_argument("--seed", type=int, help="image i has this seed + i (default: random)")
        if name not in ("caption", "app", "pairs"):
            one.add_argument("--out", type=Path, default=Path("outputs"), help="a folder (default: outputs)")
        model = "a shipped name, a folder or a Hub id"
        if name == "app":
            one.add_argument(
                "--model", action="append", help=f"{model}; may be repeated (default: the shipped ones)"
            )
        else:
            one.add_argument("--model", default=t2i.DEFAULT_MODEL, help=f"{model} (default: %(default)s)")
    with warnings.catch_warnings(action="always", category=t2i.WordsIgnored):
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        return parser.run(arguments)
