"""Pseudo captions of held-out photos against their human captions."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean

from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from nltk.util import ngrams

from t2i.model import Model
from t2i.text import tokenize
from training.console import batches
from training.evaluation.figure import Figure

REFERENCES = 5  # photos with fewer human captions are left out
Words = Sequence[str]


def cider(captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> float:
    """CIDEr-D (Vedantam et al. 2015): clipped tf-idf cosine over 1- to 4-grams, with a length penalty."""
    total = 0.0
    for n in range(1, 5):
        photos = Counter(gram for own in references for gram in {g for r in own for g in ngrams(r, n)})

        def vector(words: Words, n: int = n, photos: Counter = photos) -> tuple[dict[Words, float], float]:
            counts = Counter(ngrams(words, n))
            weights = {g: c * math.log(len(references) / max(1, photos[g])) for g, c in counts.items()}
            return weights, math.hypot(*weights.values()) or 1

        for caption, own in zip(captions, references, strict=True):
            ours, our_norm = vector(caption)
            for reference in own:
                theirs, their_norm = vector(reference)
                shared = sum(min(ours[g], theirs[g]) * theirs[g] for g in ours.keys() & theirs.keys())
                penalty = math.exp(-((len(caption) - len(reference)) ** 2) / 72)
                total += shared / (our_norm * their_norm) * penalty / len(own)
    return 10 * total / (4 * len(captions))


def figures(model: Model, photos: Mapping[Path, list[str]]) -> Iterator[Figure]:
    """A photo that gets no caption counts as an empty one."""
    paths = [path for path, human in photos.items() if len(human) >= REFERENCES]
    results = [model.caption(paths[rows.start]) for rows in batches(len(paths), 1, "captions")]
    written = [result for result in results if result.text]
    if not written:
        return
    ours = [tokenize(result.text) for result in results]
    human = [[tokenize(sentence) for sentence in photos[path]] for path in paths]
    bleu = corpus_bleu(human, ours, smoothing_function=SmoothingFunction().method1)
    for name, score in (("BLEU-4", bleu), ("CIDEr-D", cider(ours, human))):
        yield Figure(f"Pseudo captions: {name}", score, len(ours), None, None, "human captions")

    given = [{concept.name for concept in result.concepts} for result in written]
    named = [set(model.config.dictionary.concepts_in(tokenize(result.text))) for result in written]
    both = list(zip(given, named, strict=True))
    for name, score in (
        ("concepts named", sum(len(g & n) for g, n in both) / sum(map(len, given))),
        ("naming one not detected", mean(bool(n - g) for g, n in both)),
    ):
        yield Figure(f"Pseudo captions: {name}", score, len(written), None, None, "the detected concepts")
