"""Draw several pictures for each of many sentences, and keep what the detectors see in them."""

import math
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from t2i.concepts.captions import caption_writer
from t2i.concepts.catalogue import load_detector
from t2i.concepts.detector import Concept
from t2i.concepts.dictionary import Dictionary
from t2i.painter import Painter, new_generator
from training.captions import Sentences, drawer, rarity
from training.loop import Loop, Losses
from training.run_folder import Run

SHARE = 0.08  # of the minutes, at most
TAKES = 4  # pictures of one sentence
BATCH = 2  # sentences
LEAST_SCORE = 0.3  # far below a caption's, so that a poor likeness still beats none
TERSE_SHARE = 0.5
MOVED_SHARE = 0.35  # of the terse sentences, whose subject is put in any place
PAINTED_SHARE = 0.35  # of those too, whose subject gets any colour that the corpus gives it
FEWEST_SENTENCES = 300  # a concept with fewer is balanced as if it had this many


class Rehearsals(nn.Module):
    """One row for each sentence. The first `count` are filled."""

    count: Tensor
    sentences: Tensor
    named: Tensor  # row, concept
    codes: Tensor  # row, take, feature
    scores: Tensor  # row, take, concept

    def __init__(self, run: Run) -> None:
        super().__init__()
        sizes, concepts = run.recipe.sizes, len(run.dictionary.concepts)
        rows = BATCH * math.ceil(run.recipe.rehearsals / (BATCH * TAKES))
        shapes = {
            "sentences": (sizes.text,),
            "named": (concepts,),
            "codes": (TAKES, sizes.code),
            "scores": (TAKES, concepts),
        }
        self.register_buffer("count", torch.tensor(0))
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(rows, *shape, dtype=torch.half))

    @classmethod
    def of(cls, run: Run) -> Self:
        """Return those that the run has made."""
        rehearsals = cls(run)
        Loop(run, "rehearse", {"rehearsals": rehearsals}, 0, 0)  # loads its checkpoint
        return rehearsals

    def draw(self, count: int) -> list[Tensor]:
        """Return some rows' sentence vectors, named concepts, codes and scores, each with a take axis."""
        rows = torch.randint(int(self.count), (count,))
        shared = [x[rows, None].expand(-1, TAKES, -1) for x in (self.sentences, self.named)]
        return [x.float() for x in (*shared, self.codes[rows], self.scores[rows])]

    def add(self, **parts: Tensor) -> None:
        for name, part in parts.items():
            self.get_buffer(name)[self.count : self.count + BATCH] = part
        self.count += BATCH


def any_of(names: list[str]) -> str:
    return names[int(torch.randint(len(names), ()))]


def prompter(run: Run) -> Callable[[], list[str]]:
    """Return a function that draws a corpus sentence, or its gist as people type it."""
    dictionary, lines = run.dictionary, run.read_pairs("sentences.jsonl")
    writer = caption_writer(run.new_seq2seq(), run.vocabulary, dictionary, plain=False)
    named, places = Sentences(run, lines).concepts, list(dictionary.places)
    draw = drawer(torch.where(named.any(1), rarity(named, FEWEST_SENTENCES).sqrt(), 1e-9))

    def prompt() -> list[str]:
        words = lines[int(draw(1))].text.split()
        concepts = dictionary.concepts_in(words)
        subject = [c for c in concepts if c in dictionary.objects][:1]
        if not subject or torch.rand(()) >= TERSE_SHARE:
            return words
        others = [c for c in concepts if c not in dictionary.objects]
        if places and torch.rand(()) < MOVED_SHARE:
            others = [*(c for c in others if c not in places), any_of(places)]
        if (colours := dictionary.colours_of.get(subject[0])) and torch.rand(()) < PAINTED_SHARE:
            colourless = (c for c in others if not dictionary.main_colours([c]))
            others = [*colourless, f"{any_of(colours)} {dictionary.main_part}"]
        return writer.terse([*subject, *others])

    return prompt


def confidences(found: list[Concept], dictionary: Dictionary) -> Tensor:
    """Return the highest score of each concept. A family has that of its best member."""
    scores = torch.zeros(len(dictionary.concepts))
    for concept in sorted(found, key=lambda concept: concept.score):
        if name := dictionary.concept_of(concept.name):
            scores[[dictionary.index[c] for c in dictionary.with_families([name])]] = concept.score
    return scores


def main(run: Run) -> None:
    recipe, dictionary = run.recipe, run.dictionary
    generator = run.frozen("generator", new_generator(recipe.sizes))
    generator.freeze()
    text_encoder, prior = (
        run.frozen("text_encoder", run.new_text_encoder()),
        run.frozen("prior", run.new_prior()),
    )
    painter = Painter(run.vocabulary, dictionary, text_encoder, prior, generator)
    detector = load_detector(run.plan.detectors, run.probe_config, run.networks, dictionary, LEAST_SCORE)
    prompt, rehearsals = prompter(run), Rehearsals(run)

    def take_step() -> Losses:
        sentences = [prompt() for _ in range(BATCH)]
        text, named = painter.encode([words for words in sentences for _ in range(TAKES)])
        seeds = torch.randint(2**31, (len(named),)).tolist()
        codes = painter.codes(text.sentence, named, seeds, recipe.guidance)
        found = detector.detect(painter.render(text, codes, seeds))
        scores = torch.stack([confidences(own or [], dictionary) for own in found])
        rehearsals.add(
            sentences=text.sentence[::TAKES],
            named=named[::TAKES],
            codes=codes.unflatten(0, (-1, TAKES)),
            scores=scores.unflatten(0, (-1, TAKES)),
        )
        return {"score": (scores * named.cpu()).sum() / named.sum().cpu().clamp_min(1)}

    steps, seconds = len(rehearsals.codes) / BATCH, SHARE * 60 * (run.plan.minutes or math.inf)
    Loop(run, "rehearse", {"rehearsals": rehearsals}, steps, seconds).train(take_step)
