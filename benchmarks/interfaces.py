"""`python -m benchmarks.interfaces`: the features through Python, the command line and the app's API."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gradio_client import Client, handle_file
from PIL import Image
from sklearn.datasets import load_sample_image

import t2i
from benchmarks.generate import SENTENCE, seconds
from benchmarks.server import gigabytes, serving


def row(name: str, work: Callable[[], object], repeats: int = 3) -> None:
    print(f"| {name} | {seconds(work, repeats):.2f} |", flush=True)


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def main(folder: Path) -> None:
    small, large = folder / "small.jpg", folder / "large.jpg"
    photo = Image.fromarray(load_sample_image("flower.jpg"))
    photo.save(small)
    photo.resize((4240, 2830)).save(large)
    photos = {"0.3 megapixels": small, "12 megapixels": large}
    print("| What | Seconds |\n| --- | --- |")

    model = t2i.load()
    row("Python: generate 4", partial(model.generate, SENTENCE, 4))
    for size, path in photos.items():
        row(f"Python: caption, {size}", partial(model.caption, path))
    row("Python: vary, 4 pictures", partial(model.vary, small, n=4))
    row("Python: 64 pairs", lambda: list(model.pairs("prototype", "text", 64)), 1)

    row("`import torch`, for scale", partial(python, "-c", "import torch"), 1)
    row("`t2i --help`", partial(python, "-m", "t2i", "--help"))
    for n in (1, 64):
        row(
            f"`t2i generate -n {n}`",
            partial(python, "-m", "t2i", "generate", SENTENCE, "-n", n, "--out", folder),
            1,
        )

    with serving(folder) as (url, server):
        client = Client(url, verbose=False, analytics_enabled=False, download_files=folder)
        for n in (4, 16):
            row(f"API: generate {n}", partial(client.predict, SENTENCE, n, api_name="/generate"))
        for size, path in photos.items():
            row(
                f"API: caption and 4 pictures, {size}",
                partial(client.predict, handle_file(path), api_name="/caption"),
            )
        print(f"\nThe app's peak memory: {gigabytes(server, 'VmHWM'):.2f} GB")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
