"""The page, and its server."""

import gradio as gr

from t2i.errors import UserError
from t2i.model import Model
from t2i.ui import caption_tab, generate_tab

MAX_UPLOAD = "50mb"
MAX_QUEUE = 64
CACHE_SECONDS = 3600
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
.pictures .caption-label { opacity: 0.85; }
"""


def build(model: Model) -> gr.Blocks:
    cache = (CACHE_SECONDS // 6, CACHE_SECONDS)
    with gr.Blocks(title="t2i", analytics_enabled=False, delete_cache=cache) as page:
        gr.Markdown("# t2i\nPictures from sentences, by a model that never saw a captioned image.")
        with gr.Tab("Generate"):
            generate_tab.build(model)
        with gr.Tab("Caption"):
            caption_tab.build(model)
    page.queue(max_size=MAX_QUEUE)
    return page


def serve(model: Model, port: int | None, open_browser: bool) -> None:
    """Listen on loopback until Ctrl-C."""
    page = build(model)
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
    except (OSError, OverflowError):
        raise UserError(f"Cannot listen on port {port or 7860}. Choose a free one with --port.") from None
