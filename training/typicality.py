"""Instance selection (DeVries et al. 2020): a small generator learns most from typical photos."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from training.run_folder import Run

NEIGHBOURS = 8
MOST_COMPARED = 4096


def oddness(features: Tensor) -> Tensor:
    """Rank the rows from 0, for the one nearest to its neighbours, towards 1."""
    unit = F.normalize(features)
    others = unit[:: 1 + len(unit) // MOST_COMPARED]
    count = min(1 + NEIGHBOURS, len(others))
    nearness = torch.cat([(part @ others.T).topk(count).values[:, -1] for part in unit.split(1024)])
    return nearness.argsort(descending=True).argsort() / len(unit)


def photo_weights(run: Run) -> Tensor:
    """Return how often to draw each photo. Each subject keeps its share of the draws."""
    weights = torch.ones(len(run.photo_names))
    if run.recipe.selection == 1 or not run.recipe.sizes.has_prior:
        return weights
    overall = torch.from_numpy(np.array(run.array("codes")[:, 0, -run.recipe.sizes.global_code :])).float()
    members = defaultdict(list)
    for photo, concepts in enumerate(run.photo_concepts):
        members[tuple(concepts[:1])].append(photo)
    for photos in members.values():
        own = run.recipe.selection ** -oddness(overall[photos])
        weights[photos] = own / own.mean()
    return weights
