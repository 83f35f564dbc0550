"""A photo, its concepts, its pseudo caption, and pictures from that caption."""

from collections.abc import Iterator

import gradio as gr
from PIL import Image

from t2i.errors import UserError
from t2i.model import Model
from t2i.ui import drawing, pieces

COUNT = 4


def build(model: Model, photos: list[str]) -> None:
    with gr.Row():
        photo = pieces.photo_input("Photo", 380, "photo")
        drawn = gr.Image(
            label="Concepts", interactive=False, format="jpeg", height=380, buttons=[], elem_id="drawn"
        )
    gr.Examples([[path] for path in photos], photo, api_visibility="private")
    notes = gr.HTML(padding=False, elem_id="caption-notes")
    with gr.Row():
        has_features = bool(model.config.sizes.feature)
        text = gr.Textbox(label="Pseudo caption, from the concepts", interactive=False, elem_id="caption")
        description = gr.Textbox(label="From image features alone", interactive=False, visible=has_features)
    gallery = pieces.gallery("caption-gallery")

    def caption(
        photo: str | None,
        progress: gr.Progress = gr.Progress(track_tqdm=True),  # noqa: B008 (shows the first download)
    ) -> Iterator[tuple[Image.Image | None, str, str, pieces.Tiles, str]]:
        """Return the photo with its concepts, its two captions, images from the first, and any message."""
        if not photo:
            yield None, "", "", [], ""
            return
        progress(None, desc="Looking. The first photo downloads the networks that look at it.")
        try:
            upright = pieces.upload(photo)
            result = model.caption(upright)
            described = model.describe(upright) if result.text and has_features else ""
            images = model.generate(result.text, COUNT, seed=0) if result.text else []
        except UserError as error:
            yield None, "", "", [], pieces.notes([error])
            return
        with pieces.tiles(images) as tiles:
            message = pieces.notes(filter(None, [result.note]))
            yield drawing.with_concepts(upright, result.concepts), result.text, described, tiles, message

    outputs = [drawn, text, description, gallery, notes]
    photo.change(caption, photo, outputs, api_name="caption", show_progress_on=drawn)
