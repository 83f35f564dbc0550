"""Files from the Hugging Face Hub."""

from pathlib import Path
from typing import Any

lazy import timm
lazy from huggingface_hub import snapshot_download
lazy from safetensors.torch import load_file
lazy from transformers import logging

from t2i.errors import UserError


def fetch(name: str, purpose: str) -> Path:
    """Return a local folder as it is, or a Hub model's folder, downloading it the first time."""
    if Path(name).is_dir():
        return Path(name)
    patterns = ["*.json", "*.safetensors", "merges.txt"]
    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))
        except Exception as error:  # the Hub client passes on its HTTP library's errors too
            cause = type(error).__name__
        else:
            if (folder / "config.json").exists() and any(folder.glob("*.safetensors")):
                return folder
            cause = "it has no config.json with safetensors files"
    raise UserError(
        f"{purpose} needs {name} from huggingface.co, and the download failed ({cause}). "
        "Check the name, connect to the internet and try again."
    )


def pretrained(kind: Any, name: str, purpose: str, **options: Any) -> Any:
    """Load a transformers network of this class for inference, without its chatter or anyone's own code."""
    folder = fetch(name, purpose)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network = kind.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, **options)
    return network.eval().requires_grad_(False)


def timm_network(name: str, purpose: str) -> Any:
    """Load a timm network for inference. Left to itself, timm would also open pickles."""
    folder = fetch(name, purpose)
    network = timm.create_model(f"local-dir:{folder}")
    weights = load_file(folder / "model.safetensors")
    network.load_state_dict({key: weights[key] for key in network.state_dict()})
    return network.eval().requires_grad_(False)
