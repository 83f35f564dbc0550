"""From words and seeds to pictures: text encoder, prior and generator in a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from t2i.concepts.dictionary import Dictionary
from t2i.config import Sizes
from t2i.devices import autocast
from t2i.networks.generator import Generator, Stage
from t2i.networks.prior import Prior
from t2i.networks.published import AttnGan, DcGan, HdGan
from t2i.networks.slim import SlimGenerator
from t2i.networks.text_encoder import Text, TextEncoder
from t2i.text import Vocabulary

CPU_BATCH = 2  # more would push the generator's feature maps out of the processor's cache
GENERATOR_STREAM = 0x9E3779B9  # keeps a seed's noise for the generator apart from that for the prior


def new_generator(sizes: Sizes) -> Generator:
    kinds = {"slim": SlimGenerator, "attngan": AttnGan, "hdgan": HdGan, "dcgan": DcGan}
    return kinds[sizes.architecture](sizes)


@dataclass(frozen=True)
class Painter:
    """Each picture's noise comes from its own seed, on the CPU, so its batch makes no difference."""

    vocabulary: Vocabulary
    dictionary: Dictionary
    text_encoder: TextEncoder
    prior: Prior | None
    generator: Generator

    @property
    def device(self) -> torch.device:
        return self.text_encoder.embedding.weight.device

    @torch.no_grad()
    def encode(self, sentences: Sequence[Sequence[str]]) -> tuple[Text, Tensor]:
        """Return the encoded known words, and the flags of the concepts that they name."""
        flags = [self.dictionary.flags(self.dictionary.concepts_in(words)) for words in sentences]
        ids = torch.tensor(self.vocabulary.encode(sentences), device=self.device)
        return self.text_encoder(ids), torch.tensor(flags, device=self.device).float()

    def code_noise(self, seeds: Sequence[int]) -> Tensor:
        return self._noise(seeds, [(self.generator.sizes.code,)])[0]

    @torch.no_grad()
    def stages(self, text: Text, codes: Tensor, seeds: Sequence[int]) -> Iterator[list[Stage]]:
        """Yield the stages for a few pictures at a time, in order."""
        shapes = [(self.generator.sizes.noise,), *((1, side, side) for side in self.generator.noise_sides)]
        step = CPU_BATCH if self.device.type == "cpu" else len(seeds)
        for rows in (slice(i, i + step) for i in range(0, len(seeds), step)):
            z, *maps = self._noise([seed ^ GENERATOR_STREAM for seed in seeds[rows]], shapes)
            with autocast(self.device):
                stages = self.generator(Text(*(part[rows] for part in text)), codes[rows], z, maps)
            yield stages

    def render(self, text: Text, codes: Tensor, seeds: Sequence[int], stage: int = -1) -> list[Image.Image]:
        return [p for stages in self.stages(text, codes, seeds) for p in to_pictures(stages[stage].image)]

    def imagine(
        self, sentences: Sequence[Sequence[str]], seeds: Sequence[int], guidance: float
    ) -> tuple[Text, Tensor]:
        """Return the encoded sentences, and an image code for each."""
        text, flags = self.encode(sentences)
        return text, self.codes(text.sentence, flags, seeds, guidance)

    def codes(self, sentences: Tensor, flags: Tensor, seeds: Sequence[int], guidance: float) -> Tensor:
        noise = self.code_noise(seeds)
        return self.prior.sample(noise, sentences, flags, guidance) if self.prior else noise

    @torch.inference_mode()
    def paint(
        self, sentences: Sequence[Sequence[str]], seeds: Sequence[int], guidance: float, stage: int = -1
    ) -> list[Image.Image]:
        return self.render(*self.imagine(sentences, seeds, guidance), seeds, stage)

    def _noise(self, seeds: Sequence[int], shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
        randoms = [torch.Generator().manual_seed(seed) for seed in seeds]
        return [torch.stack([torch.randn(s, generator=r) for r in randoms]).to(self.device) for s in shapes]


def to_pictures(images: Tensor) -> list[Image.Image]:
    pixels = (images.permute(0, 2, 3, 1) * 127.5).add_(128).clamp_(0, 255).byte().cpu()
    return [Image.fromarray(picture.numpy()) for picture in pixels]
