"""The model folder: find, read, write and check it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from t2i import hub
from t2i.config import FORMAT_VERSION, Config
from t2i.errors import UserError

# A wheel has the weights inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


@cache
def shipped_names() -> list[str]:
    return sorted(config.parent.name for config in SHIPPED.glob("*/config.json"))


def find(name: str | os.PathLike[str]) -> Path:
    """Return the folder of a shipped name, a path or a Hub id."""
    shipped = shipped_names()
    if name in shipped:
        return SHIPPED / name
    if (Path(name) / "config.json").is_file():
        return Path(name)
    if (Path(name) / "model" / "config.json").is_file():
        return Path(name) / "model"
    if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not Path(name).parent.exists():
        return hub.fetch(name, f"No folder is called {name}, so loading it")
    raise UserError(
        f"No model at {name}. Give a shipped name ({', '.join(shipped)}), "
        "a folder with a config.json, or a Hugging Face Hub id."
    )


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; `path` then changes all at once, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_bytes(TypeAdapter(type(value)).dump_json(value, indent=1) + b"\n")


def read_json[T](path: Path, kind: type[T]) -> T:
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise UserError(f"{path} is damaged ({cause}). Restore it from a copy.") from None


def read_config(folder: Path) -> Config:
    path = folder / "config.json"
    version = read_json(path, dict).get("format_version")
    if not isinstance(version, int):
        raise UserError(f"{folder} is not a t2i model: its config.json has no format_version.")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format {version} and this t2i reads up to {FORMAT_VERSION}. Upgrade t2i."
        )
    return read_json(path, Config)


def write_weights(folder: Path, name: str, network: nn.Module) -> None:
    """Write a network in half precision, but for tensors too large for it, such as a long run's variances."""
    tensors = {key: value.contiguous().cpu() for key, value in network.state_dict().items()}
    for key, value in tensors.items():
        if value.is_floating_point() and value.half().isfinite().all():
            tensors[key] = value.half()
    with atomic(folder / f"{name}.safetensors") as partial:
        partial.write_bytes(save(tensors))


def read_weights[N: nn.Module](folder: Path, name: str, network: N, grown: bool = False) -> N:
    """Fill `network` from its file, and return it in evaluation mode.

    If it has `grown` by words or concepts, the file fills the start of each tensor.
    """
    path = folder / f"{name}.safetensors"
    try:
        tensors = load_file(path)
        for key, own in network.state_dict().items() if grown else ():
            own[tuple(map(slice, tensors[key].shape))] = tensors[key]
        network.load_state_dict(network.state_dict() if grown else tensors)
    except FileNotFoundError:
        raise UserError(f"{path} is missing. Copy the whole folder again.") from None
    except SafetensorError:
        raise UserError(f"{path} is cut off or damaged. Copy the whole folder again.") from None
    except RuntimeError:
        raise UserError(f"{path} does not fit its config.json. Copy the whole folder again.") from None
    return network.eval()
