"""Pictures from other pictures and from between sentences, by way of image codes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from t2i import storage
from t2i.config import GRID, Config
from t2i.errors import UserError
from t2i.images import square
from t2i.networks.backbone import Backbone
from t2i.networks.code_basis import COLOUR_CHANNELS, CodeBasis, describe
from t2i.networks.prior import Prior
from t2i.networks.published import DcFeatures
from t2i.networks.seq2seq import Captioner
from t2i.networks.text_encoder import Text
from t2i.painter import Painter

BEAM = 3
KEPT_SHAPE = 0.5  # how far an edit pulls the grid's shape channels back to the photo's
Words = Sequence[str]


class Remixer:
    """Loads the networks that it needs beyond the painter's at first use."""

    def __init__(self, folder: Path, config: Config, painter: Painter) -> None:
        self.folder, self.config, self.painter = folder, config, painter

    def require_features(self) -> None:
        if not self.config.sizes.feature:
            raise UserError(
                f"This {self.config.recipe} model has no image features. Use a fast or gan-cls one."
            )

    @property
    def _prior(self) -> Prior:
        if not self.painter.prior:
            raise UserError(f"This {self.config.recipe} model has no image codes. Use a fast one.")
        return self.painter.prior

    @cached_property
    def _encoder(self) -> Callable[[Tensor], Tensor]:
        """From 256 px pictures to φ."""
        self.require_features()
        device = self.painter.device
        if not self.painter.prior:
            empty = DcFeatures(self.config.sizes.discriminator)
            return storage.read_weights(self.folder, "features", empty).to(device).phi
        backbone = Backbone(self.config.backbone).to(device)
        basis = storage.read_weights(
            self.folder, "code_basis", CodeBasis(backbone.channels, self.config.sizes)
        ).to(device)

        def encode(pictures: Tensor) -> Tensor:
            images = F.avg_pool2d(pictures, 2)
            return basis(describe(images, backbone(images)))

        return encode

    @cached_property
    def _captioner(self) -> Captioner:
        empty = Captioner(len(self.config.vocabulary.words), self.config.sizes)
        return storage.read_weights(self.folder, "captioner", empty).to(self.painter.device)

    @torch.no_grad()
    def codes(self, photos: Sequence[Image.Image]) -> Tensor:
        """Return φ(v) of each photo's central square."""
        pixels = torch.from_numpy(np.array([square(photo, 256) for photo in photos]))
        return self._encoder(pixels.to(self.painter.device).permute(0, 3, 1, 2) / 127.5 - 1)

    @torch.no_grad()
    def captions(self, codes: Tensor) -> list[list[str]]:
        best = (self._captioner.decode(s[None], BEAM)[0] for s in self._captioner.summarise(codes))
        return [[self.config.vocabulary.words[i] for i in ids] for ids in best]

    def from_codes(self, codes: Tensor, seeds: Sequence[int]) -> tuple[list[list[str]], list[Image.Image]]:
        """Return each code's caption, and the picture of code and caption together.

        GAN-CLS draws from the caption alone.
        """
        captions = self.captions(codes)
        codes = codes if self.painter.prior else self.painter.code_noise(seeds)
        return captions, self.painter.render(self.painter.encode(captions)[0], codes, seeds)

    def between_sentences(
        self, first: Words, second: Words, shares: Sequence[float], seed: int, guidance: float
    ) -> list[Image.Image]:
        """Xie and Bao figure 4. Pixels attend to both sentences' words, weighted by their shares."""
        both, flags = self.painter.encode([first, second])
        share = torch.tensor(shares, device=self.painter.device)[:, None]
        text = Text(
            both.words.flatten(0, 1).expand(len(share), -1, -1),
            both.sentence[0].lerp(both.sentence[1], share),
            torch.cat([both.mask[0] * (1 - share), both.mask[1] * share], 1),
        )
        seeds = [seed] * len(share)
        codes = self.painter.codes(text.sentence, flags[0].lerp(flags[1], share), seeds, guidance)
        return self.painter.render(text, codes, seeds)

    def vary(
        self, code: Tensor, words: Words, strength: float, seeds: Sequence[int], guidance: float
    ) -> list[Image.Image]:
        """Take the code `strength` of the way back to noise, and let the prior finish it anew."""
        prior, (text, flags) = self._prior, self.painter.encode([words] * len(seeds))
        noisy = code.lerp(self.painter.code_noise(seeds), strength)
        codes = prior.sample(noisy, text.sentence, flags, guidance, start=1 - strength)
        return self.painter.render(text, codes, seeds)

    def edit(self, code: Tensor, words: Words, seeds: Sequence[int], guidance: float) -> list[Image.Image]:
        """Run the prior backwards under the code's own caption, and forwards under `words`."""
        painter, count = self.painter, len(seeds)
        own, own_flags = painter.encode(self.captions(code[None]))
        noise = self._prior.sample(code[None], own.sentence, own_flags, 1, start=1, end=0)
        text, flags = painter.encode([words] * count)
        noise = 0.95 * noise + (1 - 0.95**2) ** 0.5 * painter.code_noise(seeds)
        codes = self._prior.sample(noise, text.sentence, flags, guidance)
        shape = slice(0, (self.config.sizes.grid_code - COLOUR_CHANNELS) * GRID**2)
        codes[:, shape] = codes[:, shape].lerp(code[shape], KEPT_SHAPE)
        return painter.render(text, codes, seeds)
