"""The update of AttnGAN, HDGAN and GAN-CLS, with Dong et al.'s VCD: first D, then G."""

from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from t2i.devices import autocast
from t2i.networks.published import Published
from training import losses
from training.gan_batches import Batch
from training.gan_step import Gan, Pace
from training.loop import Losses
from training.networks.perceivers import new_perceiver
from training.networks.published_critics import Critic, published_critics
from training.run_folder import Run
from training.steps.damsm import new_image_encoder


class PublishedGan(Gan):
    generator: Published

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.discriminator = published_critics(run.recipe.sizes, len(run.dictionary.concepts)).to(run.device)
        self.critics = cast(list[Critic], list(self.discriminator))
        self.optimisers = {
            "generator_optimiser": self.adam(list(self.generator.parameters())),
            "discriminator_optimiser": self.adam(list(self.discriminator.parameters())),
        }
        self.verdict = losses.least_squares if run.recipe.sizes.architecture == "hdgan" else losses.logistic
        if run.recipe.damsm_weight:
            self.perceiver = new_perceiver(run.recipe.backbone).to(run.device)
            self.image_encoder = run.frozen("image_encoder", new_image_encoder(run, self.perceiver.widths))
        if run.compiles:
            for critic in self.critics:
                critic.features.compile(dynamic=False)

    def play(self, batch: Batch, pace: Pace) -> Losses:
        z = torch.randn(len(batch.code), self.recipe.sizes.noise, device=self.device)
        with autocast(self.device):
            images = [stage.image for stage in self.generator(batch.text, batch.code, z, [])]
            theirs = self._discriminator_losses(batch, [image.detach() for image in images])
        self.backward(theirs, self.discriminator)
        self.optimisers["discriminator_optimiser"].step()
        with autocast(self.device):
            ours = self._generator_losses(batch, images)
        if not pace.warming_up:
            self.backward(ours, self.generator)
            self.optimisers["generator_optimiser"].step()
        return ours | theirs

    def _discriminator_losses(self, batch: Batch, images: list[Tensor]) -> Losses:
        terms = {}
        for critic, image in zip(self.critics, images, strict=True):
            real = critic.features(F.adaptive_avg_pool2d(batch.photos, image.shape[2]))
            fake = critic.features(image)
            (real_pair, real_concepts), (fake_pair, fake_concepts), (wrong_pair, wrong_concepts) = (
                critic.conditional(real, batch.caption),
                critic.conditional(fake, batch.text.sentence),
                critic.conditional(real, batch.mismatch),
            )
            true = [self.verdict(real_pair, 1)]
            false = [self.verdict(fake_pair, 0), self.verdict(wrong_pair, 0, batch.has_mismatch)]
            if critic.plain:
                true.append(self.verdict(critic.plain(real), 1))
                false.append(self.verdict(critic.plain(fake), 0))
            if self.recipe.sizes.architecture == "attngan":
                total = torch.stack(true).mean() + torch.stack(false).mean()
            else:
                total = torch.stack([*true, *false[2:], (false[0] + false[1]) / 2]).sum()
            terms[f"d_{image.shape[2]}"] = total
        # Eq. 3, at the largest size. The photo beside an unrelated sentence keeps its own concepts.
        real_vcd = sum(self._vcd(logits, batch.photo_concepts) for logits in (real_concepts, wrong_concepts))
        return terms | {"d_vcd": self._vcd(fake_concepts, batch.concepts) + real_vcd}

    def _generator_losses(self, batch: Batch, images: list[Tensor]) -> Losses:
        terms = {"divergence": self.recipe.divergence_weight * self.generator.divergence(batch.text)}
        for critic, image in zip(self.critics, images, strict=True):
            fake = critic.features(image)
            pair, concepts = critic.conditional(fake, batch.text.sentence)
            plain = self.verdict(critic.plain(fake), 1) if critic.plain else 0
            terms[f"g_{image.shape[2]}"] = self.verdict(pair, 1) + plain
        terms["vcd"] = self._vcd(concepts, batch.concepts)
        if self.recipe.damsm_weight:
            regions, vectors = self.image_encoder(*self.perceiver(images[-1]))
            word, sentence = losses.damsm(regions, vectors, batch.text)
            terms["damsm"] = self.recipe.damsm_weight * (word + sentence)
        return terms

    def _vcd(self, logits: Tensor, concepts: Tensor) -> Tensor:
        return self.recipe.vcd_weight * losses.concept_discrimination(logits, concepts) / logits.shape[1]
