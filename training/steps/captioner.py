"""Xie and Bao 3.2.2: learn to write a photo's best pseudo caption from its image code alone."""

import numpy as np
import torch

from t2i import storage
from t2i.networks.seq2seq import Captioner
from t2i.text import tokenize
from training.loop import Losses, fit
from training.run_folder import Run
from training.steps.seq2seq import BATCH, word_loss
from training.views import VIEWS

CODE_NOISE = 0.3


def best_captions(run: Run) -> tuple[list[int], list[list[str]]]:
    """Return the photos that have a best caption, and its words."""
    index = {name: i for i, name in enumerate(run.photo_names)}
    pairs = [pair for pair in run.read_pairs("pairs.jsonl") if pair.source in ("beam", "human")]
    pairs = list({pair.image: pair for pair in reversed(pairs)}.values())[::-1]  # the first of each photo
    return [index[str(p.image)] for p in pairs], [run.vocabulary.known(tokenize(p.text)) for p in pairs]


def main(run: Run) -> None:
    sizes = run.recipe.sizes
    if not sizes.feature:
        return
    network = Captioner(len(run.vocabulary.words), sizes).to(run.device)
    run.inherit("captioner", network)
    if run.has_new_concepts or sizes.published:  # the φ of GAN-CLS changes with its discriminator
        network.train()
        photos, captions = best_captions(run)
        codes = torch.from_numpy(np.array(run.array("codes")[photos])).to(run.device)

        def losses() -> Losses:
            rows = torch.randint(len(photos), (BATCH,))
            code = codes[rows, torch.randint(VIEWS, (BATCH,))].float()
            summary = network.summarise(code + CODE_NOISE * torch.randn_like(code))
            return word_loss(network, summary, [captions[i] for i in rows], run.vocabulary)

        fit(run, "captioner", network, losses, run.recipe.captioner_steps, share=0.03, rate=4e-3)
    storage.write_weights(run.networks, "captioner", network)
