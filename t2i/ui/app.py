"""The page, and its server."""

import os
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr
from gradio.processing_utils import save_file_to_cache

from t2i.errors import UserError
from t2i.model import Model
from t2i.ui import caption_tab, explore_tab, generate_tab, pieces, remix_tab

MAX_UPLOAD = "50mb"
MAX_QUEUE = 64
CACHE_SECONDS = 3600
GENERATED_EXAMPLES = 4
SHIPPED_PHOTOS = ("sklearn/datasets/images/china.jpg", "sklearn/datasets/images/flower.jpg")
THEME = gr.themes.Default(  # system fonts, so that the page fetches nothing from elsewhere
    primary_hue="rose", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
)
CSS = """
.gradio-container { width: 100%; max-width: 1180px !important; margin: auto; }
.note { margin: 0; padding: 8px 12px; overflow-wrap: anywhere; border-left: 3px solid var(--color-accent);
        background: var(--background-fill-secondary); }
.html-container { padding: 0 !important; }
.figures { display: flex; flex-wrap: wrap; gap: 8px; align-items: flex-end; }
.figures figure, .figures img { margin: 0 !important; }
.figures figcaption { margin: 2px 0 0; text-align: center; }
.pictures .grid-wrap { min-height: 0 !important; max-height: none !important; overflow: visible; }
.pictures .grid-container { grid-template-columns: repeat(auto-fill, minmax(max(130px, 23%), 1fr)); }
.pictures .caption-label { opacity: 0.85; max-width: 100%; white-space: normal; text-align: left; }
@media (max-width: 640px) {
    .pictures .caption-label { font-size: 10px; line-height: 1.1; padding: 2px 4px; }
    .gradio-container .app { padding: 8px !important; }
    .tab-container button { padding: 0 10px !important; }
}
"""


def build(models: Sequence[Model]) -> gr.Blocks:
    """Each model has a page, with its own examples. The bar above them is the model picker."""
    cache = (CACHE_SECONDS // 6, CACHE_SECONDS)
    with gr.Blocks(title="t2i", analytics_enabled=False, delete_cache=cache) as page:
        gr.Navbar(main_page_name=models[0].name)
        build_page(models[0], page)
    for number, model in enumerate(models[1:], 2):
        with page.route(model.name, f"model-{number}"):
            gr.Navbar(main_page_name=models[0].name)
            build_page(model, page)
    page.queue(max_size=MAX_QUEUE)
    return page


def build_page(model: Model, page: gr.Blocks) -> None:
    supervised = model.config.training.settings.get("paired")
    gr.Markdown(
        "# t2i\nPictures from sentences"
        + ("." if supervised else ", by a model that never saw a captioned image.")
    )
    temple, flower, *drawn = example_photos(model, page)
    photos, foreign = (
        (drawn, [flower, temple]) if model.config.dictionary.for_scenes else ([flower, *drawn], [temple])
    )
    with gr.Tab("Generate"):
        generate_tab.build(model)
    with gr.Tab("Caption"):
        caption_tab.build(model, photos + foreign)
    with gr.Tab("Remix"):
        remix_tab.build(model, photos)
    if model.config.sizes.feature:
        with gr.Tab("Explore"):
            explore_tab.build(model, photos)


def example_photos(model: Model, page: gr.Blocks) -> list[str]:
    """Put scikit-learn's temple and flower, and a few generated pictures, in the page's cache."""
    shipped = [str(distribution("scikit-learn").locate_file(name)) for name in SHIPPED_PHOTOS]
    readings = [model.read(sentence) for sentence in model.config.examples[:GENERATED_EXAMPLES]]
    with pieces.tiles(model.stream(readings, seed=0)) as tiles:
        return [save_file_to_cache(path, page.GRADIO_CACHE) for path in shipped + [p for p, _ in tiles]]


def serve(models: Sequence[Model], port: int | None, open_browser: bool) -> None:
    """Listen on loopback until Ctrl-C.

    Uploads and pictures go to a private folder: Gradio leaves its own full if a page is still open.
    """
    if parent := os.environ.get("GRADIO_TEMP_DIR"):
        Path(parent).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="t2i-", dir=parent or None, ignore_cleanup_errors=True) as folder:
        os.environ["GRADIO_TEMP_DIR"] = folder
        launch(build(models), port, open_browser)


def launch(page: gr.Blocks, port: int | None, open_browser: bool) -> None:
    try:
        page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            inbrowser=open_browser,
            max_file_size=MAX_UPLOAD,
            enable_monitoring=False,
            run_history=False,
            ssr_mode=False,
            footer_links=["api"],
            theme=THEME,
            css=CSS,
        )
    except OSError, OverflowError:
        raise UserError(f"Cannot listen on port {port or 7860}. Choose a free one with --port.") from None
