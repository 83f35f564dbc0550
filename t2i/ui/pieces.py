"""What both tabs show."""

import base64
import html
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr
from PIL import Image

from t2i.images import save_png

Tiles = list[tuple[str, str]]  # path, label


def gallery(elem_id: str) -> gr.Gallery:
    return gr.Gallery(
        show_label=False, columns=4, allow_preview=False, interactive=False, buttons=[],
        elem_id=elem_id, elem_classes="pictures",
    )  # fmt: skip


@contextmanager
def tiles(images: Iterable[Image.Image]) -> Iterator[Tiles]:
    """Lend Gradio our own PNG files, which it copies as they are, with their settings inside."""
    with TemporaryDirectory(prefix="t2i-") as folder:
        yield [(str(save_png(image, Path(folder))), f"seed {image.info['seed']}") for image in images]


def notes(messages: Iterable[object]) -> str:
    """Messages can quote what the user typed, so they are escaped."""
    return "".join(f'<p class="note">{html.escape(str(message))}</p>' for message in messages)


def figures(title: str, labelled: Iterable[tuple[str, Image.Image]]) -> str:
    """Return a titled row of images at their own sizes."""
    row = ""
    for label, image in labelled:
        data, text = io.BytesIO(), html.escape(label)
        image.save(data, "JPEG", quality=95, subsampling=0)
        source = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
        row += f'<figure><img alt="{text}" src="{source}"><figcaption>{text}</figcaption></figure>'
    return f'<h3>{html.escape(title)}</h3><div class="figures">{row}</div>'
