"""Model: every public call. The app and the command line hold no logic of their own."""

import secrets
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from t2i import reading, storage
from t2i.concepts.captions import CaptionWriter, caption_writer
from t2i.concepts.catalogue import load_detector
from t2i.concepts.detector import Concept, Detector, top_concepts
from t2i.concepts.dictionary import Dictionary
from t2i.devices import best_device
from t2i.errors import UserError, WordsIgnored
from t2i.images import ImageSource, read_image
from t2i.networks.prior import Prior
from t2i.networks.seq2seq import Seq2Seq
from t2i.networks.text_encoder import TextEncoder
from t2i.painter import Painter, new_generator, to_pictures
from t2i.pairs import Pair, PairSampler
from t2i.reading import Reading
from t2i.remix import Remixer

MAX_SEED = 2**32 - 1  # torch's CPU generator keeps no more bits
MAX_GUIDANCE = 8.0
BATCH = 32
STRIP = tuple(i / 7 for i in range(8))


@dataclass(frozen=True)
class Caption:
    """For a photo of something else, `text` and `concepts` are empty and `note` says why."""

    text: str
    concepts: list[Concept]
    note: str = ""


@dataclass(frozen=True)
class Explanation:
    stages: list[Image.Image]  # 64, 128 and 256 px
    attention: list[tuple[str, NDArray[np.float32]]]  # each word's share of each of 64×64 pixels, if any


class Model:
    """Get one from `t2i.load`."""

    def __init__(self, folder: Path, device: str | None, name: str) -> None:
        self.folder, self.name = folder, name
        self.config = config = storage.read_config(folder)
        place = torch.device(device) if device else best_device()
        words, concepts = len(config.vocabulary.words), len(config.dictionary.concepts)
        prior = None
        if config.sizes.has_prior:
            prior = storage.read_weights(folder, "prior", Prior(config.sizes, concepts)).to(place)
        self.painter = Painter(
            config.vocabulary,
            config.dictionary,
            storage.read_weights(folder, "text_encoder", TextEncoder(words, config.sizes)).to(place),
            prior,
            storage.read_weights(folder, "generator", new_generator(config.sizes)).to(place),
        )
        self.painter.generator.freeze()

    def read(self, sentence: str) -> Reading:
        """Return what the model understands of a sentence, or raise UserError if that is nothing."""
        others = ((name, _shipped_dictionary(name)) for name in storage.shipped_names() if name != self.name)
        return reading.read(sentence, self.config.vocabulary, self.config.dictionary, others)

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
        readings = self._read_aloud([sentences] if isinstance(sentences, str) else sentences)
        return list(self.stream(readings, n, seed, guidance))

    def stream(
        self,
        readings: Sequence[Reading],
        n: int = 1,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> Iterator[Image.Image]:
        """Yield the images of `generate` one by one, in flat memory, for sentences already read."""
        seeds, guidance = self._settings(n, seed, guidance, len(readings))
        for start in range(0, len(seeds), BATCH):
            own = seeds[start : start + BATCH]
            batch = [readings[(each - seeds[0]) // n] for each in own]
            pictures = self.painter.paint([each.words for each in batch], own, guidance)
            yield from self._label(pictures, [each.sentence for each in batch], own, guidance=guidance)

    def explain(self, sentence: str, seed: int, guidance: float | None = None) -> Explanation:
        """Return the stages of one image, and where each word was attended to."""
        words = self.read(sentence).words
        seeds, guidance = self._settings(1, seed, guidance)
        (stages,) = self.painter.stages(*self.painter.imagine([words], seeds, guidance), seeds)
        pictures = [to_pictures(stage.image)[0] for stage in stages]
        attention = next((stage.attention for stage in stages if stage.attention is not None), None)
        if attention is None:
            return Explanation(pictures, [])
        shares = attention[0].float().permute(2, 0, 1)[1:].cpu().numpy()
        return Explanation(pictures, list(zip(words, shares, strict=True)))

    def settings_of(self, image: ImageSource) -> tuple[str, int, float]:
        """Return the sentence, seed and guidance with which `generate` draws this picture again."""
        info = read_image(image).info
        if info.get("model") == self.name and "made_by" not in info:
            with suppress(KeyError, ValueError):
                return info["sentence"], int(info["seed"]), float(info["guidance"])
        raise UserError(
            f"This picture has no settings to restore. Give a PNG that {self.name} drew from a sentence."
        )

    def caption(self, image: ImageSource) -> Caption:
        """Return a photo's concepts, with boxes on the upright photo, and its pseudo caption."""
        (detected,) = self._detector.detect([read_image(image)])
        if detected is None:
            cause = self._foreign
        elif concepts := top_concepts(detected, self.config.dictionary):
            return Caption(" ".join(self._writer.write([c.name for c in concepts])), concepts)
        else:
            cause = f"The {self.name} model found nothing that it knows in this photo"
        return Caption("", [], f"{cause}, so it gets no caption.")

    def describe(self, image: ImageSource) -> str:
        """Return a sentence written from the photo's image code, with no detected concept."""
        return " ".join(self.remixer.captions(self._codes(image))[0])

    def mix_sentences(
        self,
        first: str,
        second: str,
        shares: Sequence[float] | None = None,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> list[Image.Image]:
        """Return one image for each share of `second`. At 0 and 1 they are those of `generate`."""
        seeds, guidance = self._settings(1, seed, guidance)
        shares = _fractions("share", shares or STRIP)
        a, b = self._read_aloud([first, second])
        pictures = self.remixer.between_sentences(a.words, b.words, shares, seeds[0], guidance)
        labels = [f"{1 - share:.0%} {first}, {share:.0%} {second}" for share in shares]
        return self._label(pictures, labels, [seeds[0]] * len(shares), guidance=guidance, made_by="mix")

    def mix_photos(
        self,
        first: ImageSource,
        second: ImageSource,
        shares: Sequence[float] | None = None,
        seed: int | None = None,
    ) -> list[Image.Image]:
        """Return one image for each share of `second`, with its caption as `info["sentence"]`."""
        shares = _fractions("share", shares or STRIP)
        seeds = [self._settings(1, seed, None)[0][0]] * len(shares)
        a, b = self._codes(first, second)
        captions, pictures = self.remixer.from_codes(torch.stack([a.lerp(b, s) for s in shares]), seeds)
        for picture, share in zip(pictures, shares, strict=True):
            picture.info["share"] = share
        return self._label(pictures, map(" ".join, captions), seeds, made_by="mix")

    def vary(
        self,
        image: ImageSource,
        strength: float = 0.7,
        n: int = 1,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> list[Image.Image]:
        """Return more like this picture: at strength 0 its redrawing, at 1 only its description's."""
        seeds, guidance = self._settings(n, seed, guidance)
        _fractions("strength", [strength])
        code = self._codes(image)
        (words,) = self.remixer.captions(code)
        pictures = self.remixer.vary(code, words, strength, seeds, guidance)
        return self._label(pictures, [" ".join(words)] * n, seeds, guidance=guidance, made_by="vary")

    def edit(
        self,
        image: ImageSource,
        sentence: str,
        n: int = 1,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> list[Image.Image]:
        """Return pictures of the sentence in this picture's layout."""
        seeds, guidance = self._settings(n, seed, guidance)
        (wanted,) = self._read_aloud([sentence])
        pictures = self.remixer.edit(self._codes(image)[0], wanted.words, seeds, guidance)
        return self._label(pictures, [sentence] * n, seeds, guidance=guidance, made_by="edit")

    def cycle(
        self, start: str | Path | Image.Image, rounds: int = 1, seed: int | None = None
    ) -> list[str | Image.Image]:
        """Go from a sentence (a str) or a photo to the other kind and back, `rounds` times.

        Return every step, the start first. Only a sentence passes from one image to the next.
        """
        seeds, _ = self._settings(rounds, seed, None)
        steps: list[str | Image.Image] = [start if isinstance(start, str) else read_image(start)]
        for turn in range(2 * rounds):
            if isinstance(last := steps[-1], str):
                steps += self.generate(last, seed=seeds[turn // 2])
            else:
                code = self.remixer.codes([last]) if turn else self._codes(last)
                steps.append(" ".join(self.remixer.captions(code)[0]))
        return steps

    def pairs(
        self,
        method: str,
        source: str,
        n: int,
        seed: int | None = None,
        concept: str | None = None,
        cluster: int | None = None,
    ) -> Iterator[Pair]:
        """Yield novel pairs by the prototype or density method, from text or image embeddings."""
        seeds, guidance = self._settings(n, seed, None)
        made = self._sampler.sample(method, source, seeds, guidance, concept, cluster)

        def labelled(pair: Pair) -> Pair:
            self._label([pair.image], [pair.text], [pair.origin["seed"]], made_by="pairs")
            return pair

        return map(labelled, made)

    @cached_property
    def remixer(self) -> Remixer:
        return Remixer(self.folder, self.config, self.painter)

    @cached_property
    def _sampler(self) -> PairSampler:
        self.remixer.require_features()
        return PairSampler(self.remixer)

    @property
    def _foreign(self) -> str:
        return f"This photo is unlike those that the {self.name} model learnt from"

    def _codes(self, *images: ImageSource) -> torch.Tensor:
        photos = [read_image(image) for image in images]
        if not self.config.dictionary.for_scenes and None in self._detector.detect(photos):
            raise UserError(f"{self._foreign}. Give a photo of its subject.")
        return self.remixer.codes(photos)

    def _read_aloud(self, sentences: Iterable[str]) -> list[Reading]:
        readings = [self.read(sentence) for sentence in sentences]
        for note in (note for each in readings for note in each.notes):
            warnings.warn(note, WordsIgnored, stacklevel=3)
        return readings

    def _label(
        self, pictures: list[Image.Image], sentences: Iterable[str], seeds: Sequence[int], **more: object
    ) -> list[Image.Image]:
        for picture, sentence, seed in zip(pictures, sentences, seeds, strict=True):
            picture.info.update(sentence=sentence, seed=seed, model=self.name, **more)
        return pictures

    @cached_property
    def _detector(self) -> Detector:
        return load_detector(self.config.detectors, self.config.probe, self.folder, self.config.dictionary)

    @cached_property
    def _writer(self) -> CaptionWriter:
        vocabulary, dictionary = self.config.vocabulary, self.config.dictionary
        empty = Seq2Seq(len(dictionary.concepts), len(vocabulary.words), self.config.sizes)
        return caption_writer(
            storage.read_weights(self.folder, "seq2seq", empty),
            vocabulary,
            dictionary,
            self.config.plain_captions,
        )

    def _settings(
        self, n: int, seed: int | None, guidance: float | None, times: int = 1
    ) -> tuple[range, float]:
        """Return checked seeds for `n` images `times` over, and the guidance."""
        seed = secrets.randbelow(10**6) if seed is None else seed
        guidance = self.config.guidance if guidance is None else guidance
        last = MAX_SEED + 1 - n * times
        if n < 1:
            raise UserError(f"The count is {n}. Ask for 1 or more.")
        if not 0 <= seed <= last or seed != int(seed):
            raise UserError(f"The seed is {seed}. Use a whole number from 0 to {last}.")
        if not 0 <= guidance <= MAX_GUIDANCE:
            raise UserError(f"The guidance is {guidance}. Use a number from 0 to {MAX_GUIDANCE:g}.")
        return range(int(seed), int(seed) + n * times), float(guidance)


@cache
def _shipped_dictionary(name: str) -> Dictionary:
    return storage.read_config(storage.find(name)).dictionary


def _fractions(name: str, values: Sequence[float]) -> Sequence[float]:
    if not all(0 <= value <= 1 for value in values):
        raise UserError(f"The {name} is {', '.join(map(str, values))}. Use numbers from 0 to 1.")
    return values
