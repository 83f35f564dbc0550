"""The run folder: each step reads the files of the steps before it here, and writes its own."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from t2i import storage
from t2i.concepts.dictionary import Dictionary
from t2i.config import Config, ProbeConfig
from t2i.devices import best_device
from t2i.errors import UserError
from t2i.networks.prior import Prior
from t2i.networks.seq2seq import Seq2Seq
from t2i.networks.text_encoder import TextEncoder
from t2i.text import Vocabulary
from training import team
from training.recipes import Recipe

RUN_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Plan:
    """run.json: what the run was asked to do."""

    images: Path
    sentences: Path
    fingerprint: str  # of the photos' names and sizes, and of the sentences
    detectors: list[str]
    recipe: Recipe
    origin: str | None = None  # the model that it goes on from; a copy is in RUN/origin
    minutes: float | None = None
    paired: bool = False  # the supervised baseline, on real pairs
    format_version: int = RUN_FORMAT_VERSION


@dataclass
class Progress:
    """progress.json."""

    seconds: dict[str, float] = field(default_factory=dict)
    images_seen: dict[str, int] = field(default_factory=dict)
    done: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Pair:
    """A line of pairs.jsonl, or of sentences.jsonl, whose lines have no image."""

    text: str
    source: str  # beam, sampled, terse, corpus or human
    image: str | None = None


class Run:
    def __init__(self, folder: Path) -> None:
        if not (folder / "run.json").is_file():
            raise UserError(f"{folder} is not a run folder. Start one with `python -m training run`.")
        self.folder = folder
        self.plan = storage.read_json(folder / "run.json", Plan)
        if self.plan.format_version > RUN_FORMAT_VERSION:
            raise UserError(f"{folder} was made by a newer t2i. Upgrade t2i.")
        self.recipe = self.plan.recipe
        self.device = best_device()
        self._clock = time.monotonic()
        self.networks = folder / "networks"
        self.origin = folder / "origin" if self.plan.origin else None
        path = folder / "progress.json"
        self.progress = storage.read_json(path, Progress) if path.exists() else Progress()

    def lap(self) -> float:
        """Return the seconds since the last call."""
        before, self._clock = self._clock, time.monotonic()
        return self._clock - before

    def save_progress(self) -> None:
        storage.write_json(self.folder / "progress.json", self.progress)

    @property
    def replays(self) -> bool:
        return self.recipe.replay and self.device.type == "cuda" and team.size() == 1

    @property
    def compiles(self) -> bool:
        return self.recipe.compile and not self.replays

    @cached_property
    def origin_config(self) -> Config | None:
        return storage.read_config(self.origin) if self.origin else None

    @property
    def has_new_concepts(self) -> bool:
        """Whether the run knows concepts that the model it goes on from does not."""
        return not self.origin_config or self.origin_config.dictionary.concepts != self.dictionary.concepts

    @cached_property
    def photo_names(self) -> list[str]:
        return storage.read_json(self.folder / "photos.json", list[str])

    @property
    def photos(self) -> NDArray[np.uint8]:
        """Photo, y, x, RGB."""
        return self.array("photos")[: len(self.photo_names)]

    @cached_property
    def corpus(self) -> list[str]:
        return storage.read_json(self.folder / "corpus.json", list[str])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return storage.read_json(self.folder / "vocabulary.json", Vocabulary)

    @cached_property
    def dictionary(self) -> Dictionary:
        return storage.read_json(self.folder / "dictionary.json", Dictionary)

    @cached_property
    def probe_config(self) -> ProbeConfig | None:
        path = self.folder / "probe.json"
        return storage.read_json(path, ProbeConfig) if path.exists() else None

    @cached_property
    def photo_concepts(self) -> list[list[str]]:
        """For each photo, its concepts, most confident first."""
        return [[c["name"] for c in record["concepts"]] for record in self.read_lines("detections.jsonl")]

    def array(self, name: str) -> NDArray[Any]:
        return np.load(self.folder / f"{name}.npy", mmap_mode="r")

    @contextmanager
    def photo_arrays(self) -> Iterator[Callable[..., None]]:
        """Yield a function that fills some rows of named half-precision arrays, one row a photo."""
        arrays: dict[str, np.memmap] = {}
        with ExitStack() as stack:

            def write(rows: slice, **results: Tensor) -> None:
                for name, result in results.items():
                    if name not in arrays:
                        path = stack.enter_context(storage.atomic(self.folder / f"{name}.npy"))
                        shape = (len(self.photo_names), *result.shape[1:])
                        arrays[name] = np.lib.format.open_memmap(path, "w+", np.float16, shape)
                    arrays[name][rows] = result.cpu().numpy()

            yield write
            while arrays:
                arrays.popitem()[1].flush()

    def write_lines(self, name: str, records: Iterable[object]) -> None:
        with storage.atomic(self.folder / name) as path, path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(r, ensure_ascii=False, default=asdict) + "\n" for r in records)

    def read_lines(self, name: str) -> Iterator[dict[str, Any]]:
        with (self.folder / name).open(encoding="utf-8") as file:
            yield from map(json.loads, file)

    def read_pairs(self, name: str) -> list[Pair]:
        return [Pair(**record) for record in self.read_lines(name)]

    def new_seq2seq(self) -> Seq2Seq:
        counts = len(self.dictionary.concepts), len(self.vocabulary.words)
        return Seq2Seq(*counts, self.recipe.sizes).to(self.device)

    def new_text_encoder(self) -> TextEncoder:
        return TextEncoder(len(self.vocabulary.words), self.recipe.sizes).to(self.device)

    def new_prior(self) -> Prior:
        return Prior(self.recipe.sizes, len(self.dictionary.concepts)).to(self.device)

    def frozen[N: nn.Module](self, name: str, network: N) -> N:
        """Load what an earlier step trained, in evaluation mode and without gradients."""
        return storage.read_weights(self.networks, name, network).requires_grad_(False).to(self.device)

    def inherit(self, name: str, network: nn.Module) -> bool:
        """Fill `network` from the model that the run goes on from, if there is one."""
        if self.origin:
            storage.read_weights(self.origin, name, network, grown=True)
        return self.origin is not None
