"""Each loss, once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from t2i.networks.text_encoder import Text

GAMMA_1, GAMMA_2, GAMMA_3 = 4.0, 5.0, 10.0
MATCHING_GRIDS = (8, 8, 4, 2)


def word_scores(regions: Tensor, text: Text) -> Tensor:
    """Return R(image, sentence) for every image and sentence (Xu et al. eq. 7 to 10)."""
    regions, words = F.normalize(regions.float(), dim=2), F.normalize(text.words.float(), dim=2)
    cosines = torch.einsum("ird,swd->iswr", regions, words)
    over_words = (GAMMA_3 * cosines).masked_fill(~text.mask[None, :, :, None], -1e4).softmax(2)
    attention = (GAMMA_1 * over_words).softmax(3)
    contexts = torch.einsum("iswr,ird->iswd", attention, regions)
    relevance = (attention * cosines).sum(3) / contexts.norm(dim=3).clamp_min(1e-6)
    return (GAMMA_2 * relevance).masked_fill(~text.mask, -1e4).logsumexp(2) / GAMMA_2


def contrastive(scores: Tensor, negatives: Tensor | None) -> Tensor:
    """Cross-entropy both ways (Xu et al. eq. 11 to 13). Image i belongs to sentence i.

    Only `negatives` count against it, or else all the others.
    """
    own = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    logits = GAMMA_3 * (scores if negatives is None else scores.masked_fill(~(negatives | own), -1e3))
    targets = torch.arange(len(scores), device=scores.device)
    return F.cross_entropy(logits, targets) + F.cross_entropy(logits.T, targets)


def damsm(
    regions: Tensor, images: Tensor, text: Text, negatives: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the word loss and the sentence loss (Xu et al. eq. 14)."""
    sentence_scores = F.normalize(images.float()) @ F.normalize(text.sentence.float()).T
    return contrastive(word_scores(regions, text), negatives), contrastive(sentence_scores, negatives)


def logistic(logits: Tensor, target: int, weights: Tensor | float = 1) -> Tensor:
    """The published GANs' loss for calling these real (1) or fake (0)."""
    return (F.softplus(logits.float() * (1 - 2 * target)) * weights).mean()


def least_squares(logits: Tensor, target: int, weights: Tensor | float = 1) -> Tensor:
    """HDGAN's."""
    return ((logits.float() - target).square() * weights).mean()


def hinge(real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
    """The discriminator's loss, summed over its heads."""
    terms = [F.relu(1 - logits).mean() for logits in real] + [F.relu(1 + logits).mean() for logits in fake]
    return torch.stack(terms).sum()


def adversarial(fake: Sequence[Tensor]) -> Tensor:
    """The generator's side of `hinge`."""
    return -torch.stack([logits.mean() for logits in fake]).sum()


def pair(real: Tensor, fake: Tensor, mismatched: Tensor, usable: Tensor) -> Tensor:
    """The discriminator's three terms of global semantic consistency (Dong et al. eq. 5), as hinges."""
    wrong = (F.relu(1 + mismatched) * usable).mean()
    return F.relu(1 - real).mean() + (F.relu(1 + fake).mean() + wrong) / 2


def concept_discrimination(logits: Tensor, concepts: Tensor) -> Tensor:
    """One term of visual concept discrimination (Dong et al. eq. 4), summed over the concepts."""
    return F.binary_cross_entropy_with_logits(logits, concepts.float(), reduction="none").sum(1).mean()


def matching(fake: Sequence[Tensor], real: Sequence[Tensor], grids: Sequence[int] = MATCHING_GRIDS) -> Tensor:
    """Return each sample's cosine distance from its photo in pooled features, summed over levels."""
    distances = []
    for ours, theirs, grid in zip(fake, real, grids, strict=True):
        a, b = (F.avg_pool2d(x.float(), x.shape[2] // grid) for x in (ours, theirs))
        distances.append(1 - F.cosine_similarity(a, b).mean((1, 2)))
    return torch.stack(distances).sum(0)


def teaching(seen: tuple[Tensor, Tensor], targets: tuple[Tensor, Tensor]) -> Tensor:
    """Return each sample's cosine distance from its photo in the teacher's features, whole and on a grid."""
    patches = F.adaptive_avg_pool2d(seen[1], targets[1].shape[2])
    whole = F.cosine_similarity(seen[0], targets[0])
    return 2 - whole - F.cosine_similarity(patches, targets[1]).mean((1, 2))


def thumbnail(images: Tensor, photos: Tensor) -> Tensor:
    """Return each sample's distance from its photo at 8×8 pixels."""
    return F.adaptive_avg_pool2d(images - photos, 8).abs().mean((1, 2, 3))


def chroma(images: Tensor, photos: Tensor) -> Tensor:
    """Return each sample's distance from its photo at 64 px, whatever their brightness."""
    difference = F.adaptive_avg_pool2d(images - photos, 64)
    return (difference - difference.mean(1, keepdim=True)).abs().mean((1, 2, 3))


def attention_guidance(attention: Tensor, regions: Tensor) -> Tensor:
    """Return each sample's cross-entropy between its attention and its words' regions.

    `regions` (batch, y, x, word) is 1 where a word's concept lies. Elsewhere the blank is right.
    """
    target = torch.cat([1 - regions.amax(3, keepdim=True), regions], 3)
    target = target / target.sum(3, keepdim=True)
    return -(target * (attention.float() + 1e-6).log()).sum(3).mean((1, 2))


def out_of_range(images: Tensor) -> Tensor:
    return 20 * F.relu(images.abs() - 1).square().mean()
