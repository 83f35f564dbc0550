"""`python -m benchmarks.generate [MODEL]`: sentence to image against the published generator, on the CPU."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

import t2i
from benchmarks.published import PARAMETERS, TEXT, PublishedGenerator
from t2i.devices import has_bfloat16

SENTENCE = "this flower has long pink petals and a yellow center"


def seconds(work: Callable[[], object], repeats: int) -> float:
    """Return the median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


@torch.no_grad()
def main(name: str = t2i.DEFAULT_MODEL) -> None:
    model, published = t2i.load(name, "cpu"), PublishedGenerator().eval()
    assert sum(p.numel() for p in published.parameters()) == PARAMETERS
    precision = "bfloat16" if has_bfloat16(torch.device("cpu")) else "float32"
    processor = torch.cpu.get_capabilities()["cpu_name"]
    print(f"{processor}, {torch.get_num_threads()} threads, ours in {precision}\n")
    print("| n | t2i, ms an image | Published, ms an image | Ratio |\n| --- | --- | --- | --- |")
    for n, rounds in ((1, 9), (16, 2)):
        text = torch.randn(n, TEXT), torch.randn(n, len(SENTENCE.split()), TEXT)
        sides = (partial(model.generate, SENTENCE, n), 5), (partial(published, *text), 1)
        times = [[seconds(*side) / n for side in sides] for _ in range(rounds)]  # in turns, as speed drifts
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        print(f"| {n} | {1000 * ours:.0f} | {1000 * theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
