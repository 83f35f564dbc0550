"""`python -m benchmarks.interfaces`: the features through Python, the command line and the app's API."""

import socket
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

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-u", "-m", "t2i", "app", "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            next(line for line in server.stdout or [] if str(port) in line)
            client = Client(
                f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False, download_files=folder
            )
            for n in (4, 16):
                row(f"API: generate {n}", partial(client.predict, SENTENCE, n, api_name="/generate"))
            for size, path in photos.items():
                row(
                    f"API: caption and 4 pictures, {size}",
                    partial(client.predict, handle_file(path), api_name="/caption"),
                )
            if (status := Path(f"/proc/{server.pid}/status")).exists():
                peak = int(status.read_text().split("VmHWM:")[1].split()[0])
                print(f"\nThe app's peak memory: {peak * 1024 / 1e9:.2f} GB")
        finally:
            server.kill()


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
