"""From words and seeds to pictures: text encoder, prior and generator in a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from t2i.concepts.dictionary import Dictionary
from t2i.devices import autocast
from t2i.networks.generator import NOISE_MAP_SIZES, Generator, Stage
from t2i.networks.prior import Prior
from t2i.networks.text_encoder import Text, TextEncoder
from t2i.text import Vocabulary

Job = tuple[Sequence[str], int]  # known words, seed
CPU_BATCH = 2  # more would push the generator's feature maps out of the processor's cache


@dataclass(frozen=True)
class Painter:
    vocabulary: Vocabulary
    dictionary: Dictionary
    text_encoder: TextEncoder
    prior: Prior
    generator: Generator

    @torch.inference_mode()
    def paint(self, jobs: Sequence[Job], guidance: float) -> Iterator[list[Stage]]:
        """Yield the three stages for a few jobs at a time, in order.

        Each job's noise comes from its own seed, on the CPU, so its picture depends on nothing else.
        """
        device, sizes = self.prior.input.weight.device, self.generator.sizes
        randoms = [torch.Generator().manual_seed(seed) for _, seed in jobs]

        def noise(rows: slice, *shape: int) -> Tensor:
            return torch.stack([torch.randn(shape, generator=r) for r in randoms[rows]]).to(device)

        sentences = [words for words, _ in jobs]
        flags = [self.dictionary.flags(self.dictionary.concepts_in(words)) for words in sentences]
        text = self.text_encoder(torch.tensor(self.vocabulary.encode(sentences), device=device))
        start = noise(slice(None), sizes.code)
        codes = self.prior.sample(start, text.sentence, torch.tensor(flags, device=device), guidance)
        step = CPU_BATCH if device.type == "cpu" else len(jobs)
        for rows in (slice(i, i + step) for i in range(0, len(jobs), step)):
            z, maps = noise(rows, sizes.noise), [noise(rows, 1, s, s) for s in NOISE_MAP_SIZES]
            with autocast(device):
                stages = self.generator(Text(*(part[rows] for part in text)), codes[rows], z, maps)
            yield stages

    def pictures(self, jobs: Sequence[Job], guidance: float, stage: int = 2) -> list[Image.Image]:
        return [p for stages in self.paint(jobs, guidance) for p in to_pictures(stages[stage].image)]


def to_pictures(images: Tensor) -> list[Image.Image]:
    pixels = (images.permute(0, 2, 3, 1) * 127.5).add_(128).clamp_(0, 255).byte().cpu()
    return [Image.fromarray(picture.numpy()) for picture in pixels]
