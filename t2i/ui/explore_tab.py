"""Novel pairs and cycles."""

import gradio as gr

from t2i.model import Model
from t2i.pairs import METHODS, SOURCES
from t2i.ui import pieces
from t2i.ui.pieces import Answer

COUNT = 8
MAX_ROUNDS = 4


def build(model: Model, photos: list[str]) -> None:
    def pairs(method: str, source: str, cluster: int = 0, concept: str | None = None) -> Answer:
        density = method == "density"
        made = model.pairs(
            method, source, COUNT, None, None if density else concept or None, cluster if density else None
        )
        return [pair.image for pair in made], []

    def cycle(sentence: str | None, photo: str | None = None, rounds: int = MAX_ROUNDS) -> Answer:
        steps = model.cycle(sentence or pieces.upload(photo), rounds)
        images = [step for step in steps[1:] if not isinstance(step, str)]
        path = " → ".join(f"“{step}”" if isinstance(step, str) else "picture" for step in steps)
        return images, [*(model.read(sentence).notes if sentence else []), path]

    with gr.Tab("Novel pairs"):
        gr.Markdown(
            "Pictures with captions, from a mix of two prototypes or from a cluster of a Gaussian mixture."
        )
        with gr.Row():
            method = gr.Radio(METHODS, value="density", label="Method")
            source = gr.Radio(SOURCES, value="image", label="Source")
            cluster = gr.Slider(0, model.config.sizes.clusters - 1, 0, step=1, precision=0, label="Cluster")
            concept = gr.Textbox(label="Concept", placeholder="any", max_lines=1, visible=False)
        method.change(
            lambda chosen: (gr.update(visible=chosen == "density"), gr.update(visible=chosen != "density")),
            method,
            [cluster, concept],
            api_visibility="private",
            show_progress="hidden",
        )
        examples = {f"{m} from {s}": [m, s] for m in reversed(METHODS) for s in SOURCES}
        pieces.tool("pairs", pairs, [method, source, cluster, concept], examples, "{sentence}")
    with gr.Tab("Cycle"):
        gr.Markdown("Sentence to picture to sentence, and round again. Only the sentence passes on.")
        with gr.Row():
            with gr.Column():
                sentence = gr.Textbox(label="Start from a sentence", max_lines=1)
                rounds = gr.Slider(1, MAX_ROUNDS, MAX_ROUNDS, step=1, precision=0, label="Rounds")
            photo = pieces.photo_input("or, with no sentence, from a photo", 200)
        starts = {model.config.examples[0]: (model.config.examples[0], None), "a photo": ("", photos[0])}
        pieces.tool("cycle", cycle, [sentence, photo, rounds], starts, "{sentence}")
