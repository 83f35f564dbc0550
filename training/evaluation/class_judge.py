"""A probe on Inception features as the judge of a species or a place."""

from itertools import combinations
from statistics import mean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional as F

from training.evaluation.figure import Figure


class ClassJudge:
    """It learns from nine tenths of the photos, and the other tenth gives the score of real ones."""

    def __init__(self, features: Tensor, labels: list[str]) -> None:
        unit, names, held = F.normalize(features).numpy(), np.array(labels), np.arange(len(labels)) % 10 == 0
        self.probe = LogisticRegression(alpha=0.01, max_iter=300, class_weight="balanced")
        self.probe.fit(unit[~held], names[~held])
        self.held_out = unit[held], names[held]

    def named(self, measure: str, features: Tensor, asked: list[str]) -> Figure:
        """How often the class asked for is the first choice."""
        score = self.probe.score(F.normalize(features).numpy(), asked)
        against = f"{len(self.probe.classes_)} classes; a probe on Inception features"
        return Figure(
            measure, score, len(asked), self.probe.score(*self.held_out), len(self.held_out[1]), against
        )

    def told_apart(self, measure: str, features: Tensor, asked: list[str]) -> Figure:
        """How often two pictures of different classes are told which is which. What both show cancels."""
        logs = dict(
            zip(
                self.probe.classes_,
                self.probe.predict_log_proba(F.normalize(features).numpy()).T,
                strict=True,
            )
        )
        names, scores = np.array(asked), []
        for one, other in combinations(sorted(set(asked)), 2):
            rows = np.isin(names, (one, other))
            scores.append(roc_auc_score(names[rows] == one, (logs[one] - logs[other])[rows]))
        return Figure(measure, mean(scores), len(asked), None, None, "the same probe; chance is a half")
