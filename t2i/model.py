"""Model: every public call. The app and the command line hold no logic of their own."""

import secrets
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from t2i import reading, storage
from t2i.concepts.captions import CaptionWriter
from t2i.concepts.catalogue import load_detector
from t2i.concepts.detector import Concept, Detector, top_concepts
from t2i.devices import best_device
from t2i.errors import UserError, WordsIgnored
from t2i.images import ImageSource, read_image
from t2i.networks.generator import Generator
from t2i.networks.prior import Prior
from t2i.networks.seq2seq import Seq2Seq
from t2i.networks.text_encoder import TextEncoder
from t2i.painter import Painter, to_pictures
from t2i.reading import Reading

MAX_SEED = 2**32 - 1  # torch's CPU generator keeps no more bits
MAX_GUIDANCE = 8.0
BATCH = 32


@dataclass(frozen=True)
class Caption:
    """For a photo of something else, `text` and `concepts` are empty and `note` says why."""

    text: str
    concepts: list[Concept]
    note: str = ""


@dataclass(frozen=True)
class Explanation:
    stages: list[Image.Image]  # 64, 128 and 256 px
    attention: list[tuple[str, NDArray[np.float32]]]  # each word's share of each of 64×64 pixels


class Model:
    """Get one from `t2i.load`."""

    def __init__(self, folder: Path, device: str | None, name: str) -> None:
        self.folder, self.name = folder, name
        self.config = config = storage.read_config(folder)
        place = torch.device(device) if device else best_device()
        words, concepts = len(config.vocabulary.words), len(config.dictionary.concepts)
        self.painter = Painter(
            config.vocabulary,
            config.dictionary,
            storage.read_weights(folder, "text_encoder", TextEncoder(words, config.sizes.text)).to(place),
            storage.read_weights(folder, "prior", Prior(config.sizes, concepts)).to(place),
            storage.read_weights(folder, "generator", Generator(config.sizes)).to(place),
        )
        self.painter.generator.freeze()

    def read(self, sentence: str) -> Reading:
        """Return what the model understands of a sentence, or raise UserError if that is nothing."""
        return reading.read(sentence, self.config.vocabulary, self.config.dictionary)

    def generate(
        self,
        sentences: str | Iterable[str],
        n: int = 1,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> list[Image.Image]:
        """Return `n` 256×256 images for each sentence. Image i has seed + i.

        Each image's `info` holds its sentence, seed, guidance and model. Words that had no effect
        are named in a WordsIgnored warning.
        """
        readings = [self.read(s) for s in ([sentences] if isinstance(sentences, str) else sentences)]
        for note in (note for each in readings for note in each.notes):
            warnings.warn(note, WordsIgnored, stacklevel=2)
        return list(self.stream(readings, n, seed, guidance))

    def stream(
        self,
        readings: Sequence[Reading],
        n: int = 1,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> Iterator[Image.Image]:
        """Yield the images of `generate` one by one, in flat memory, for sentences already read."""
        if n < 1:
            raise UserError(f"The count is {n}. Ask for 1 image or more.")
        seed, guidance = self._settings(seed, guidance, n * len(readings))
        jobs = enumerate((each for each in readings for _ in range(n)), seed)
        while batch := list(islice(jobs, BATCH)):
            pictures = self.painter.pictures([(each.words, own) for own, each in batch], guidance)
            for (own, each), picture in zip(batch, pictures, strict=True):
                picture.info.update(sentence=each.sentence, seed=own, guidance=guidance, model=self.name)
                yield picture

    def explain(self, sentence: str, seed: int, guidance: float | None = None) -> Explanation:
        """Return the three stages of one image, and where each word was attended to."""
        words = self.read(sentence).words
        seed, guidance = self._settings(seed, guidance, 1)
        (stages,) = self.painter.paint([(words, seed)], guidance)
        assert stages[1].attention is not None
        shares = stages[1].attention[0].float().permute(2, 0, 1)[1:].cpu().numpy()
        pictures = [to_pictures(stage.image)[0] for stage in stages]
        return Explanation(pictures, list(zip(words, shares, strict=True)))

    def caption(self, image: ImageSource) -> Caption:
        """Return a photo's concepts, with boxes on the upright photo, and its pseudo caption."""
        (detected,) = self._detector.detect([read_image(image)])
        if detected is None:
            cause = f"This photo is unlike those that the {self.name} model learnt from"
        elif concepts := top_concepts(detected, self.config.dictionary):
            return Caption(" ".join(self._writer.write([c.name for c in concepts])), concepts)
        else:
            cause = f"The {self.name} model found nothing that it knows in this photo"
        return Caption("", [], f"{cause}, so it gets no caption.")

    @cached_property
    def _detector(self) -> Detector:
        return load_detector(self.config.detectors, self.config.probe, self.folder)

    @cached_property
    def _writer(self) -> CaptionWriter:
        vocabulary, dictionary = self.config.vocabulary, self.config.dictionary
        empty = Seq2Seq(len(dictionary.concepts), len(vocabulary.words), self.config.sizes.seq2seq)
        return CaptionWriter(storage.read_weights(self.folder, "seq2seq", empty), vocabulary, dictionary)

    def _settings(self, seed: int | None, guidance: float | None, count: int) -> tuple[int, float]:
        seed = secrets.randbelow(10**6) if seed is None else seed
        guidance = self.config.guidance if guidance is None else guidance
        if not 0 <= seed <= MAX_SEED + 1 - count or seed != int(seed):
            raise UserError(f"The seed is {seed}. Use a whole number from 0 to {MAX_SEED + 1 - count}.")
        if not 0 <= guidance <= MAX_GUIDANCE:
            raise UserError(f"The guidance is {guidance}. Use a number from 0 to {MAX_GUIDANCE:g}.")
        return int(seed), float(guidance)
