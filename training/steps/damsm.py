"""Algorithm 1, line 6: the text and image encoders, from pseudo pairs."""

import torch
from torch import nn

from t2i import storage
from training import losses
from training.captions import Pairs, disagree, trimmed
from training.loop import Losses, fit
from training.networks.image_encoder import ImageEncoder
from training.run_folder import Run

BATCH = 32


def new_image_encoder(run: Run) -> ImageEncoder:
    inputs = run.array("region_features").shape[2], run.array("whole_features").shape[1]
    return ImageEncoder(*inputs, run.recipe.sizes.text).to(run.device)


def main(run: Run) -> None:
    pairs = Pairs(run)
    features = run.array("region_features"), run.array("whole_features")
    text_encoder, image_encoder = run.new_text_encoder(), new_image_encoder(run)
    if run.inherit("text_encoder", text_encoder):
        text_encoder.requires_grad_(False)  # the generator depends on it

    def step_losses() -> Losses:
        rows = pairs.draw(BATCH)
        photos = pairs.photos[rows]
        inputs = (torch.from_numpy(array[photos.numpy()]).to(run.device).float() for array in features)
        regions, images = image_encoder(*inputs)
        text = text_encoder(trimmed(pairs.ids[rows]).to(run.device))
        negatives = disagree(pairs.photo_concepts[photos], pairs.concepts[rows]).to(run.device)
        word, sentence = losses.damsm(regions, images, text, negatives)
        return {"word": word, "sentence": sentence}

    both = nn.ModuleList([text_encoder, image_encoder])
    fit(run, "damsm", both, step_losses, run.recipe.damsm_steps, share=0.05, rate=3e-3)
    storage.write_weights(run.networks, "text_encoder", text_encoder)
    storage.write_weights(run.networks, "image_encoder", image_encoder)
