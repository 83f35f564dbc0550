"""A sentence, Enter, a gallery."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from t2i.errors import UserError
from t2i.model import MAX_GUIDANCE, Model
from t2i.ui import drawing, pieces

MAX_COUNT = 16
Shown = list[dict[Any, Any]]  # the settings of each image in the gallery


def build(model: Model) -> None:
    with gr.Row(equal_height=True):
        sentence = gr.Textbox(
            label="Sentence", show_label=False, container=False, placeholder=model.config.examples[0],
            autofocus=True, max_lines=1, scale=6, elem_id="sentence",
        )  # fmt: skip
        button = gr.Button("Generate", variant="primary", scale=1, min_width=110)
    examples = gr.Examples([[text] for text in model.config.examples], sentence, api_visibility="private")
    with gr.Accordion("Advanced", open=False), gr.Row():
        count = gr.Slider(1, MAX_COUNT, 4, step=1, precision=0, label="Count")
        seed = gr.Number(None, label="Seed", placeholder="random", info="Image i has this seed + i.")
        guidance = gr.Slider(
            0, MAX_GUIDANCE, model.config.guidance, step=0.1, label="Guidance",
            info="Higher is more typical, lower more varied.", visible=model.config.sizes.has_prior,
        )  # fmt: skip
        dropped = gr.File(label="Restore from a PNG", height=130, elem_id="restore")
    notes = gr.HTML(padding=False, elem_id="notes")
    gallery = pieces.gallery("gallery")
    download = gr.DownloadButton(visible=False, size="md")
    details = gr.HTML(padding=False, elem_id="details")
    shown = gr.State([])

    def generate(
        sentence: str, count: int = 4, seed: int | None = None, guidance: float | None = None
    ) -> Iterator[tuple[pieces.Tiles, str, Shown]]:
        """Draw `count` 256×256 PNG images. The second result names ignored words, or a mistake."""
        try:
            reading = model.read(sentence or "")
            images = list(model.stream([reading], count, seed, guidance))
        except UserError as error:
            yield [], pieces.notes([error]), []
            return
        with pieces.tiles(images) as tiles:
            yield tiles, pieces.notes(reading.notes), [dict(image.info) for image in images]

    def explain(shown: Shown, files: pieces.Tiles | None, index: int = 0) -> tuple[str, gr.DownloadButton]:
        if not files or index >= len(shown):
            return "", gr.DownloadButton(visible=False)
        info = shown[index]
        inside = model.explain(info["sentence"], info["seed"], info["guidance"])
        stages = ((f"{stage.width} px", stage) for stage in inside.stages)
        maps = ((word, drawing.spotlight(inside.stages[-1], share)) for word, share in inside.attention)
        page = pieces.figures(f"The stages of seed {info['seed']}", stages)
        if inside.attention:
            page += pieces.figures("Where each word was attended to", maps)
        return page, gr.DownloadButton(f"Download seed {info['seed']}", files[index][0], visible=True)

    def select(shown: Shown, files: pieces.Tiles, event: gr.SelectData) -> tuple[str, gr.DownloadButton]:
        return explain(shown, files, event.index)

    def restore(path: str) -> dict[Any, Any]:
        try:
            settings = model.settings_of(pieces.upload(path))
        except UserError as error:
            return {notes: pieces.notes([error]), dropped: None}
        return dict(
            zip((sentence, seed, guidance, count, notes, dropped), (*settings, 1, "", None), strict=True)
        )

    quiet: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
    wiring = (generate, [sentence, count, seed, guidance], [gallery, notes, shown])
    typed = gr.on([sentence.submit, button.click], *wiring, api_name="generate", show_progress_on=gallery)
    clicked = examples.load_input_event.then(
        *wiring, api_name="example", api_visibility="private", show_progress_on=gallery
    )
    for event in (typed, clicked):
        event.then(explain, [shown, gallery], [details, download], **quiet)
    dropped.upload(restore, dropped, [sentence, seed, guidance, count, notes, dropped], **quiet)
    gallery.select(select, [shown, gallery], [details, download], **quiet)
