"""The `t2i` command."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import t2i
from t2i.commands import Parser, complain
from t2i.errors import UserError
from t2i.text import read_sentences


def generate(
    sentence: str | None, file: Path | None, model: str, n: int, seed: int | None,
    guidance: float | None, out: Path,
) -> None:  # fmt: skip
    from t2i.images import save_png

    sentences = read_sentences(file) if file else [sentence or ""]
    loaded = t2i.load(model)
    readings = [loaded.read(each) for each in sentences]
    for reading in readings:
        for note in reading.notes:
            print(f"“{reading.sentence}”: {note}" if file else note, file=sys.stderr)
    for image in loaded.stream(readings, n, seed, guidance):
        print(save_png(image, out), flush=True)


def caption(images: list[Path], model: str, as_json: bool) -> int:
    """Go on past a photo that cannot be read, and end with status 2."""
    from t2i.images import read_image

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


def app(model: str, port: int | None, no_browser: bool) -> None:
    from t2i.ui.app import serve

    serve(t2i.load(model), port, open_browser=not no_browser)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="t2i", description=t2i.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    one = commands.add_parser("generate", help="write 256×256 PNG files for sentences")
    one.set_defaults(command=generate)
    source = one.add_mutually_exclusive_group(required=True)
    source.add_argument("sentence", nargs="?", metavar="SENTENCE")
    source.add_argument("--file", type=Path, help="UTF-8 text, one sentence a line")
    one.add_argument("-n", type=int, default=1, help="images for each sentence (default: 1)")
    one.add_argument("--seed", type=int, help="image i has this seed + i (default: random)")
    one.add_argument("--guidance", type=float, help="higher is more typical, lower more varied")
    one.add_argument("--out", type=Path, default=Path("outputs"), help="a folder (default: outputs)")

    one = commands.add_parser("caption", help="print photos' concepts and pseudo captions")
    one.set_defaults(command=caption)
    one.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    one.add_argument("--json", dest="as_json", action="store_true", help="one object a line")

    one = commands.add_parser("app", help="start the web app on this machine")
    one.set_defaults(command=app)
    one.add_argument("--port", type=int, help="default: the first free one from 7860")
    one.add_argument("--no-browser", action="store_true", help="do not open a browser tab")

    for one in commands.choices.values():
        one.add_argument(
            "--model",
            default=t2i.DEFAULT_MODEL,
            help="a shipped name, a folder or a Hub id (default: %(default)s)",
        )
    return parser.run(arguments)
