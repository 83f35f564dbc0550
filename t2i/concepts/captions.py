"""Pseudo captions: from concepts to a sentence that mentions them (Dong et al. 4.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from t2i.concepts.dictionary import Dictionary
from t2i.concepts.grammar import SEVERAL, Mention, article, put
from t2i.networks.seq2seq import Seq2Seq
from t2i.text import MAX_WORDS, Vocabulary

BEAM, PLAIN_BEAM = 12, 3
JOINING_WORDS = ("a", "an", "and", "with", "several")  # what captions add by rule, beside names


@dataclass(frozen=True)
class CaptionWriter:
    """Lets the seq2seq propose sentences, and keeps those that say what was detected."""

    seq2seq: Seq2Seq
    vocabulary: Vocabulary
    dictionary: Dictionary
    plain: bool = False  # as published: the likeliest sentence of a small beam, whatever it says

    def write(self, concepts: Sequence[str]) -> list[str]:
        """Return the likeliest faithful sentence, with rare concepts copied in."""
        learnt, copied = self.split(concepts)
        words = self.best(learnt)
        for name in copied:
            words = self.dictionary.copy_in(words, name)
        return words

    def split(self, concepts: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
        """Return the concepts that the seq2seq has learnt, and those to copy in."""
        copied = [c for c in concepts if c in self.dictionary.copied]
        return tuple(c for c in concepts if c not in copied), copied

    def best(self, learnt: Sequence[str]) -> list[str]:
        if self.plain:
            return [
                self.vocabulary.words[i] for i in self.seq2seq.decode(self._summary(learnt), PLAIN_BEAM)[0]
            ]
        faithful = self._propose(learnt, BEAM, None)
        faithful = faithful or self.sample(learnt, 8 * BEAM, torch.Generator().manual_seed(0))
        return faithful[0] if faithful else self.terse(learnt)

    def sample(self, learnt: Sequence[str], tries: int, random: torch.Generator) -> list[list[str]]:
        """Return the faithful ones among `tries` drawn sentences, likeliest first."""
        return self._propose(learnt, tries, random)

    def terse(self, learnt: Sequence[str]) -> list[str]:
        """Return the concepts as people type them: "a red flower with a yellow centre"."""
        colours = self.dictionary.main_colours(learnt)
        things = [c for c in learnt if c in self.dictionary.phrases]
        others = [c for c in learnt if not self.dictionary.main_colours([c]) and c not in things[:1]]
        subject = " ".join([" and ".join(colours), (things or self.dictionary.general_words)[0]]).strip()
        text = " with ".join(f"{article(phrase)} {phrase}" for phrase in [subject, *others])
        return self.vocabulary.known(text.split())

    def _summary(self, concepts: Sequence[str]) -> torch.Tensor:
        return self.seq2seq.summarise([[self.dictionary.index[concept] for concept in concepts]])

    def _propose(
        self, concepts: Sequence[str], count: int, random: torch.Generator | None
    ) -> list[list[str]]:
        proposed = self.seq2seq.decode(self._summary(concepts), count, random, self._banned(concepts))
        return self._faithful([[self.vocabulary.words[i] for i in ids] for ids in proposed], concepts)

    @cached_property
    def _naming_words(self) -> dict[int, set[str]]:
        """For each word that alone names a thing or a colour, the concepts whose names hold it."""
        dictionary, index = self.dictionary, self.vocabulary.index
        users: dict[str, set[str]] = {
            w: set() for w in [*dictionary.phrases, *dictionary.colours] if w in index
        }
        for phrase, concept in [*dictionary.phrases.items(), *((c, c) for c in dictionary.concepts)]:
            for word in users.keys() & phrase.split():
                users[word].add(concept)
        for word, colour in dictionary.colours.items():
            users.get(word, set()).update(users.get(colour, ()))
        return {index[word]: concepts for word, concepts in users.items()}

    def _banned(self, concepts: Sequence[str]) -> list[int]:
        return [word for word, users in self._naming_words.items() if users.isdisjoint(concepts)]

    def _has_stray_colour(self, words: list[str], mentions: list[Mention]) -> bool:
        used = {i for mention in mentions for i in mention.positions}
        return any(i not in used for i, word in enumerate(words) if word in self.dictionary.colours)

    def _faithful(self, candidates: list[list[str]], concepts: Sequence[str]) -> list[list[str]]:
        """Keep sentences with these concepts, no other, no stray colour, and a place to copy to."""
        return [
            words
            for words, mentions in zip(candidates, map(self.dictionary.mentions, candidates), strict=True)
            if sorted(mention.concept for mention in mentions) == sorted(concepts)
            and not self._has_stray_colour(words, mentions)
            and any(w in self.dictionary.general_words or w in concepts for w in words)
        ]


class SceneWriter(CaptionWriter):
    """The first concept is the subject. What the seq2seq leaves out is added by rule."""

    def terse(self, learnt: Sequence[str]) -> list[str]:
        """Return the concepts as people type them: "a red bus with a car on a street"."""
        plural = f"{SEVERAL} {self.dictionary.plurals[learnt[0]]}"
        return self._completed((plural if SEVERAL in learnt else self._one(learnt[0])).split(), learnt)

    def _faithful(self, candidates: list[list[str]], concepts: Sequence[str]) -> list[list[str]]:
        """Keep sentences that say nothing false; those that say the most come first."""
        kept = []
        for words in candidates:
            mentions = self.dictionary.mentions(words)
            named = {mention.concept for mention in mentions}
            if (
                {concepts[0], SEVERAL} & set(concepts) <= named <= set(concepts)
                and len(named) == len(mentions)
                and all(mention.of in (None, concepts[0]) for mention in mentions)
                and not self._has_stray_colour(words, mentions)
                and len(whole := self._completed(words, concepts)) <= MAX_WORDS
            ):
                kept.append((len(named & set(self.dictionary.things)), whole))
        return [words for _, words in sorted(kept, key=lambda each: -each[0])]

    def _completed(self, words: list[str], concepts: Sequence[str]) -> list[str]:
        dictionary, words = self.dictionary, self.vocabulary.known(words)
        mentions = dictionary.mentions(words)
        missing = [c for c in concepts if c not in {mention.concept for mention in mentions}]
        start = next((m.positions[0] for m in mentions if m.concept == concepts[0]), 0)
        for colour in dictionary.main_colours(missing):
            words = put(words, start, colour)
        if objects := [self._one(c) for c in missing if c in dictionary.objects]:
            words = [*words, "and" if "with" in words else "with", *" and ".join(objects).split()]
        places = [f"{dictionary.places[c]} {self._one(c)}" for c in missing if c in dictionary.places]
        return self.vocabulary.known([*words, *" ".join(places).split()])

    def _one(self, thing: str) -> str:
        uncounted = self.dictionary.plurals[thing] == thing and thing != "sheep"
        return thing if uncounted else f"{article(thing)} {thing}"


def caption_writer(
    seq2seq: Seq2Seq, vocabulary: Vocabulary, dictionary: Dictionary, plain: bool
) -> CaptionWriter:
    return (SceneWriter if dictionary.for_scenes else CaptionWriter)(seq2seq, vocabulary, dictionary, plain)
