"""AttnGAN's text encoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from t2i.config import Sizes
from t2i.text import PAD


class Text(NamedTuple):
    """Encoded sentences. In the slim architecture, features have zero mean and unit variance."""

    words: Tensor  # batch, word, feature
    sentence: Tensor  # batch, feature
    mask: Tensor  # batch, word: False on padding. The generator also takes weights from 0 to 1


class TextEncoder(nn.Module):
    def __init__(self, vocabulary: int, sizes: Sizes) -> None:
        super().__init__()
        self.published = sizes.published
        self.embedding = nn.Embedding(vocabulary, sizes.embedding, padding_idx=PAD)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.dropout = nn.Dropout(0.5 if sizes.published else 0.2)
        self.lstm = nn.LSTM(sizes.embedding, sizes.text // 2, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor) -> Text:
        mask = tokens != PAD
        embedded = self.dropout(self.embedding(tokens))
        packed = pack_padded_sequence(embedded, mask.sum(1).cpu(), True, enforce_sorted=False)
        outputs, (last, _) = self.lstm(packed)
        words, _ = pad_packed_sequence(outputs, True, total_length=tokens.shape[1])
        sentence = torch.cat([last[0], last[1]], 1)
        if self.published:
            return Text(words, sentence, mask)
        width = sentence.shape[1:]
        return Text(F.layer_norm(words, width), F.layer_norm(sentence, width), mask)
