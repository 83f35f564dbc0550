"""Algorithm 1, line 6: the text and image encoders, from pseudo pairs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from t2i import storage
from t2i.devices import autocast
from training import losses
from training.captions import Pairs, disagree, trimmed
from training.loop import Losses, fit
from training.networks.image_encoder import ImageEncoder, LinearImageEncoder
from training.networks.perceivers import new_perceiver
from training.run_folder import Run
from training.views import VIEWS, load_views

BATCH = 32
KEPT = ("region_features", "whole_features")
Look = Callable[[Tensor], Sequence[Tensor]]  # from photos' numbers to their frozen features


def new_image_encoder(run: Run, widths: Sequence[int] | None = None) -> nn.Module:
    """`widths` are those of the frozen features; by default, of the ones that `codes` kept."""
    regions, whole = widths or [run.array(name).shape[-1] for name in KEPT]
    kind = LinearImageEncoder if run.recipe.sizes.published else ImageEncoder
    return kind(regions, whole, run.recipe.sizes.text).to(run.device)


def frozen_features(run: Run) -> tuple[Look, Sequence[int] | None]:
    """Inception's features would take half a megabyte a photo, so the published recipes keep none."""
    if not run.recipe.sizes.published:
        arrays = [run.array(name) for name in KEPT]
        return lambda photos: [
            torch.from_numpy(a[photos.numpy()]).to(run.device).float() for a in arrays
        ], None
    perceiver = new_perceiver(run.recipe.backbone).to(run.device)

    def look(photos: Tensor) -> Sequence[Tensor]:
        with autocast(run.device):
            return perceiver(load_views(run.photos, photos, torch.randint(VIEWS, photos.shape), run.device))

    return look, perceiver.widths


def main(run: Run) -> None:
    pairs, recipe, (look, widths) = Pairs(run), run.recipe, frozen_features(run)
    text_encoder, image_encoder = run.new_text_encoder(), new_image_encoder(run, widths)
    old = torch.empty(0, recipe.sizes.embedding)
    if run.origin_config:  # the generator depends on the text encoder, so only new words learn
        run.inherit("text_encoder", text_encoder)
        embedding = text_encoder.train().requires_grad_(False).embedding.weight.requires_grad_()
        old = embedding.detach()[: len(run.origin_config.vocabulary.words)].clone()

    # Scenes differ in more than their concepts: "a man skiing" is no caption for a man at a table.
    all_count = recipe.sizes.published or run.dictionary.for_scenes

    def keep_old_words() -> None:
        text_encoder.embedding.weight.data[: len(old)] = old

    def step_losses() -> Losses:
        keep_old_words()
        rows = pairs.draw(BATCH)
        photos = pairs.photos[rows]
        text = text_encoder(trimmed(pairs.ids[rows]).to(run.device))
        negatives = None
        if not all_count:
            negatives = disagree(pairs.photo_concepts[photos], pairs.concepts[rows]).to(run.device)
        regions, images = image_encoder(*look(photos))
        word, sentence = losses.damsm(regions, images, text, negatives)
        return {"word": word, "sentence": sentence}

    both = nn.ModuleList([text_encoder, image_encoder])
    fit(run, "damsm", both, step_losses, recipe.damsm_steps, 0.05, recipe.damsm_rate, recipe.damsm_clip)
    keep_old_words()
    storage.write_weights(run.networks, "text_encoder", text_encoder)
    storage.write_weights(run.networks, "image_encoder", image_encoder)
