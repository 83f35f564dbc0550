"""Xie and Bao 3.1: a bank of prototypes, and mixtures over text and image embeddings."""

import warnings

import numpy as np
import torch
from torch import Tensor
lazy from sklearn.decomposition import PCA
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture

from t2i import storage
from t2i.networks.sources import Mixture, Sources
from t2i.text import MAX_WORDS
from training.captions import Pairs, trimmed
from training.run_folder import Run
from training.steps.captioner import best_captions

FITTED = 8000  # embeddings for each mixture


@torch.no_grad()
def main(run: Run) -> None:
    sizes = run.recipe.sizes
    if not sizes.feature:
        return
    sources = Sources(sizes, len(run.dictionary.concepts))
    photos, captions = best_captions(run)
    codes = torch.from_numpy(np.array(run.array("codes")[photos]))  # photo, view, feature
    # Photos are sorted by sub-folder, so even steps reach every one.
    chosen = torch.linspace(0, len(photos) - 1, sizes.prototypes).round().long()
    ids = torch.tensor(run.vocabulary.encode([captions[i][:MAX_WORDS] for i in chosen]))
    sources.codes.copy_(codes[chosen, 0])
    sources.captions[:, : ids.shape[1]] = ids

    pairs, text_encoder = Pairs(run), run.frozen("text_encoder", run.new_text_encoder())
    rows = pairs.draw(FITTED)
    sentences = text_encoder(trimmed(pairs.ids[rows]).to(run.device)).sentence.cpu()
    fit_mixture(sources.text, torch.cat([sentences, pairs.concepts[rows]], 1))
    every = codes.flatten(0, 1)
    fit_mixture(sources.image, every[torch.randint(len(every), (FITTED,))])
    storage.write_weights(run.networks, "sources", sources)


def fit_mixture(mixture: Mixture, samples: Tensor) -> None:
    components = PCA(len(mixture.axes), random_state=0)
    gaussians = GaussianMixture(len(mixture.weights), reg_covar=1e-3, max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        gaussians.fit(components.fit_transform(samples.float().numpy()).astype(float))
    order = np.linalg.slogdet(gaussians.covariances_).logabsdet.argsort()  # the tightest cluster comes first
    fitted = {
        "centre": components.mean_,
        "axes": components.components_,
        "weights": gaussians.weights_[order],
        "means": gaussians.means_[order],
        "factors": np.linalg.cholesky(gaussians.covariances_[order]),
    }
    mixture.load_state_dict({name: torch.from_numpy(array.copy()) for name, array in fitted.items()})
