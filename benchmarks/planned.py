"""A run folder for a benchmark."""

import sys
from collections.abc import Iterable
from pathlib import Path

from training import cli

BRIEF = ("damsm_steps=1", "prior_steps=1", "captioner_steps=1")


def planned(folder: Path, settings: Iterable[str], *options: str) -> Path:
    """Plan a run on the folder's `images` and `sentences.txt`, in which the small networks hardly train."""
    paths = {"images": folder / "images", "sentences": folder / "sentences.txt", "out": folder / "run"}
    command = ["run", "--plan-only", *(f"--{name}={path}" for name, path in paths.items())]
    if cli.main([*command, *(f"--set={setting}" for setting in (*BRIEF, *settings)), *options]):
        sys.exit(2)
    return paths["out"]
