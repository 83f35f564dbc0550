"""Pseudo pairs and corpus sentences as tensors."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from t2i.chance import draw_from
from t2i.concepts.dictionary import Dictionary
from t2i.text import MAX_WORDS, PAD, tokenize
from training.run_folder import Pair, Run


class Sentences:
    """Token ids, the concepts that each sentence names, and the concept behind each word."""

    def __init__(self, run: Run, lines: Sequence[Pair]) -> None:
        dictionary, index = run.dictionary, run.dictionary.index
        numbers: dict[str, int] = {}  # most pseudo captions come many times, and are parsed once
        rows = [numbers.setdefault(line.text, len(numbers)) for line in lines]
        ids = np.full((len(numbers), MAX_WORDS), PAD, np.int32)
        flags = np.zeros((len(numbers), len(index)), bool)
        named = np.full(ids.shape, -1, np.int16)
        for row, text in enumerate(numbers):
            words = run.vocabulary.known(tokenize(text))[:MAX_WORDS]
            ids[row, : len(words)] = run.vocabulary.encode([words])[0]
            mentions = dictionary.mentions(words)
            flags[row, [index[c] for c in dictionary.with_families(m.concept for m in mentions)]] = True
            for mention in reversed(mentions):
                named[row, list(mention.positions)] = index[mention.concept]
        self.ids = torch.from_numpy(ids[rows])  # sentence, word
        self.concepts = torch.from_numpy(flags[rows])  # sentence, concept
        self.word_concepts = torch.from_numpy(named[rows])  # sentence, word; -1 for none

    def __len__(self) -> int:
        return len(self.ids)

    def draw(self, count: int) -> Tensor:
        return torch.randint(len(self), (count,))


class Pairs(Sentences):
    """Each pair names its photo, so a photo with few captions shifts no other photo's."""

    def __init__(self, run: Run) -> None:
        lines = run.read_pairs("pairs.jsonl")
        super().__init__(run, lines)
        index = {name: i for i, name in enumerate(run.photo_names)}
        self.photos = torch.tensor([index[str(line.image)] for line in lines])
        self.photo_concepts = photo_flags(run)


def drawer(odds: Tensor) -> Callable[[int], Tensor]:
    """Return a function that draws a number of rows, each in proportion to its odds."""
    return partial(draw_from, odds.double().cumsum(0))


def rarity(flags: Tensor, fewest: int) -> Tensor:
    """Given (row, concept), return one over the count of each row's rarest concept, or of `fewest`."""
    return 1 / torch.where(flags, flags.sum(0, dtype=torch.int32), len(flags)).amin(1).clamp_min(fewest)


def flag_table(dictionary: Dictionary, lists: Sequence[Sequence[str]]) -> Tensor:
    return torch.from_numpy(np.array([dictionary.flags(concepts) for concepts in lists]))


def photo_flags(run: Run) -> Tensor:
    """Return (photo, concept): whether it was detected."""
    return flag_table(run.dictionary, run.photo_concepts)


def trimmed(ids: Tensor) -> Tensor:
    """Drop the padding that every sentence of a batch has."""
    return ids[:, : int((ids != PAD).sum(1).max())].long()


@torch.no_grad()
def sentence_vectors(run: Run, ids: Tensor) -> Tensor:
    """Return the trained text encoder's vector of each sentence, in half precision."""
    encoder = run.frozen("text_encoder", run.new_text_encoder())
    return torch.cat([encoder(trimmed(part).to(run.device)).sentence.half() for part in ids.split(1024)])


def disagree(images: Tensor, sentences: Tensor) -> Tensor:
    """Given concept flags, return (image, sentence): whether it names something the image lacks."""
    return (~images).float() @ sentences.float().T > 0
