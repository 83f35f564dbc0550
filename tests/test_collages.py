import random

import pytest
import torch
from torch.nn import functional as F

from training import collages
from training.evaluation.class_judge import ClassJudge


def test_the_outline_is_the_subject_and_not_its_box():
    subject = torch.zeros(14, 14, dtype=torch.bool)
    subject[4:10, 4:6] = subject[8:10, 4:10] = True
    patches = F.one_hot(subject.long()).permute(2, 0, 1).float()
    assert torch.equal(collages.outline(patches, torch.tensor([4, 4, 10, 10]) / 14) > 0.9, subject)


@pytest.mark.parametrize("shape", [(20, 100), (100, 20), (64, 64)])
def test_a_pasted_subject_is_whole_and_the_rest_is_background(shape):
    for seed in range(20):
        collage = collages.paste(torch.ones(4, *shape), -torch.ones(3, 128, 128), random.Random(seed))
        ys, xs = (collage[0] > 0).nonzero().T
        sides = len(ys.unique()), len(xs.unique())
        assert sides[0] / sides[1] == pytest.approx(shape[0] / shape[1], rel=0.1)
        assert 0.55 * 128 < max(sides) < 0.81 * 128
        assert (collage == -1).sum() == 3 * (128**2 - len(ys))


def test_places_are_told_apart_although_a_shared_subject_misleads_the_judge():
    axes = torch.eye(3)
    judge = ClassJudge(axes.repeat(10, 1), ["beach", "field", "street"] * 10)
    pictures = axes[[0, 2]] + 3 * axes[1]  # a horse suggests a field
    assert judge.named("", pictures, ["beach", "street"]).value == 0
    assert judge.told_apart("", pictures, ["beach", "street"]).value == 1
    assert judge.told_apart("", pictures, ["street", "beach"]).value == 0
