"""Teach a linear probe the names of the image folder's sub-folders."""

import random
from collections import defaultdict

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
lazy from sklearn.linear_model import LogisticRegression

from t2i import storage
from t2i.concepts.probe import FolderProbe, embed
from t2i.config import ProbeConfig
from training.console import batches, say
from training.lexicon import SCENES
from training.photo_files import folder_class
from training.run_folder import Run

# Photos of the training set's kind lie near the mean of a class. One that is less than this
# fraction as near as the median photo is foreign.
FOREIGN_FRACTION = 0.4
PLACE_FRACTION = 0.62  # the same for a background and its place


def main(run: Run) -> None:
    if "folders" not in run.plan.detectors:
        return
    probe = None
    if run.origin_config and (config := run.origin_config.probe):
        probe = FolderProbe(config.backbone, config.classes, config.width)
        run.inherit("probe", probe)
    if (not probe or run.has_new_concepts) and (members := folder_members(run)):
        probe = train(run, members, probe)
    if not probe:
        return
    config = ProbeConfig(probe.backbone, probe.classes, probe.linear.in_features)
    storage.write_weights(run.networks, "probe", probe)
    storage.write_json(run.folder / "probe.json", config)


def folder_members(run: Run) -> dict[str, list[int]]:
    """Return the photos of each sub-folder, but for those whose subject the object detector knows."""
    members, dictionary = defaultdict(list), run.dictionary
    detected = {*dictionary.colours_of, *SCENES["colourless"]} if dictionary.for_scenes else set()
    for index, name in enumerate(run.photo_names):
        if (label := folder_class(name)) and dictionary.concept_of(label) not in detected:
            members[label].append(index)
    return members


def train(run: Run, members: dict[str, list[int]], old: FolderProbe | None) -> FolderProbe:
    """An `old` probe's classes are kept: where they have no photos here, their means stand in."""
    dictionary = run.dictionary
    classes, draw = sorted(members), random.Random(run.recipe.seed)
    chosen = [
        (photo, label)
        for label, name in enumerate(classes)
        for photo in draw.sample(members[name], min(run.recipe.probe_photos, len(members[name])))
    ]

    def look(photos: list[tuple[int, int]]) -> Tensor:
        whole = np.ones((len(photos), 1, 1), bool) if dictionary.for_scenes else None
        return embed(run.recipe.probe_backbone, [Image.fromarray(run.photos[i]) for i, _ in photos], whole)

    features = torch.cat([look(chosen[rows]) for rows in batches(len(chosen), 16, "probe")])
    labels = torch.tensor([label for _, label in chosen])
    if old:
        absent = [i for i, name in enumerate(old.classes) if name not in classes]
        features = torch.cat([features, old.means[absent]])
        labels = torch.cat([labels, len(classes) + torch.arange(len(absent))])
        classes += [old.classes[i] for i in absent]
    probe = FolderProbe(run.recipe.probe_backbone, classes, features.shape[1])
    fit_probe(probe, features, labels, PLACE_FRACTION if dictionary.for_scenes else FOREIGN_FRACTION)
    if old:
        probe.least_similarity.copy_(old.least_similarity)
    say(f"The probe learnt {len(classes)} sub-folder names from {len(chosen)} photos.")
    return probe


@torch.no_grad()
def fit_probe(probe: FolderProbe, features: Tensor, labels: Tensor, fraction: float) -> None:
    probe.linear.weight.zero_()
    probe.linear.bias.zero_()
    if len(probe.classes) > 1:
        fitted = LogisticRegression(alpha=0.01, max_iter=500, class_weight="balanced")
        fitted.fit(features.numpy(), labels.numpy())
        rows = len(fitted.coef_)  # with two classes, scikit-learn gives only the second one's row
        probe.linear.weight[-rows:] = torch.from_numpy(fitted.coef_)
        probe.linear.bias[-rows:] = torch.from_numpy(fitted.intercept_)
    probe.means.copy_(F.normalize(torch.zeros_like(probe.means).index_add(0, labels, features)))
    probe.least_similarity.copy_(fraction * (features @ probe.means.T).amax(1).median())
