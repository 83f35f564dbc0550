"""What both tabs show."""

import base64
import html
import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import gradio as gr
from gradio.components import Component
from PIL import Image

from t2i.errors import UserError
from t2i.images import read_image, save_png

Tiles = list[tuple[str, str]]  # path, label
Answer = tuple[list[Image.Image], list[str]]  # pictures, messages


def gallery(elem_id: str) -> gr.Gallery:
    return gr.Gallery(
        show_label=False, columns=4, allow_preview=False, interactive=False, buttons=[],
        elem_id=elem_id, elem_classes="pictures",
    )  # fmt: skip


@contextmanager
def tiles(images: Iterable[Image.Image], label: str = "seed {seed}") -> Iterator[Tiles]:
    """Lend Gradio our own PNG files, which it copies as they are, with their settings inside."""
    with TemporaryDirectory(prefix="t2i-") as folder:
        yield [
            (str(save_png(image, Path(folder))), label.format_map(cast(Any, image.info))) for image in images
        ]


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


def photo_input(label: str, height: int = 260, elem_id: str | None = None) -> gr.Image:
    photo = gr.Image(
        label=label,
        type="filepath",
        sources=["upload", "clipboard"],
        height=height,
        buttons=[],
        elem_id=elem_id,
    )
    # Gradio's own preprocessing opens the file, and fails on some that our reader takes or explains.
    photo.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]
    return photo


def upload(path: str | None) -> Image.Image:
    """Read an upload. Messages give its name, not its place on the server."""
    if not path:
        raise UserError("There is no photo yet. Upload one, or pick an example.")
    try:
        return read_image(path)
    except UserError as error:
        raise UserError(str(error).replace(path, Path(path).name)) from None


def tool(
    name: str,
    work: Callable[..., Answer],
    inputs: list[Component],
    examples: Mapping[str, Sequence[Any]],
    label: str = "seed {seed}",
) -> None:
    """Add examples, a button and a gallery for `work`, which returns images and messages.

    Examples fill the first inputs. `label` is filled from each image's `info`.
    """
    rows = [list(row) for row in examples.values()]
    shown = gr.Examples(
        rows,
        inputs[: len(rows[0])],
        example_labels=list(examples) if len(rows[0]) > 1 else None,
        api_visibility="private",
        elem_id=f"{name}-examples",
    )
    button = gr.Button("Make pictures", variant="primary")
    messages, pictures = gr.HTML(padding=False, elem_id=f"{name}-notes"), gallery(name)

    def answer(*values: Any) -> Iterator[tuple[Tiles, str]]:
        try:
            images, said = work(*values)
        except UserError as error:
            images, said = [], [str(error)]
        with tiles(images, label) as made:
            yield made, notes(said)

    answer.__signature__ = inspect.signature(work)  # type: ignore[attr-defined]  # names the API's arguments
    triggers: list[Any] = [button.click, *(box.submit for box in inputs if isinstance(box, gr.Textbox))]
    wiring = (answer, inputs, [pictures, messages])
    gr.on(triggers, *wiring, api_name=name, show_progress_on=pictures)
    shown.load_input_event.then(*wiring, api_visibility="private", show_progress_on=pictures)
