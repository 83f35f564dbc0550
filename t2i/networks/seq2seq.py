"""The networks that write sentences: from concepts, and from an image code."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from t2i.chance import draw_from
from t2i.config import Sizes
from t2i.text import END, PAD, START

MAX_LENGTH = 20
State = tuple[Tensor, Tensor]


class Decoder(nn.Module):
    """An LSTM that writes words, seeing a summary throughout."""

    def __init__(self, vocabulary: int, sizes: Sizes) -> None:
        super().__init__()
        width, narrow = sizes.seq2seq, sizes.summary
        self.word_embedding = nn.Embedding(vocabulary, narrow)
        self.decoder = nn.LSTM(2 * narrow, width, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Sequential(nn.Linear(width, narrow), nn.Linear(narrow, vocabulary))

    def forward(self, summary: Tensor, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """Return the logits of the word after each of `words`."""
        context = summary[:, None].expand(len(words), words.shape[1], -1)
        inputs = torch.cat([self.dropout(self.word_embedding(words)), context], 2)
        outputs, after = self.decoder(inputs, state)
        return self.output(self.dropout(outputs)), after

    @torch.no_grad()
    def decode(
        self, summary: Tensor, count: int, random: torch.Generator | None = None, banned: Sequence[int] = ()
    ) -> list[list[int]]:
        """Search with a beam of `count`, or with `random` draw `count` sentences, for one summary.

        Return those that end within MAX_LENGTH words, likeliest (per word) first.
        """
        words = torch.full((count if random else 1, 1), START)
        totals, state = torch.zeros(len(words)), None
        never = torch.tensor([END, PAD, START, *banned])
        finished: list[tuple[float, list[int]]] = []
        for length in range(1, MAX_LENGTH + 2):
            logits, state = self(summary, words[:, -1:].to(summary.device), state)
            logits[:, 0, never if length == 1 else never[1:]] = -torch.inf
            scores = logits[:, 0].float().log_softmax(1).cpu()
            if random:
                rows = torch.arange(len(words))
                chosen = draw_from((scores / 0.8).softmax(1).cumsum(1), 1, random)[:, 0]
            else:
                best = (totals[:, None] + scores).flatten().topk(min(count, scores.numel())).indices
                rows, chosen = best // scores.shape[1], best % scores.shape[1]
            if length > MAX_LENGTH and not finished:
                chosen[0] = END  # never come back empty-handed
            totals = totals[rows] + scores[rows, chosen]
            ended = chosen == END
            sentences = words[rows[ended], 1:].tolist()
            finished += zip((totals[ended] / length).tolist(), sentences, strict=True)
            if ended.all() or len(finished) >= count:
                break
            rows, totals = rows[~ended], totals[~ended]
            words = torch.cat([words[rows], chosen[~ended, None]], 1)
            state = (state[0][:, rows], state[1][:, rows])
        return [sentence for _, sentence in sorted(finished, reverse=True)]


class Seq2Seq(Decoder):
    """Summarises a list of concepts with a second LSTM (Dong et al. figure 2)."""

    def __init__(self, concepts: int, vocabulary: int, sizes: Sizes) -> None:
        super().__init__(vocabulary, sizes)
        narrow = sizes.summary
        self.concept_embedding = nn.Embedding(concepts + 1, narrow)  # 0 starts each list, and pads
        self.encoder = nn.LSTM(narrow, narrow, batch_first=True)

    def summarise(self, concepts: list[list[int]]) -> Tensor:
        length = max(map(len, concepts))
        rows = [[0] + [i + 1 for i in row] + [0] * (length - len(row)) for row in concepts]
        ids = torch.tensor(rows, device=self.word_embedding.weight.device)
        outputs, _ = self.encoder(self.concept_embedding(ids))
        return outputs[torch.arange(len(ids)), (ids > 0).sum(1)]  # batch, feature


class Captioner(Decoder):
    """Summarises the φ(v) of Xie and Bao 3.2.2: an image code, or GAN-CLS's features."""

    def __init__(self, vocabulary: int, sizes: Sizes) -> None:
        super().__init__(vocabulary, sizes)
        width = sizes.seq2seq
        self.summarise = nn.Sequential(
            nn.Linear(sizes.feature, width), nn.SiLU(), nn.Dropout(0.2), nn.Linear(width, sizes.summary)
        )
