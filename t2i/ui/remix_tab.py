"""New pictures from two sentences, from two photos, or from one."""

from collections.abc import Callable
from pathlib import Path

import gradio as gr

from t2i.model import Model
from t2i.ui import pieces
from t2i.ui.pieces import Answer

COUNT = 4
SEED = 0  # fixed, so that only the user's change changes the pictures


def build(model: Model, photos: list[str]) -> None:
    sentences = model.config.examples

    def mix_sentences(first: str, second: str, share: float = 0.5) -> Answer:
        images = model.mix_sentences(first or "", second or "", strip(share), SEED)
        return images, model.read(first).notes + model.read(second).notes

    def mix_photos(first: str | None, second: str | None, share: float = 0.5) -> Answer:
        return model.mix_photos(pieces.upload(first), pieces.upload(second), strip(share), SEED), []

    def vary(photo: str | None, strength: float = 0.7) -> Answer:
        return model.vary(pieces.upload(photo), strength, COUNT), []

    def edit(photo: str | None, sentence: str) -> Answer:
        return model.edit(pieces.upload(photo), sentence or "", COUNT, SEED), model.read(sentence).notes

    if model.config.sizes.has_prior:
        with gr.Tab("More like this"):
            photo = pieces.photo_input("Picture")
            strength = gr.Slider(0, 1, 0.7, step=0.05, label="Strength", info="How far to stray from it.")
            pieces.tool("vary", vary, [photo, strength], {path: [path] for path in photos})
        with gr.Tab("Same layout, new sentence"):
            photo, sentence = pieces.photo_input("Picture"), gr.Textbox(label="Sentence", max_lines=1)
            examples = {
                f"{name(path)} → {text}": [path, text]
                for path, text in zip(photos, sentences[3:7] or sentences, strict=False)
            }
            pieces.tool("edit", edit, [photo, sentence], examples)
    with gr.Tab("Mix sentences"):
        with gr.Row():
            boxes = [gr.Textbox(label=label, max_lines=1) for label in ("First sentence", "Second sentence")]
        pieces.tool(
            "mix_sentences", mix_sentences, [*boxes, share_slider()], neighbours(sentences, str), "{sentence}"
        )
    if model.config.sizes.feature:
        with gr.Tab("Mix photos"):
            with gr.Row():
                uploads = [pieces.photo_input(label) for label in ("First photo", "Second photo")]
            pieces.tool(
                "mix_photos",
                mix_photos,
                [*uploads, share_slider()],
                neighbours(photos, name),
                "{share:.0%}: {sentence}",
            )


def share_slider() -> gr.Slider:
    info = "The first picture has this share. The other seven go from one end to the other."
    return gr.Slider(0, 1, 0.5, step=0.05, label="Share of the second", info=info)


def strip(share: float) -> list[float]:
    return [share, *(i / 6 for i in range(7))]


def name(photo: str) -> str:
    return Path(photo).stem.partition("-seed")[0].replace("-", " ")


def neighbours(items: list[str], label: Callable[[str], str]) -> dict[str, list[str]]:
    pairs = zip(items[:3], [*items[1:], items[0]], strict=False)
    return {f"{label(first)} + {label(second)}": [first, second] for first, second in pairs}
