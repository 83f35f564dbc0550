"""`python -m benchmarks.usefulness MODEL PHOTOS HELD_OUT`: do novel pairs help a classifier with few labels?

The classifier is a logistic regression on ResNet-18, which the model never used. A pair's label is the
sub-folder that its caption names. Both folders are sorted into sub-folders, and the classifier is tested on
the second, which the model must not have learnt from.
"""

import itertools
import random
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

import t2i
from t2i.devices import best_device
from t2i.networks.backbone import Backbone
from t2i.pairs import METHODS, SOURCES
from training.evaluation.features import extract, of_photos
from training.photo_files import find_photos, folder_class

SHOTS, SEEDS, PAIRS, PHOTOS = (1, 5), 3, 1000, 20  # the last, of each class in each folder


def main(name: str, folder: Path, held_out: Path) -> None:
    model, backbone = t2i.load(name), Backbone("timm/resnet18.a1_in1k").to(best_device())

    def resnet(pictures: Tensor) -> Tensor:
        return F.normalize(backbone(F.adaptive_avg_pool2d(pictures, 128) * 2 - 1)[-1].mean((2, 3)))

    def labelled(root: Path) -> tuple[Tensor, list[str]]:
        found = defaultdict(list)
        for path in find_photos(root):
            sub_folder = folder_class(path.relative_to(root).as_posix()) or ""
            if label := model.config.dictionary.concept_of(sub_folder):
                found[label].append(path)
        paths = [path for own in found.values() for path in own[:PHOTOS]]
        return of_photos(paths, resnet), [label for label, own in found.items() for _ in own[:PHOTOS]]

    (real, labels), (unseen, truth) = labelled(folder), labelled(held_out)
    members = dict.fromkeys(labels)

    scores = defaultdict(list)
    for seed in range(SEEDS):
        kinds = list(itertools.product(METHODS, SOURCES))
        pairs = [pair for kind in kinds for pair in model.pairs(*kind, PAIRS // len(kinds), seed * PAIRS)]
        named = [(pair, c) for pair in pairs for c in model.read(pair.text).concepts if c in members]
        (made,) = extract((pair.image for pair, _ in named), [resnet])
        rows = random.Random(seed).sample(range(len(labels)), len(labels))
        for shots in SHOTS:
            few = [i for label in members for i in [i for i in rows if labels[i] == label][:shots]]
            for use in (0, len(named)):
                inputs, answers = (
                    torch.cat([real[few], made[:use]]),
                    [labels[i] for i in few] + [c for _, c in named[:use]],
                )
                weights = [1.0] * len(few) + [
                    len(few) / len(named)
                ] * use  # the pairs weigh as much as the photos
                fitted = LogisticRegression(alpha=0.01, max_iter=300).fit(inputs.numpy(), answers, weights)
                scores[shots, bool(use)].append(fitted.score(unseen.numpy(), truth))
    print("| Photos of each class | With pairs | Accuracy | Range |\n| --- | --- | --- | --- |")
    for (shots, used), own in scores.items():
        spread = f"{min(own):.1%} to {max(own):.1%}"
        print(f"| {shots} | {'yes' if used else 'no'} | {statistics.mean(own):.1%} | {spread} |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
