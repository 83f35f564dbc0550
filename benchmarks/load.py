"""`python -m benchmarks.load [SECONDS]`: 20 clients at once, each checking that its pictures are its own."""

import signal
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gradio_client import Client
from PIL import Image

import t2i
from benchmarks.server import gigabytes, serving

CLIENTS, COUNT, READINGS = 20, 4, 5


def main(folder: Path, seconds: float) -> None:
    model = t2i.load()
    sentences = [model.config.examples[i % len(model.config.examples)] for i in range(CLIENTS)]
    first = [np.array(model.generate(s, COUNT, 10**6 * i), float) for i, s in enumerate(sentences)]

    def visit(number: int) -> list[float]:
        waits: list[float] = []
        while time.monotonic() < end:
            started, seed = time.monotonic(), 10**6 * number + COUNT * len(waits)
            tiles, _ = clients[number].predict(sentences[number], COUNT, seed, api_name="/generate")
            assert len(tiles) == COUNT
            for i, tile in enumerate(tiles):
                with Image.open(tile["image"]) as image:
                    assert (image.info["sentence"], image.info["seed"]) == (sentences[number], str(seed + i))
                    assert waits or np.abs(first[number][i] - np.array(image)).mean() < 2
                Path(tile["image"]).unlink()
            waits.append(time.monotonic() - started)
        return waits

    def served() -> float:
        return sum(path.stat().st_size for path in (folder / "served").rglob("*.png")) / 1e6

    with serving(folder) as (url, server), ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            Client(url, verbose=False, analytics_enabled=False, download_files=folder) for _ in sentences
        ]
        end = time.monotonic() + seconds
        visits = pool.map(visit, range(CLIENTS))
        for _ in range(READINGS):
            time.sleep(seconds / READINGS)
            print(
                f"Memory {gigabytes(server.pid, 'VmRSS'):.2f} GB, temporary files {served():.0f} MB",
                flush=True,
            )
        waits = [wait for own in visits for wait in own]
        for client in clients:
            client.close()
        server.send_signal(signal.SIGINT)
        server.wait()
        print(f"After Ctrl-C, temporary files {served():.0f} MB")
    print(f"{len(waits)} right answers; wait {statistics.median(waits):.1f} s, at most {max(waits):.1f}")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), float(sys.argv[1]) if sys.argv[1:] else 300)
