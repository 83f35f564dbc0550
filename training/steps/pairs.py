"""Algorithm 1, line 5: write pseudo pairs, and the corpus sentences for fine-tuning."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import torch

from t2i import storage
from t2i.concepts.captions import caption_writer
from t2i.concepts.grammar import SEVERAL
from t2i.text import MAX_WORDS, tokenize
from training.captions import Sentences
from training.console import batches, say
from training.lexicon import base_names
from training.matchmaking import matches
from training.run_folder import Pair, Run

TRIES, MOST_TRIES = 16, 96  # sentences drawn for each photo, and for all with one list of concepts
NAMED_SHARE = 0.6  # of sampled and corpus sentences, into which rare concepts are copied


def subsets(concepts: Sequence[str]) -> Iterator[frozenset[str]]:
    for size in range(len(concepts) + 1):
        yield from map(frozenset, combinations(concepts, size))


class PairMaker:
    def __init__(self, run: Run) -> None:
        self.run, self.dictionary = run, run.dictionary
        self.draw = random.Random(run.recipe.seed)
        writer = caption_writer(
            run.frozen("seq2seq", run.new_seq2seq()),
            run.vocabulary,
            run.dictionary,
            run.recipe.plain_captions,
        )
        dice = torch.Generator().manual_seed(run.recipe.seed)
        self.writer, self.best = writer, cache(writer.best)
        photos = Counter(writer.split(concepts)[0] for concepts in run.photo_concepts)
        self.sampled = cache(
            lambda learnt: writer.sample(learnt, min(MOST_TRIES, TRIES * photos[learnt]), dice)
        )
        self.corpus: dict[frozenset[str], list[list[str]]] = defaultdict(list)
        for sentence in run.corpus:
            if words := run.vocabulary.known(tokenize(sentence))[:MAX_WORDS]:
                self.corpus[frozenset(self.dictionary.concepts_in(words))].append(words)
        self.names = defaultdict(list)
        for name, concept in base_names(self.dictionary).items():
            self.names[concept].append(name)

    def captions(self, image: str, concepts: list[str]) -> Iterator[Pair]:
        recipe, draw = self.run.recipe, self.draw
        learnt, copied = self.writer.split(concepts)
        words = self.best(learnt)
        for name in copied:
            words = self.dictionary.copy_in(words, name)
        yield Pair(" ".join(words), "beam", image)
        if recipe.plain_captions:
            return

        needed = {*learnt[:1], *({SEVERAL} & set(learnt))}  # to leave the number out is to say "one"
        brief, fuller = learnt[: draw.randint(0 if copied else 1, 1)], learnt
        if self.dictionary.for_scenes:  # people type the subject, and perhaps its colour and place
            fuller = tuple(c for c in learnt if c in needed or c not in self.dictionary.objects)
            brief = tuple(c for c in fuller if c in needed or draw.random() < 0.3)
        yield Pair(self.text(self.writer.terse(brief), copied, 0.85 if brief else 1), "terse", image)
        yield Pair(self.text(self.writer.terse(fuller), copied, 0.7 if learnt else 1), "terse", image)

        share = NAMED_SHARE if learnt else 1
        pool = self.sampled(learnt) if recipe.sampled_captions else []
        for words in draw.sample(pool, min(len(pool), recipe.sampled_captions)):
            yield Pair(self.text(words, copied, share), "sampled", image)

        if self.dictionary.for_scenes:  # there each sentence chooses its photo
            return
        # Corpus sentences that name the photo's first concept, and none that it lacks.
        fitting = [s for s in subsets(learnt) if s >= needed and s in self.corpus]
        weights = [len(self.corpus[s]) ** 0.5 * 3 ** len(s) for s in fitting]
        for key in draw.choices(fitting, weights, k=recipe.corpus_captions) if fitting else []:
            yield Pair(self.text(draw.choice(self.corpus[key]), copied, share), "corpus", image)

    def matched(self, sentences: list[Pair]) -> Iterator[Pair]:
        """Yield the corpus pairs of scenes."""
        run = self.run
        if self.dictionary.for_scenes and not run.recipe.plain_captions:
            sentences = self.draw.sample(sentences, len(sentences))
            parsed, count = Sentences(run, sentences), run.recipe.corpus_captions * len(run.photo_names)
            language = run.vocabulary, run.dictionary
            for row, photo in matches(parsed.ids, parsed.concepts, run.photo_concepts, *language, count):
                yield Pair(sentences[row].text, "corpus", run.photo_names[photo])

    def sentences(self) -> Iterator[Pair]:
        """Yield the corpus, with rare concepts copied in from photos that fit the sentence."""
        copied_with = defaultdict(list)
        for learnt, copied in map(
            self.writer.split, self.run.photo_concepts if self.dictionary.copied else []
        ):
            for key in subsets(learnt):
                copied_with[key].append(copied)
        for key, sentences in self.corpus.items():
            for words in sentences:
                copied = self.draw.choice(copied_with.get(key, [[]]))
                yield Pair(self.text(words, copied, NAMED_SHARE), "corpus")

    def text(self, words: list[str], copied: list[str], share: float) -> str:
        """Copy the rare concepts in, `share` of the time, each under any name or its family's."""
        if self.draw.random() < share:
            for concept in copied:
                name = self.draw.choice(
                    self.names[self.draw.choice(self.dictionary.with_families([concept]))]
                )
                words = self.dictionary.copy_in(words, name)
        return " ".join(words)


def main(run: Run) -> None:
    maker = PairMaker(run)
    photos = list(zip(run.photo_names, run.photo_concepts, strict=True))
    if run.plan.paired:
        human = storage.read_json(run.folder / "captions.json", dict[str, list[str]])
        real = (Pair(text, "human", name) for name in run.photo_names for text in human[name])
        pairs = [pair for pair in real if run.vocabulary.known(tokenize(pair.text))]
    else:
        pairs = [
            pair
            for rows in batches(len(photos), 16, "pairs")
            for name, concepts in photos[rows]
            if concepts
            for pair in maker.captions(name, concepts)
        ]
    sentences = list(maker.sentences())
    pairs += [] if run.plan.paired else maker.matched(sentences)
    run.write_lines("sentences.jsonl", sentences)
    run.write_lines("pairs.jsonl", pairs)
    say(f"Wrote {len(pairs)} pairs to {run.folder / 'pairs.jsonl'}, such as: {pairs[0].text}")
