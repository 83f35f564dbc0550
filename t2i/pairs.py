"""Novel image-text pairs (Xie and Bao 3.1 and 3.2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from t2i import storage
from t2i.errors import UserError
from t2i.networks.sources import Sources
from t2i.networks.text_encoder import Text
from t2i.remix import Remixer
from t2i.text import PAD

METHODS, SOURCES = ("prototype", "density"), ("text", "image")
BATCH = 32
PRIOR_STREAM = 0x7F4A7C15  # keeps a seed's noise for the prior apart from that for the embedding
PARTNERS = 16  # a prototype is mixed with the nearest of this many, as SMOTE mixes neighbours


@dataclass(frozen=True)
class Pair:
    image: Image.Image
    text: str
    origin: dict[str, Any]  # how it was made; plain JSON values


class PairSampler:
    """A new embedding becomes an image code, and the code becomes a caption and a picture."""

    def __init__(self, remixer: Remixer) -> None:
        self.remixer, self.painter, self.config = remixer, remixer.painter, remixer.config
        empty = Sources(self.config.sizes, len(self.config.dictionary.concepts))
        self.sources = storage.read_weights(remixer.folder, "sources", empty)
        words = self.config.vocabulary.words
        self.captions = [[words[i] for i in ids if i != PAD] for ids in self.sources.captions.tolist()]

    @cached_property
    def _texts(self) -> Tensor:
        text, flags = self.painter.encode(self.captions)
        return torch.cat([text.sentence, flags], 1).cpu()

    def sample(
        self,
        method: str,
        source: str,
        seeds: range,
        guidance: float,
        concept: str | None,
        cluster: int | None,
    ) -> Iterator[Pair]:
        """Check the request at once, and make the pairs as they are asked for."""
        if method not in METHODS or source not in SOURCES:
            raise UserError(f"The method is {' or '.join(METHODS)}, and the source {' or '.join(SOURCES)}.")
        if (concept is not None and method != "prototype") or (cluster is not None and method != "density"):
            raise UserError("A concept limits the prototype method, and a cluster the density method.")
        if cluster is not None and cluster not in range(self.config.sizes.clusters):
            raise UserError(
                f"There is no cluster {cluster}. Choose from 0 to {self.config.sizes.clusters - 1}."
            )
        return self._pairs(method, source, seeds, guidance, self._prototypes(concept), cluster)

    def _prototypes(self, concept: str | None) -> Tensor:
        if concept is None:
            return torch.arange(len(self.captions))
        dictionary, flags = self.config.dictionary, self._texts[:, self.config.sizes.text :]
        held = [name for name, count in zip(dictionary.concepts, flags.sum(0), strict=True) if count >= 2]
        if (name := dictionary.concept_of(concept)) not in held:
            raise UserError(f"No prototypes show “{concept}”. Choose from: {', '.join(held)}.")
        return flags[:, dictionary.index[str(name)]].nonzero()[:, 0]

    def _pairs(
        self, method: str, source: str, seeds: range, guidance: float, prototypes: Tensor, cluster: int | None
    ) -> Iterator[Pair]:
        for batch in (seeds[i : i + BATCH] for i in range(0, len(seeds), BATCH)):
            randoms = [torch.Generator().manual_seed(seed) for seed in batch]
            if method == "prototype":
                drawn = [self._mixed(source, prototypes, random) for random in randoms]
            else:
                mixture = self.sources.text if source == "text" else self.sources.image
                samples = (mixture.sample(random, cluster) for random in randoms)
                drawn = [(embedding, {"cluster": number}) for embedding, number in samples]
            codes = torch.stack([embedding for embedding, _ in drawn]).to(self.painter.device)
            if source == "text":
                sentences, flags = codes.tensor_split([self.config.sizes.text], 1)
                own = [seed ^ PRIOR_STREAM for seed in batch]
                codes = self.painter.codes(sentences, flags.clamp(0, 1), own, guidance)
            if source == "text" and not self.painter.prior:  # GAN-CLS draws ψ, and its picture is captioned
                images = self.painter.render(Text(sentences, sentences, flags), codes, batch)
                captions = self.remixer.captions(self.remixer.codes(images))
            else:
                captions, images = self.remixer.from_codes(codes, batch)
            for seed, words, image, (_, details) in zip(batch, captions, images, drawn, strict=True):
                yield Pair(
                    image, " ".join(words), {"method": method, "source": source, "seed": seed, **details}
                )

    def _mixed(
        self, source: str, prototypes: Tensor, random: torch.Generator
    ) -> tuple[Tensor, dict[str, Any]]:
        bank = self._texts if source == "text" else self.sources.codes
        first, *others = prototypes[
            torch.randperm(len(prototypes), generator=random)[: 1 + PARTNERS]
        ].tolist()
        second = others[int((bank[others] - bank[first]).norm(dim=1).argmin())]
        share = round(0.25 + 0.5 * float(torch.rand((), generator=random)), 3)  # an end would be no novelty
        details = {"prototypes": [" ".join(self.captions[i]) for i in (first, second)], "share": share}
        return bank[first].lerp(bank[second], share), details
