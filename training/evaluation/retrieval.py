"""R-precision, by a judge that shares nothing with the DAMSM that the generator learnt to please."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor
from torch.nn import functional as F

from training.evaluation.colour_judge import colour_shares

RIVALS = 99
WIDTH = 64


class RetrievalJudge:
    """Linear encoders of TF-IDF words and of Inception features with colours, trained contrastively."""

    def __init__(self, features: Tensor, thumbnails: Tensor, captions: Sequence[str], owners: Tensor) -> None:
        """Caption i describes picture `owners[i]`."""
        self.words = TfidfVectorizer(sublinear_tf=True).fit(captions)
        self.components = PCA(min(32, len(features) - 1), whiten=True, random_state=0).fit(features.numpy())
        texts, pictures = self._text_inputs(captions), self._picture_inputs(features, thumbnails)
        random = torch.Generator().manual_seed(0)
        self.maps = [
            (0.01 * torch.randn(x.shape[1], WIDTH, generator=random)).requires_grad_()
            for x in (texts, pictures)
        ]
        optimiser = torch.optim.AdamW(self.maps, 0.01, weight_decay=1.0)
        for _ in range(100):
            noisy = pictures + 0.3 * torch.randn(pictures.shape, generator=random)
            optimiser.zero_grad()
            F.cross_entropy(10 * self._scores(texts, noisy), owners).backward()
            optimiser.step()

    def _text_inputs(self, captions: Sequence[str]) -> Tensor:
        return torch.from_numpy(self.words.transform(captions).toarray()).float()

    def _picture_inputs(self, features: Tensor, thumbnails: Tensor) -> Tensor:
        shape = torch.from_numpy(self.components.transform(features.numpy())).float()
        return torch.cat([0.3 * shape, 5 * colour_shares(thumbnails).sqrt()], 1)

    def _scores(self, texts: Tensor, pictures: Tensor) -> Tensor:
        return F.normalize(texts @ self.maps[0]) @ F.normalize(pictures @ self.maps[1]).T

    @torch.no_grad()
    def r_precision(
        self, features: Tensor, thumbnails: Tensor, captions: Sequence[str], owners: Tensor
    ) -> float:
        """The share of pictures i whose caption i beats 99 captions of other photos."""
        scores = self._scores(self._text_inputs(captions), self._picture_inputs(features, thumbnails))
        random, wins = np.random.default_rng(0), 0
        for i, column in enumerate(scores.T):
            others = (owners != owners[i]).nonzero()[:, 0].numpy()
            wins += bool(
                column[i] > column[random.choice(others, RIVALS, replace=len(others) < RIVALS)].max()
            )
        return wins / len(captions)
