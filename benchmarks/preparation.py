"""`python -m benchmarks.preparation PHOTOS SENTENCES TIMES [OPTIONS OF run]`: each step before the GAN.

Photos and sentences are repeated TIMES times. A detector takes the same time for every photo, so ready
boxes stand in for it: those of a random sentence's objects. The run is written to the temporary folder.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.planned import planned
from benchmarks.server import gigabytes
from t2i import storage
from t2i.text import read_sentences, tokenize
from training.photo_files import find_photos
from training.pipeline import preparing_steps
from training.run_folder import Run

LOADING = """
import sys, pathlib
from training.gan_batches import Batches
from training.run_folder import Run
for _ in zip(range(100), Batches(Run(pathlib.Path(sys.argv[1])), fine_tuning=True).stream(0)): pass
"""


def write_inputs(folder: Path, photos: list[Path], sentences: list[str], times: int) -> None:
    """Each further copy of a sentence ends in another word, since equal sentences are read only once."""
    draw, names = random.Random(0), [f"{i}{path.suffix}" for i, path in enumerate(photos * times)]
    (folder / "images").mkdir()
    for name, path in zip(names, photos * times, strict=True):
        (folder / "images" / name).symlink_to(path.resolve())
    copies = [f"{line} {draw.choice(draw.choice(sentences).split())}" for line in sentences * (times - 1)]
    (folder / "sentences.txt").write_text("\n".join(sentences + copies), encoding="utf-8")
    dictionary = storage.read_config(storage.SHIPPED / "scenes").dictionary
    classes = list(dictionary.objects)
    shown = [
        (image, classes.index(name))
        for image in range(len(names))
        for name in dictionary.concepts_in(tokenize(draw.choice(sentences)))
        if name in classes
    ]
    boxes = [
        {"id": i, "image_id": image, "category_id": category, "bbox": [2, 2, 5, 5]}
        for i, (image, category) in enumerate(shown)
    ]
    instances = {
        "images": [{"id": i, "file_name": name, "width": 9, "height": 9} for i, name in enumerate(names)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes)],
        "annotations": boxes,
    }
    (folder / "boxes.json").write_text(json.dumps(instances))


def measure(name: str, *arguments: str | Path) -> None:
    """Memory leaves out mapped files, which the system takes back when it needs the room."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, gigabytes(process.pid, "RssAnon"))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{name} failed.")
    print(f"| {name} | {time.perf_counter() - started:.0f} | {peak:.2f} |", flush=True)


def main(photos: str, sentences: str, times: str, *options: str) -> None:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_inputs(folder, find_photos(Path(photos)), read_sentences(Path(sentences)), int(times))
        run = planned(folder, ["seq2seq_steps=300"], f"--detector=coco={folder / 'boxes.json'}", *options)
        print("| Step | Seconds | Peak GB |\n| --- | --- | --- |")
        for step in preparing_steps(Run(run).recipe):
            measure(step, "-m", "training", step, run)
        measure("100 batches", "-c", LOADING, run)


if __name__ == "__main__":
    main(*sys.argv[1:])
