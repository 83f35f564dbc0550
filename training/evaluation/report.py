"""`python -m training evaluate`: each figure with its sample count and the score of real photos."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import mean

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

import t2i
from t2i import storage
from t2i.concepts.grammar import article
from t2i.errors import UserError
from t2i.images import read_image, square
from t2i.model import Model
from training.coco import read_captions
from training.console import BAR_INTERVAL, say
from training.evaluation import caption_scores, metrics, scene_judge
from training.evaluation.class_judge import ClassJudge
from training.evaluation.colour_judge import main_colours, petal_colour_in
from training.evaluation.features import (
    class_probabilities,
    dino,
    extract,
    inception,
    of_photos,
    readable_photos,
    thumbnail,
)
from training.evaluation.figure import Figure
from training.evaluation.retrieval import RetrievalJudge
from training.inputs import read_texts
from training.networks.perceivers import INCEPTION
from training.photo_files import folder_class

DINO_SAMPLES = 1000
RATE_SAMPLES = 500  # the fewest behind a rate, unless --samples is fewer still
LEAST_SAMPLES = 20
LEAST_PHOTOS = 4


@dataclass(frozen=True)
class Pictures:
    """Generated or real: one row for each sentence or file name."""

    labels: list[str]
    features: Tensor
    thumbnails: Tensor

    def rows(self, indices: Sequence[int]) -> Pictures:
        chosen = list(indices)
        return Pictures([self.labels[i] for i in chosen], self.features[chosen], self.thumbnails[chosen])

    def __len__(self) -> int:
        return len(self.labels)


def drawable(model: Model, sentences: Sequence[str], count: int) -> list[str]:
    """Return `count` sentences in a fixed random order, with repeats only if there are too few."""
    usable = []
    for sentence in sentences:
        with suppress(UserError):
            usable.append(model.read(sentence).sentence)
    if not usable:
        raise UserError("The model can draw none of the sentences. Give some on its subject.")
    random.Random(0).shuffle(usable)
    return [usable[i % len(usable)] for i in range(count)]


class Evaluation:
    def __init__(
        self,
        model: Model,
        folders: list[Path],
        sentences: list[str],
        captions: dict[str, list[str]],
        count: int,
        unsorted: bool = False,
    ) -> None:
        """With `unsorted`, quality is judged against the photos that lie in no training sub-folder."""
        self.model, self.captions, self.count = model, captions, count
        self.rate_count = min(count, RATE_SAMPLES)
        found, features, thumbnails = zip(*map(readable_photos, folders), strict=True)
        self.paths = [path for paths in found for path in paths]
        self.classes = [folder_class(path.relative_to(folders[0]).as_posix()) for path in found[0]]
        if missing := captions.keys() - {path.name for path in self.paths[len(self.classes) :]}:
            raise UserError(
                f"--pairs names {min(missing)}. Add its folder to --images, after the training one."
            )
        self.sentences = drawable(model, sentences, count)

        self.real = Pictures([path.name for path in self.paths], torch.cat(features), torch.cat(thumbnails))
        self.training = self.real.rows(range(len(self.classes)))
        self.held_out = self.real.rows(range(len(self.classes), len(self.real)))
        left_out = {i for i, name in enumerate(self.classes) if name and unsorted}
        self.reference = [i for i in range(len(self.real)) if i not in left_out]
        if len(self.reference) < LEAST_PHOTOS:
            hint = "Leave --unsorted out." if unsorted else "Give more."
            raise UserError(f"There are fewer than {LEAST_PHOTOS} photos to compare with. {hint}")
        self.samples = self.draw(self.sentences)

    def images(self, sentences: list[str]) -> Iterable[Image.Image]:
        images = self.model.stream([self.model.read(sentence) for sentence in sentences], seed=0)
        return tqdm(images, "samples", len(sentences), mininterval=BAR_INTERVAL, maxinterval=60)

    def draw(self, sentences: list[str]) -> Pictures:
        return Pictures(sentences, *extract(self.images(sentences), (inception, thumbnail)))

    def samples_of(self, wanted: Sequence[str]) -> Pictures:
        """Return pictures of these sentences: those already drawn, if there are enough for a rate."""
        known = set(wanted)
        drawn = self.samples.rows([i for i, s in enumerate(self.samples.labels) if s in known])
        return (
            drawn
            if len(drawn) >= self.rate_count
            else self.draw(drawable(self.model, wanted, self.rate_count))
        )

    def figures(self) -> Iterator[Figure]:
        scenes = self.subject, self.subject_colour, self.place, self.pseudo_captions
        own = scenes if self.model.config.dictionary.for_scenes else (self.colour, self.species)
        for measure in (self.quality, *own, self.variety, self.novelty, self.retrieval):
            yield from measure()

    def quality(self) -> Iterator[Figure]:
        real, ours = self.real.features[self.reference], self.samples.features
        order = torch.randperm(len(real), generator=torch.Generator().manual_seed(0))
        halves = real[order[::2]], real[order[1::2]]
        against = f"{len(real)} photos; real: one half against the other"
        yield Figure(
            "FID",
            metrics.frechet_distance(ours, real),
            len(ours),
            metrics.frechet_distance(*halves),
            len(halves[0]),
            against,
        )
        scores = [metrics.inception_score(class_probabilities(x)) for x in (ours, real)]
        yield Figure("Inception Score", scores[0], len(ours), scores[1], len(real), "one split")

        count = min(DINO_SAMPLES, self.count, len(real) // 2)
        first, second = of_photos([self.paths[self.reference[i]] for i in order[: 2 * count]], dino).chunk(2)
        (generated,) = extract(self.images(self.sentences[:count]), [dino])
        distances = [metrics.frechet_distance(x, first) for x in (generated, second)]
        yield Figure(
            "Fréchet distance, DINOv2", distances[0], count, distances[1], count, f"{count} other photos"
        )

    def colour(self) -> Iterator[Figure]:
        def agreement(pictures: Pictures) -> float:
            seen = main_colours(pictures.thumbnails)
            return sum(petal_colour_in(s) == c for s, c in zip(pictures.labels, seen, strict=True)) / len(
                seen
            )

        if wanted := [sentence for sentence in self.sentences if petal_colour_in(sentence)]:
            ours, real = self.samples_of(wanted), self.captioned(list(self.captions))
            real = real.rows([i for i, sentence in enumerate(real.labels) if petal_colour_in(sentence)])
            score = agreement(real) if len(real) else None
            yield Figure(
                "Petal colour as named",
                agreement(ours),
                len(ours),
                score,
                len(real) or None,
                "sentences with one petal colour",
            )

    def captioned(self, names: Sequence[str]) -> Pictures:
        """Return held-out photos once for each of their captions, labelled with it."""
        index = {name: i for i, name in enumerate(self.held_out.labels)}
        photos = self.held_out.rows([index[name] for name in names for _ in self.captions[name]])
        return Pictures(
            [s for name in names for s in self.captions[name]], photos.features, photos.thumbnails
        )

    @cached_property
    def prompts(self) -> dict[str, str]:
        """A plain sentence for each sub-folder that the model has a concept for, and its class."""
        known = sorted(
            {name for name in self.classes if name and self.model.config.dictionary.concept_of(name)}
        )
        return {f"{article(name)} {name}": name for name in known}

    @cached_property
    def repeated(self) -> Pictures:
        """Several seeds for each of the prompts, or else for a few of the sentences."""
        sentences = list(self.prompts) or self.sentences[: self.rate_count // 5]
        return self.draw(sentences * max(2, -(-self.rate_count // len(sentences))))

    def probe(self, classes: set[str]) -> ClassJudge:
        rows = [i for i, name in enumerate(self.classes) if name in classes]
        return ClassJudge(self.training.features[rows], [str(self.classes[i]) for i in rows])

    def species(self) -> Iterator[Figure]:
        if len(self.prompts) >= 2:
            asked = [self.prompts[sentence] for sentence in self.repeated.labels]
            yield self.probe(set(asked)).named("Species as named", self.repeated.features, asked)

    def enough[T](self, cases: list[T]) -> list[T]:
        """Repeat the cases until they make a rate."""
        return cases * -(-self.rate_count // len(cases)) if cases else []

    def subject(self) -> Iterator[Figure]:
        def agreement(pictures: Iterable[Image.Image], asked: list[str]) -> float:
            seen = scene_judge.first_choices(pictures, scene_judge.SUBJECTS)
            return mean(name == wanted for (name, _), wanted in zip(seen, asked, strict=True))

        known = [name for name in scene_judge.SUBJECTS if name in self.model.config.dictionary.index]
        if asked := self.enough(known):
            score = agreement(self.images([f"{article(name)} {name}" for name in asked]), asked)
            members = ([i for i, name in enumerate(self.classes) if name == wanted] for wanted in known)
            rows = [i for own in members for i in own[:: 1 + len(own) * len(known) // len(asked)]]
            photos = (square(read_image(self.paths[i]), 256) for i in rows)
            real = agreement(photos, [str(self.classes[i]) for i in rows]) if rows else None
            yield Figure("Subject as named", score, len(asked), real, len(rows) or None, "OWL-ViT, 1 in 16")

    def subject_colour(self) -> Iterator[Figure]:
        things = [name for name in scene_judge.COLOURED if name in self.model.config.dictionary.index]
        if cases := self.enough(list(product(scene_judge.COLOURS, things))):
            pictures = self.images([f"a {colour} {thing}" for colour, thing in cases])
            seen = scene_judge.hues(part for _, part in scene_judge.first_choices(pictures, things))
            score = mean(hue == colour for hue, (colour, _) in zip(seen, cases, strict=True))
            yield Figure("Colour as named", score, len(cases), None, None, "the hue in OWL-ViT's box")

    def place(self) -> Iterator[Figure]:
        dictionary = self.model.config.dictionary
        classes = {name for name in self.classes if name and name in dictionary.places}
        things = [name for name in scene_judge.PLACED if name in dictionary.index]
        places = [phrase for phrase in scene_judge.PLACES if phrase.split()[-1] in classes]
        if len(classes) >= 2 and (cases := self.enough([f"a {t} {p}" for t, p in product(things, places)])):
            judge, features = self.probe(classes), self.draw(cases).features
            asked = [sentence.split()[-1] for sentence in cases]
            yield judge.named("Place as named", features, asked)
            if len(places) >= 2:
                yield judge.told_apart("Place, one against another", features, asked)

    def pseudo_captions(self) -> Iterator[Figure]:
        held_out = self.paths[len(self.classes) :]
        photos = {path: self.captions[path.name] for path in held_out if path.name in self.captions}
        yield from caption_scores.figures(self.model, photos)

    def variety(self) -> Iterator[Figure]:
        real = range(0, len(self.training), -(-len(self.training) // 4000))
        sets = [
            (self.repeated, self.repeated.labels),
            (self.training.rows(real), [self.classes[i] or "" for i in real]),
        ]
        for name, view in (
            ("shape", lambda p: p.features),
            ("layout", lambda p: metrics.layout(p.thumbnails)),
        ):
            ours, theirs = (
                metrics.spread_within(view(pictures), numbered(groups)) for pictures, groups in sets
            )
            yield Figure(
                f"Variety of {name}",
                ours,
                len(self.repeated),
                theirs,
                len(real),
                "one sentence; real: one class",
            )

    def novelty(self) -> Iterator[Figure]:
        ours = metrics.nearest_distance(self.samples.features, self.training.features)
        count = len(self.held_out) or None
        real = metrics.nearest_distance(self.held_out.features, self.training.features) if count else None
        yield Figure(
            "Distance to the nearest training photo",
            ours,
            len(self.samples),
            real,
            count,
            f"{len(self.training)} training photos",
        )

    def retrieval(self) -> Iterator[Figure]:
        names = sorted(self.captions)
        if len(names) < 4:
            return
        learnt, scored = names[::2], names[1::2]
        owners = [numbered([name for name in half for _ in self.captions[name]]) for half in (learnt, scored)]
        photos = self.held_out.rows([self.held_out.labels.index(name) for name in learnt])
        judge = RetrievalJudge(photos.features, photos.thumbnails, self.captioned(learnt).labels, owners[0])
        real = self.captioned(scored)
        ours, owner = self.samples_of(real.labels), dict(zip(real.labels, owners[1].tolist(), strict=True))
        scores = [
            judge.r_precision(p.features, p.thumbnails, p.labels, torch.tensor([owner[s] for s in p.labels]))
            for p in (ours, real)
        ]
        yield Figure(
            "R-precision",
            scores[0],
            len(ours),
            scores[1],
            len(real),
            f"1 in 100; judge trained on {len(learnt)} other photos",
        )


def numbered(labels: Sequence[str]) -> Tensor:
    numbers = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    return torch.tensor([numbers[label] for label in labels])


def main(
    model: str, images: list[Path], sentences: Path, pairs: Path | None, samples: int, unsorted: bool,
    out: Path | None,
) -> None:  # fmt: skip
    if samples < LEAST_SAMPLES:
        raise UserError(f"--samples is {samples}. Use {LEAST_SAMPLES} or more.")
    lines = [line for own in read_texts(sentences).values() for line in own]
    captions = read_captions(pairs) if pairs else {}
    evaluation = Evaluation(t2i.load(model), images, lines, captions, samples, unsorted)
    figures = list(evaluation.figures())
    print("| Measure | Model | Samples | Real photos | Samples | Against |\n" + "| --- " * 6 + "|")
    print(*(figure.row() for figure in figures), sep="\n")
    if evaluation.model.config.backbone == INCEPTION:
        say("This model has Inception-v3 in its DAMSM, which flatters its FID and Inception Score.")
    if not pairs:
        say("R-precision needs --pairs.")
    if out:
        storage.write_json(out, figures)
