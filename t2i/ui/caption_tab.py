"""A photo, its concepts, its pseudo caption, and pictures from that caption."""

from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import gradio as gr
from PIL import Image

from t2i.errors import UserError
from t2i.images import read_image
from t2i.model import Model
from t2i.ui import drawing, pieces

COUNT = 4
GENERATED_EXAMPLES = 4
SHIPPED_PHOTOS = ("sklearn/datasets/images/flower.jpg", "sklearn/datasets/images/china.jpg")


def build(model: Model) -> None:
    with gr.Row():
        photo = gr.Image(
            label="Photo",
            type="filepath",
            sources=["upload", "clipboard"],
            height=380,
            buttons=[],
            elem_id="photo",
        )
        drawn = gr.Image(
            label="Concepts", interactive=False, format="jpeg", height=380, buttons=[], elem_id="drawn"
        )
    # Gradio's own preprocessing opens the file, and fails on some that our reader takes or explains.
    photo.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]

    readings = [model.read(sentence) for sentence in model.config.examples[:GENERATED_EXAMPLES]]
    with pieces.tiles(model.stream(readings, seed=0)) as tiles:
        paths = [str(distribution("scikit-learn").locate_file(name)) for name in SHIPPED_PHOTOS]
        kept = [photo.move_resource_to_block_cache(path) for path in paths + [path for path, _ in tiles]]
    photo.keep_in_cache.update(kept)
    gr.Examples([[path] for path in kept], photo, api_visibility="private")

    notes = gr.HTML(padding=False, elem_id="caption-notes")
    text = gr.Textbox(label="Pseudo caption", interactive=False, elem_id="caption")
    gallery = pieces.gallery("caption-gallery")

    def caption(
        photo: str | None,
        progress: gr.Progress = gr.Progress(track_tqdm=True),  # noqa: B008 (shows the first download)
    ) -> Iterator[tuple[Image.Image | None, str, pieces.Tiles, str]]:
        """Return the photo with its concepts, its pseudo caption, images from that, and any message."""
        if not photo:
            yield None, "", [], ""
            return
        try:
            upright = read_image(photo)
            result = model.caption(upright)
        except UserError as error:
            yield None, "", [], pieces.notes([str(error).replace(photo, Path(photo).name)])
            return
        images = model.generate(result.text, COUNT, seed=0) if result.text else []
        with pieces.tiles(images) as tiles:
            message = pieces.notes(filter(None, [result.note]))
            yield drawing.with_concepts(upright, result.concepts), result.text, tiles, message

    photo.change(caption, photo, [drawn, text, gallery, notes], api_name="caption", show_progress_on=drawn)
