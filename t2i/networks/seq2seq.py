"""The concept-to-sentence model (Dong et al. figure 2)."""

import torch
from torch import Tensor, nn

from t2i.text import END, PAD, START

MAX_LENGTH = 20
State = tuple[Tensor, Tensor]


class Seq2Seq(nn.Module):
    """One LSTM reads concepts and another writes words, seeing the first one's summary throughout."""

    def __init__(self, concepts: int, vocabulary: int, width: int) -> None:
        super().__init__()
        half = width // 2
        self.concept_embedding = nn.Embedding(concepts + 1, half)  # 0 starts each list, and pads
        self.encoder = nn.LSTM(half, half, batch_first=True)
        self.word_embedding = nn.Embedding(vocabulary, half)
        self.decoder = nn.LSTM(2 * half, width, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Sequential(nn.Linear(width, half), nn.Linear(half, vocabulary))

    def summarise(self, concepts: list[list[int]]) -> Tensor:
        length = max(map(len, concepts))
        rows = [[0] + [i + 1 for i in row] + [0] * (length - len(row)) for row in concepts]
        ids = torch.tensor(rows, device=self.word_embedding.weight.device)
        outputs, _ = self.encoder(self.concept_embedding(ids))
        return outputs[torch.arange(len(ids)), (ids > 0).sum(1)]  # batch, feature

    def forward(self, summary: Tensor, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """Return the logits of the word after each of `words`."""
        context = summary[:, None].expand(len(words), words.shape[1], -1)
        inputs = torch.cat([self.dropout(self.word_embedding(words)), context], 2)
        outputs, after = self.decoder(inputs, state)
        return self.output(self.dropout(outputs)), after

    def beam_search(self, concepts: list[int], beam: int) -> list[list[int]]:
        return self._decode(concepts, beam, None)

    def sample(self, concepts: list[int], count: int, random: torch.Generator) -> list[list[int]]:
        return self._decode(concepts, count, random)

    @torch.no_grad()
    def _decode(self, concepts: list[int], count: int, random: torch.Generator | None) -> list[list[int]]:
        """Return the sentences that end within MAX_LENGTH words, likeliest (per word) first."""
        summary = self.summarise([concepts])
        words = torch.full((count if random else 1, 1), START)
        totals, state = torch.zeros(len(words)), None
        finished: list[tuple[float, list[int]]] = []
        for length in range(1, MAX_LENGTH + 2):
            logits, state = self(summary, words[:, -1:].to(summary.device), state)
            logits[:, 0, [PAD, START]] = -torch.inf
            scores = logits[:, 0].float().log_softmax(1).cpu()
            if random:
                rows = torch.arange(len(words))
                chosen = torch.multinomial((scores / 0.8).softmax(1), 1, generator=random)[:, 0]
            else:
                best = (totals[:, None] + scores).flatten().topk(min(count, scores.numel())).indices
                rows, chosen = best // scores.shape[1], best % scores.shape[1]
            totals = totals[rows] + scores[rows, chosen]
            ended = chosen == END
            sentences = words[rows[ended], 1:].tolist()
            finished += zip((totals[ended] / length).tolist(), sentences, strict=True)
            if ended.all():
                break
            rows, totals = rows[~ended], totals[~ended]
            words = torch.cat([words[rows], chosen[~ended, None]], 1)
            state = (state[0][:, rows], state[1][:, rows])
        return [sentence for _, sentence in sorted(finished, reverse=True)]
