"""`python -m benchmarks.interfaces [MODEL]`: each feature through Python, the command line and the app."""

import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gradio_client import Client, handle_file
from matplotlib import cbook
from PIL import Image
from sklearn.datasets import load_sample_image

import t2i
from benchmarks.generate import seconds
from benchmarks.server import CHROMIUM, browsing, gigabytes, serving
from t2i.model import Model

SENTENCES = 1000
# Run in the page: seconds from the key to four loaded pictures that were not there before.
WATCH = """() => {
    const sources = () => [...document.querySelectorAll("#gallery img")];
    const old = sources().map(image => image.src);
    window.shown = new Promise(done => addEventListener("keydown", key => {
        const poll = setInterval(() => {
            if (sources().filter(i => i.naturalWidth && i.complete && !old.includes(i.src)).length == 4) {
                clearInterval(poll);
                done((performance.now() - key.timeStamp) / 1000);
            }
        }, 5);
    }, {once: true, capture: true}));
}"""


@dataclass(frozen=True)
class Case:
    name: str
    python: Callable[[], object]
    command: Sequence[object]
    api: Sequence[object] = ()  # the endpoint, then its arguments


def photos(model: Model, folder: Path) -> dict[str, Path]:
    photo = (
        Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
        if model.config.dictionary.for_scenes
        else Image.fromarray(load_sample_image("flower.jpg"))
    )
    paths = {}
    for megapixels in (0.3, 12):
        scale = (1e6 * megapixels / photo.width / photo.height) ** 0.5
        path = paths[f"{megapixels} megapixels"] = folder / f"{megapixels}.jpg"
        photo.resize([round(side * scale) for side in photo.size]).save(path)
    return paths


def cases(model: Model, folder: Path) -> Iterator[Case]:
    first, second = model.config.examples[:2]
    for n in (4, 16):
        yield Case(f"generate {n}", partial(model.generate, first, n), ["generate", first, "-n", n],
                   ["/generate", first, n])  # fmt: skip
    for size, path in photos(model, folder).items():
        upload = handle_file(path)
        yield Case(f"caption, {size}", partial(model.caption, path), ["caption", path], ["/caption", upload])
        yield Case(f"vary 4, {size}", partial(model.vary, path, n=4), ["vary", path, "-n", 4],
                   ["/vary", upload])  # fmt: skip
        yield Case(f"edit 4, {size}", partial(model.edit, path, second, 4), ["edit", path, second, "-n", 4],
                   ["/edit", upload, second])  # fmt: skip
        yield Case(f"mix photos, {size}", partial(model.mix_photos, path, path), ["mix", path, path],
                   ["/mix_photos", upload, upload])  # fmt: skip
    yield Case("mix sentences", partial(model.mix_sentences, first, second), ["mix", first, second],
               ["/mix_sentences", first, second])  # fmt: skip
    for n in (1, 4):
        yield Case(f"cycle, {n} rounds", partial(model.cycle, first, n), ["cycle", first, "--rounds", n],
                   ["/cycle", first, None, n])  # fmt: skip

    def pairs(n: int) -> object:
        return list(model.pairs("prototype", "text", n))

    for n, api in ((8, ["/pairs", "prototype", "text"]), (128, [])):
        yield Case(
            f"{n} pairs", partial(pairs, n), ["pairs", "--method=prototype", "--source=text", "-n", n], api
        )


def process(*arguments: object) -> tuple[float, float]:
    """Run Python once, and return its seconds and its peak gigabytes."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(IndexError, OSError):  # it has just ended
                peak = gigabytes(child.pid, "VmHWM")
            time.sleep(0.01)
    assert child.returncode == 0
    return time.perf_counter() - started, peak


def in_browser(url: str, sentence: str) -> float:
    times = []
    with browsing() as page:
        page.goto(url)
        box = page.locator("#sentence input, #sentence textarea")
        box.fill(sentence)
        for _ in range(6):
            page.evaluate(WATCH)
            box.press("Enter")
            times.append(page.evaluate("window.shown"))
            page.wait_for_timeout(1000)  # the stages and attention follow
    return statistics.median(times[1:])


def main(folder: Path, name: str = t2i.DEFAULT_MODEL) -> None:
    model, outs = t2i.load(name), (folder / f"out{i}" for i in itertools.count())

    def command(*arguments: object) -> tuple[float, float]:
        out = [] if arguments[0] == "caption" else ["--out", next(outs)]
        return process("-m", "t2i", *arguments, "--model", name, *out)

    print(
        "| Seconds | Python, warm | Command, whole process | Its peak, GB | API, warm |\n"
        + "| --- " * 5
        + "|"
    )
    with serving(folder, f"--model={name}") as (url, server):
        client = Client(url, verbose=False, analytics_enabled=False, download_files=False)
        for case in cases(model, folder):
            api = ""
            if case.api:
                api = f"{seconds(partial(client.predict, *case.api[1:], api_name=case.api[0]), 1):.2f}"
            whole, peak = command(*case.command)
            print(
                f"| {case.name} | {seconds(case.python, 1):.2f} | {whole:.1f} | {peak:.1f} | {api} |",
                flush=True,
            )
        peaks = (gigabytes(pid, "VmHWM") for pid in (os.getpid(), server.pid))
        print("\nPeak memory: Python {:.1f} GB, the app {:.1f} GB".format(*peaks))
        if CHROMIUM:
            print(f"Enter to four pictures in the browser: {in_browser(url, model.config.examples[0]):.2f} s")

    print(f"t2i --help: {process('-m', 't2i', '--help')[0]:.2f} s")
    one, torch_alone = command("generate", model.config.examples[0])[0], process("-c", "import torch")[0]
    print(f"t2i generate, one image: {one:.2f} s; import torch: {torch_alone:.2f} s")
    lines = list(itertools.islice(itertools.cycle(model.config.examples), SENTENCES))
    (folder / "sentences.txt").write_text("\n".join(lines), encoding="utf-8")
    files = (command("generate", "--file", folder / "sentences.txt")[0] - one) / (SENTENCES - 1)
    plain = seconds(partial(model.generate, lines[:96]), 1) / 96
    print(f"{SENTENCES} sentences to PNG files: {1000 * files:.1f} ms each; generate: {1000 * plain:.1f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
