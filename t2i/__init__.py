"""Text-to-image synthesis that learns without a captioned image."""

from os import PathLike
from pathlib import Path

from t2i.errors import UserError, WordsIgnored
lazy from t2i.model import Model  # torch loads with these, so `t2i --help` need not wait for it
lazy from t2i.storage import find

__all__ = ["UserError", "WordsIgnored", "load"]

DEFAULT_MODEL = "scenes"


def load(name: str | PathLike[str] = DEFAULT_MODEL, device: str | None = None) -> Model:
    """Open a shipped model by name, a model folder, or a Hugging Face Hub id.

    `device` is a torch device name. The default is CUDA, MPS or the CPU, whichever is there first.
    """
    return Model(find(name), device, Path(name).name or str(name))
