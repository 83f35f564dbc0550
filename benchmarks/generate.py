"""`python -m benchmarks.generate [MODEL...]`: `generate` against the published generator, on the CPU."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import t2i
from benchmarks.published import PARAMETERS, TEXT, PublishedGenerator
from t2i import storage
from t2i.devices import has_bfloat16
from t2i.networks.text_encoder import TextEncoder
from t2i.painter import new_generator
from training.recipes import PAPER

WORDS = 10


def seconds(work: Callable[[], object], repeats: int) -> float:
    """Return the median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def untrained_paper_model(folder: Path) -> Path:
    config = replace(
        storage.read_config(storage.find(t2i.DEFAULT_MODEL)), recipe=PAPER.name, sizes=PAPER.sizes
    )
    storage.write_json(folder / "config.json", config)
    storage.write_weights(folder, "generator", new_generator(PAPER.sizes))
    storage.write_weights(folder, "text_encoder", TextEncoder(len(config.vocabulary.words), PAPER.sizes))
    return folder


@torch.no_grad()
def main(names: Sequence[str | Path]) -> None:
    published = PublishedGenerator().eval()
    assert sum(p.numel() for p in published.parameters()) == PARAMETERS
    precision = "bfloat16" if has_bfloat16(torch.device("cpu")) else "float32"
    processor = torch.cpu.get_capabilities()["cpu_name"]
    print(f"{processor}, {torch.get_num_threads()} threads, ours in {precision}\n")
    models = [t2i.load(name, "cpu") for name in names]
    print("| Model | n | t2i, ms an image | Published, ms an image | Ratio |\n" + "| --- " * 5 + "|")
    for n, rounds in ((1, 9), (16, 1)):
        text = torch.randn(n, TEXT), torch.randn(n, WORDS, TEXT)
        sides: list[tuple[Callable[[], object], int]] = [(partial(published, *text), 1)]
        for model in models:
            sentence = " ".join(islice(cycle(model.config.examples[0].split()), WORDS))
            sides.append((partial(model.generate, sentence, n), 1 if model.config.sizes.published else 5))
        times = [[seconds(*side) / n for side in sides] for _ in range(rounds)]  # in turns, as speed drifts
        theirs, *each = map(statistics.median, zip(*times, strict=True))
        for model, ours in zip(models, each, strict=True):
            print(f"| {model.name} | {n} | {1000 * ours:.1f} | {1000 * theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(sys.argv[1:] or [*storage.shipped_names(), untrained_paper_model(Path(temporary) / "paper")])
