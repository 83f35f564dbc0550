"""Pseudo pairs and corpus sentences as tensors."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from t2i.text import MAX_WORDS, PAD, tokenize
from training.run_folder import Pair, Run


class Sentences:
    """Token ids, the concepts that each sentence names, and the concept behind each word."""

    def __init__(self, run: Run, lines: Sequence[Pair]) -> None:
        dictionary = run.dictionary

        @cache
        def parse(text: str) -> tuple[list[int], list[bool], list[int]]:
            words = run.vocabulary.known(tokenize(text))[:MAX_WORDS]
            mentions = dictionary.mentions(words)
            named = [-1] * MAX_WORDS
            for mention in reversed(mentions):
                for position in mention.positions:
                    named[position] = dictionary.index[mention.concept]
            ids = run.vocabulary.encode([words])[0] + [PAD] * (MAX_WORDS - len(words))
            return ids, dictionary.flags(mention.concept for mention in mentions), named

        ids, flags, named = zip(*(parse(line.text) for line in lines), strict=True)
        self.ids = torch.tensor(ids, dtype=torch.int32)  # sentence, word
        self.concepts = torch.tensor(flags)  # sentence, concept
        self.word_concepts = torch.tensor(named, dtype=torch.int16)  # sentence, word; -1 for none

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
        self.photo_concepts = torch.tensor([run.dictionary.flags(c) for c in run.photo_concepts])


def trimmed(ids: Tensor) -> Tensor:
    """Drop the padding that every sentence of a batch has."""
    return ids[:, : int((ids != PAD).sum(1).max())].long()


def disagree(images: Tensor, sentences: Tensor) -> Tensor:
    """Given concept flags, return (image, sentence): whether it names something the image lacks."""
    return (~images).float() @ sentences.float().T > 0
