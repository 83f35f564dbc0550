"""Find photos for the corpus sentences of scenes, by what a sentence names and what it suggests."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from t2i.chance import draw_from
from t2i.concepts.dictionary import Dictionary
from t2i.concepts.grammar import SEVERAL
from t2i.text import PAD, Vocabulary
from training.captions import flag_table

SMOOTHING = 30  # a word seen far less often than this suggests little
SUGGESTIONS = 2  # more would favour cluttered photos
WEAKEST, STRONGEST = -3.0, 5.0  # logs of odds
UNSAID_SEVERAL = -2.5  # to leave the number out is mostly to say "one"
FAIR_SHARE = 10  # a photo that has this many sentences is half as likely to get the next
REQUIRED = 100.0
ROWS, MOST_PHOTOS = 256, 32_768  # compared at a time
COUNTED = 16_384  # sentences at a time


def associations(ids: Tensor, named: Tensor, vocabulary: Vocabulary, dictionary: Dictionary) -> Tensor:
    """Return (word, concept): the log of how much likelier the word makes a mention of the concept.

    A thing's own name suggests nothing, or "a banana" would bring apples along.
    """
    together = torch.zeros(len(vocabulary.words), named.shape[1])
    shares = torch.zeros(named.shape[1])
    for words, flags in zip(ids.split(COUNTED), map(Tensor.float, named.split(COUNTED)), strict=True):
        shares += flags.sum(0) / len(named)
        for column in words.T:
            together.index_add_(0, column, flags)
    uses = ids.flatten().bincount(minlength=len(together))[:, None]
    lift = (together / (shares + 1e-6) + SMOOTHING) / (uses + SMOOTHING)
    names = [name for thing in dictionary.things for name in (thing, dictionary.plurals[thing])]
    lift[[PAD, *(vocabulary.index[name] for name in names if name in vocabulary.index)]] = 1
    return lift.log()


def matches(
    ids: Tensor, named: Tensor, photo_concepts: list[list[str]],
    vocabulary: Vocabulary, dictionary: Dictionary, count: int,
) -> Iterator[tuple[int, int]]:  # fmt: skip
    """Offer `count` sentences in turn, and yield the number of each that finds a photo, and the photo's.

    The photo shows all that the sentence names, and its subject is one of the objects named. Among such
    photos, "a man on a snowy slope" prefers one with skis, since the corpus puts these words beside skis.
    """
    shown = flag_table(dictionary, photo_concepts).float()
    subjects = flag_table(dictionary, [concepts[:1] for concepts in photo_concepts]).float()
    things, objects, several = flag_table(dictionary, [dictionary.things, dictionary.objects, [SEVERAL]])
    table, usable = associations(ids, named, vocabulary, dictionary), shown.any(1).nonzero()[:, 0]
    taken = torch.zeros(len(shown))
    for start in range(0, count, ROWS):
        rows = torch.arange(start, min(count, start + ROWS)) % len(ids)
        photos = usable[torch.randperm(len(usable))[:MOST_PHOTOS]]
        said, said_objects = named[rows], named[rows] & objects

        suggested = F.embedding(ids[rows], table).sum(1) * (things & ~said)
        least = suggested.topk(min(SUGGESTIONS, len(things))).values[:, -1:]
        odds = torch.where(suggested >= least, suggested, suggested.clamp(max=0)).clamp(WEAKEST, STRONGEST)
        odds += UNSAID_SEVERAL * (several & ~said)

        needs = said.sum(1, keepdim=True) + said_objects.any(1, keepdim=True)
        lacks = needs - said.float() @ shown[photos].T - said_objects.float() @ subjects[photos].T
        liking = (odds @ shown[photos].T).clamp(max=STRONGEST) - (taken[photos] / FAIR_SHARE).log1p()
        chosen = draw_from((liking - REQUIRED * lacks).softmax(1).cumsum(1), 1)
        fits = lacks.gather(1, chosen)[:, 0] == 0
        found = photos[chosen[fits, 0]]
        taken += found.bincount(minlength=len(taken))
        yield from zip(rows[fits].tolist(), found.tolist(), strict=True)
