"""Learn p(image code | sentence), which stands in for conditioning augmentation."""

import numpy as np
import torch
from torch.nn import functional as F

from t2i import storage
from t2i.devices import autocast
from training.captions import Pairs, Sentences, drawer, sentence_vectors
from training.collages import collages
from training.loop import Losses, fit
from training.run_folder import Run
from training.typicality import photo_weights
from training.views import VIEWS

UNCONDITIONAL_SHARE = 0.1
SENTENCE_NOISE = 0.5  # keeps a caption's wording from identifying its photo


def main(run: Run) -> None:
    if not run.recipe.sizes.has_prior:
        return
    pairs, device, batch = Pairs(run), run.device, run.recipe.prior_batch
    sentences, weights = sentence_vectors(run, pairs.ids), photo_weights(run)
    concepts, photos = pairs.concepts, pairs.photos
    codes = torch.from_numpy(np.array(run.array("codes"))).to(device)
    odds, share = weights[photos], run.recipe.collage_share
    if share and not run.plan.paired and (made := collages(run, weights)):
        lines = Sentences(run, made[0])
        sentences = torch.cat([sentences, sentence_vectors(run, lines.ids)])
        concepts = torch.cat([concepts, lines.concepts])
        photos = torch.cat([photos, len(codes) + torch.arange(len(lines))])
        codes = torch.cat([codes, made[1].half()[:, None].expand(-1, VIEWS, -1)])
        odds = torch.cat([(1 - share) * odds / odds.sum(), torch.full((len(lines),), share / len(lines))])
    prior, draw = run.new_prior(), drawer(odds)
    prior.concepts.weight.data[:, ~pairs.concepts.any(0)] = 0  # what is never taught must not steer
    inherited = run.inherit("prior", prior)

    def losses() -> Losses:
        rows = draw(batch)
        code = codes[photos[rows], torch.randint(VIEWS, (batch,))].float()
        kept = torch.rand(batch, 1, device=device) > UNCONDITIONAL_SHARE
        sentence = sentences[rows] + SENTENCE_NOISE * torch.randn(batch, sentences.shape[1], device=device)
        noise, time = torch.randn_like(code), torch.sigmoid(torch.randn(batch, device=device) - 0.3)
        with autocast(device):
            condition = prior.condition(sentence * kept, concepts[rows].to(device) & kept, time)
            velocity = prior(torch.lerp(noise, code, time[:, None]), time, condition)
        return {"flow": F.mse_loss(velocity, code - noise)}

    steps, rate = run.recipe.prior_steps, 1.5e-3
    if inherited and not run.has_new_concepts:
        steps, rate = steps // 4, rate / 4
    fit(run, "prior", prior, losses, steps, share=0.08, rate=rate)
    storage.write_weights(run.networks, "prior", prior)
