"""Progress on the terminal."""

import sys
from collections.abc import Iterator

from tqdm import tqdm

# A log file gets a line a minute, not ten a second.
BAR_INTERVAL = 0.2 if sys.stderr.isatty() else 60.0


def batches(count: int, size: int, label: str) -> Iterator[slice]:
    """Yield slices that cover `count` items, under a progress bar."""
    with tqdm(total=count, desc=label, mininterval=BAR_INTERVAL, maxinterval=60) as bar:
        for start in range(0, count, size):
            yield slice(start, min(start + size, count))
            bar.update(min(size, count - start))


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
