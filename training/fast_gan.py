"""The update of the `fast` recipe."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from t2i.devices import autocast
from t2i.networks.backbone import Backbone
from t2i.networks.generator import Stage
from t2i.networks.slim import SlimGenerator, split_code
from training import losses
from training.captions import disagree, photo_flags
from training.gan_batches import Batch
from training.gan_step import Gan, Pace
from training.loop import Losses
from training.networks.discriminator import DETAIL_DEPTH, Discriminator
from training.networks.perceivers import region_features
from training.networks.teacher import SAMPLE_PATCHES, Kinds, Teacher
from training.orthogonal import Orthogonal, is_matrix
from training.run_folder import Run
from training.steps.damsm import new_image_encoder

CROP = 48  # of stage 1's 128 px, which stage 2 doubles
DETAIL_REACH = 0.4  # the share of the crops' gradient that passes into the earlier stages
LARGEST_GRADIENT = 1.5  # against the median of the batch


def crop(maps: Tensor, corners: Tensor, size: int) -> Tensor:
    """Cut one square from each of `maps`. `corners` is (batch, 2): top and left."""
    span = torch.arange(size, device=maps.device)
    ys, xs = (corners[:, axis, None] + span for axis in (0, 1))
    rows = torch.arange(len(maps), device=maps.device)[:, None, None]
    return maps.permute(0, 2, 3, 1)[rows, ys[:, :, None], xs[:, None, :]].permute(0, 3, 1, 2)


def jitter(images: Tensor, corners: Tensor, reach: int) -> Tensor:
    """Shift by a few pixels, so that no pattern can lock onto the backbone's strides."""
    return crop(F.pad(images, (reach,) * 4, "reflect"), corners, images.shape[2])


def clip_outliers(gradient: Tensor) -> Tensor:
    """Limit each image's gradient: now and then the backbone gives one that swamps the batch."""
    norms = torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True)
    return gradient * (LARGEST_GRADIENT * norms.median() / (norms + 1e-12)).clamp(max=1)


def smooth(gradient: Tensor) -> Tensor:
    """Blur by (1, 2, 1) / 4 each way. The finest part of a transformer's gradient is mostly noise."""
    return F.avg_pool2d(F.avg_pool2d(gradient, 2, 1, 1), 2, 1)


def tamed(images: Tensor) -> Tensor:
    """Return the images for one network, whose gradient alone is then limited and smoothed."""
    images = images.view_as(images)
    images.register_hook(lambda gradient: smooth(clip_outliers(gradient)))
    return images


def new_kinds(run: Run) -> Kinds:
    dictionary = run.dictionary
    things = [
        dictionary.index[thing] for thing in dictionary.things if thing not in dictionary.families.values()
    ]
    features = torch.from_numpy(np.array(run.array("whole_targets")))
    return Kinds(features, photo_flags(run), things).to(run.device)


class FastGan(Gan):
    generator: SlimGenerator
    discriminator: Discriminator

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        recipe = run.recipe
        self.backbone = Backbone(recipe.backbone).to(run.device)
        self.detail_backbone = Backbone(recipe.detail_backbone).to(run.device)
        judged = 0
        if recipe.has_teacher:
            self.teacher, self.kinds = Teacher(recipe.teacher, run.device), new_kinds(run)
            judged = len(self.kinds.centre) if recipe.shape_weight else 0
        self.image_encoder = run.frozen("image_encoder", new_image_encoder(run))
        concepts = len(run.dictionary.concepts)
        self.discriminator = Discriminator(
            self.backbone.channels, self.detail_backbone.channels, recipe.sizes, concepts, judged
        ).to(run.device)
        matrices = [p for p in self.generator.parameters() if is_matrix(p)]
        self.optimisers = {
            "matrix_optimiser": Orthogonal(
                matrices, recipe.orthogonal_rate, recipe.orthogonal_momentum, recipe.orthogonal_decay
            ),
            "generator_optimiser": self.adam([p for p in self.generator.parameters() if not is_matrix(p)]),
            "discriminator_optimiser": self.adam(
                [p for p in self.discriminator.parameters() if p.requires_grad]
            ),
        }
        if run.compiles:
            self._compile()

    def _compile(self) -> None:
        """Fuse the passes over big feature maps. Attention is left out, since its length varies."""
        torch._dynamo.config.recompile_limit = 64
        generator = self.generator
        blocks = [b for stage in (generator.stage1, generator.stage2) for b in (stage.residual, stage.up)]
        for module in (
            *self.backbone.levels[:3],
            *generator.stage0.ups[2:],
            generator.stage0.residuals[2],
            *blocks,
        ):
            module.compile(dynamic=False)

    @torch.no_grad()
    @torch.compiler.set_stance("force_eager")
    def calibrate(self, photos: Tensor) -> None:
        """Fix the statistics by which the discriminator standardises the backbone's features."""
        whole = self.backbone(F.avg_pool2d(photos, 2))
        detail = self.detail_backbone(photos[:, :, 64:192, 64:192], DETAIL_DEPTH)
        for critic, features in ((self.discriminator.whole, whole), (self.discriminator.detail, detail)):
            critic.projection.calibrate(features)

    def play(self, batch: Batch, pace: Pace) -> Losses:
        size, device = len(batch.code), self.device
        z = torch.randn(size, self.recipe.sizes.noise, device=device)
        noise = [torch.randn(size, 1, side, side, device=device) for side in self.generator.noise_sides[:-1]]
        with autocast(device):
            first, second, style = self.generator.coarse(batch.text, batch.code, z, noise)
            ours, theirs = self._judge_whole(batch, first, second, pace.matching_weight)
            if pace.last_stage and pace.detail:
                more_ours, more_theirs = self._judge_detail(batch, second, style)
                ours, theirs = ours | more_ours, theirs | more_theirs

        # One forward pass serves both updates.
        self.backward(theirs, self.discriminator, retain_graph=not pace.warming_up)
        if not pace.warming_up:
            self.backward(ours, self.generator)
        for optimiser in self.optimisers.values():
            optimiser.step()
        return ours | theirs

    def _judge_whole(
        self, batch: Batch, first: Stage, second: Stage, matching_weight: float | Tensor
    ) -> tuple[Losses, Losses]:
        """Return the generator's and the discriminator's losses at 128 px."""
        recipe, discriminator = self.recipe, self.discriminator
        corners = torch.randint(2 * recipe.shift + 1, (len(batch.code), 2), device=self.device)
        images, photos = (
            jitter(x, corners, recipe.shift) for x in (second.image, F.avg_pool2d(batch.photos, 2))
        )
        images.register_hook(clip_outliers)
        features = self.backbone(images)
        fake = discriminator.whole.projection.standardise(features)
        real = discriminator.whole.projection.standardise(self.backbone(photos))
        fake_logits, fake_summary = discriminator.look(fake, images, self._overall(batch.code))
        real_logits, real_summary = discriminator.look(real, photos, self._overall(batch.photo_code))

        fake_pair, fake_concepts = discriminator.conditional(fake_summary, batch.text.sentence)
        real_pair, real_concepts = discriminator.conditional(real_summary, batch.caption)
        wrong_pair, wrong_concepts = discriminator.conditional(real_summary, batch.mismatch)
        # Eq. 3. The photo beside an unrelated sentence keeps its own concepts.
        fake_vcd = losses.concept_discrimination(fake_concepts, batch.concepts)
        real_vcd = sum(
            losses.concept_discrimination(logits, batch.photo_concepts)
            for logits in (real_concepts, wrong_concepts)
        )
        regions, vectors = self.image_encoder(*region_features(images, features))
        word, sentence = losses.damsm(regions, vectors, batch.text, disagree(batch.concepts, batch.named))
        matching = losses.matching(fake, real) + recipe.thumbnail_weight * losses.thumbnail(images, photos)
        matching = matching + recipe.chroma_weight * losses.chroma(images, photos)
        assert second.attention is not None
        attention = losses.attention_guidance(
            second.attention[:, ::2, ::2], batch.regions.permute(0, 2, 3, 1)
        )

        ours = {
            "adversarial": recipe.adversarial_weight * losses.adversarial(fake_logits)
            + losses.out_of_range(second.image),
            "pair": recipe.pair_weight * losses.adversarial([fake_pair]),
            "vcd": recipe.vcd_weight * fake_vcd,
            "damsm": recipe.damsm_weight * (word + sentence),
            "matching": matching_weight * (batch.match * matching).mean(),
            "attention": recipe.attention_weight * (batch.match * attention).mean(),
            "stage0": 4 * F.l1_loss(first.image, F.avg_pool2d(second.image.detach(), 2)),
        }
        theirs = {
            "d_whole": losses.hinge(real_logits, fake_logits),
            "d_pair": losses.pair(real_pair, fake_pair, wrong_pair, batch.has_mismatch),
            "d_vcd": recipe.vcd_weight * (0.1 * fake_vcd + real_vcd / 2),
        }
        if recipe.likeness_weight:
            ours["likeness"] = (
                recipe.likeness_weight * (batch.match * self._unlikeness(images, photos)).mean()
            )
        more_ours, more_theirs = self._teach(batch, images, photos) if recipe.has_teacher else ({}, {})
        return ours | more_ours, theirs | more_theirs

    def _unlikeness(self, images: Tensor, photos: Tensor) -> Tensor:
        """Return each sample's distance from its photo in the detail backbone's deepest features."""
        fake, real = (self.detail_backbone(x)[-1] for x in (tamed(images), photos))
        return losses.matching([fake, fake], [real, real], (2, 1))

    def _teach(self, batch: Batch, images: Tensor, photos: Tensor) -> tuple[Losses, Losses]:
        """Pull each sample towards its kind in the teacher's features, and the first rows to their photos."""
        recipe, critic = self.recipe, self.discriminator.shape
        whole, patches = seen = self.teacher(tamed(images), SAMPLE_PATCHES)
        ours = {"kind": recipe.kind_weight * self.kinds(whole, batch.concepts).mean()}
        if batch.targets:
            taught = slice(len(batch.targets[0]))
            distances = losses.teaching((whole[taught], patches[-1][taught]), batch.targets)
            ours["teacher"] = recipe.teacher_weight * (batch.match[taught] * distances).sum() / len(images)
        else:
            ours["teacher"] = images.new_zeros(())
        if not critic:
            return ours, {}
        fake = critic(seen, self._overall(batch.code))
        real = critic(self.teacher(photos, SAMPLE_PATCHES), self._overall(batch.photo_code))
        ours["shape"] = recipe.shape_weight * losses.adversarial(fake)
        return ours, {"d_shape": losses.hinge(real, fake)}

    def _judge_detail(self, batch: Batch, second: Stage, style: Tensor) -> tuple[Losses, Losses]:
        """Return both sides' losses on one crop of each 256 px image."""
        size, device, critic = len(batch.code), self.device, self.discriminator.detail
        corners = torch.randint(128 - CROP + 1, (size, 2), device=device)
        shifts = torch.randint(2 * self.recipe.shift + 1, (size, 2), device=device)
        part = Stage(crop(second.features, corners, CROP), crop(second.image, corners, CROP))
        for tensor in part.features, part.image:
            tensor.register_hook(lambda gradient: DETAIL_REACH * gradient)
        noise = torch.randn(size, 1, 2 * CROP, 2 * CROP, device=device)
        third = self.generator.stage2(part, batch.text, style, noise)
        photos = crop(batch.photos, 2 * corners, 2 * CROP)

        def judge(images: Tensor, code: Tensor) -> tuple[list[Tensor], list[Tensor]]:
            images = jitter(images, shifts, self.recipe.shift)
            if images.requires_grad:
                images.register_hook(clip_outliers)
            standard = critic.projection.standardise(self.detail_backbone(images, DETAIL_DEPTH))
            return critic(standard, images, self._overall(code))[0], standard

        fake_logits, fake = judge(third.image, batch.code)
        real_logits, real = judge(photos, batch.photo_code)
        texture = losses.matching(fake, real, (1,) * DETAIL_DEPTH)
        # Stage 2 may add and clean detail, but must keep the picture of stage 1.
        drift = F.avg_pool2d(F.avg_pool2d(third.image, 2) - part.image.detach(), 2).abs().mean()
        ours = {
            "detail": self.recipe.detail_weight * losses.adversarial(fake_logits)
            + losses.out_of_range(third.image),
            "texture": self.recipe.texture_weight * (batch.match * texture).mean(),
            "drift": 10 * drift,
        }
        return ours, {"d_detail": losses.hinge(real_logits, fake_logits)}

    def _overall(self, code: Tensor) -> Tensor:
        """Without image codes there is only noise here, which would give generated images away."""
        return split_code(code, self.recipe.sizes)[1] * self.recipe.sizes.has_prior
