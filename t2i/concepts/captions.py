"""Pseudo captions: from concepts to a sentence that mentions them (Dong et al. 4.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from t2i.concepts.dictionary import MAIN_PART, Dictionary, article
from t2i.networks.seq2seq import Seq2Seq
from t2i.text import Vocabulary

BEAM = 12


@dataclass(frozen=True)
class CaptionWriter:
    """Lets the seq2seq propose sentences, and keeps those that say what was detected."""

    seq2seq: Seq2Seq
    vocabulary: Vocabulary
    dictionary: Dictionary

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
        faithful = self._faithful(self.seq2seq.decode(self._summary(learnt), BEAM), learnt)
        faithful = faithful or self.sample(learnt, 8 * BEAM, torch.Generator().manual_seed(0))
        return faithful[0] if faithful else self.terse(learnt)

    def sample(self, learnt: Sequence[str], tries: int, random: torch.Generator) -> list[list[str]]:
        """Return the faithful ones among `tries` drawn sentences, likeliest first."""
        return self._faithful(self.seq2seq.decode(self._summary(learnt), tries, random), learnt)

    def terse(self, learnt: Sequence[str]) -> list[str]:
        """Return the concepts as people type them: "a red flower with a yellow centre"."""
        main = [c.removesuffix(f" {MAIN_PART}") for c in learnt if c.endswith(f" {MAIN_PART}")]
        things = [c for c in learnt if c in self.dictionary.phrases]
        others = [c for c in learnt if not c.endswith(f" {MAIN_PART}") and c not in things[:1]]
        subject = " ".join([" and ".join(main), (things or self.dictionary.general_words)[0]]).strip()
        text = " with ".join(f"{article(phrase)} {phrase}" for phrase in [subject, *others])
        return self.vocabulary.known(text.split())

    def _summary(self, concepts: Sequence[str]) -> torch.Tensor:
        return self.seq2seq.summarise([[self.dictionary.index[concept] for concept in concepts]])

    def _faithful(self, candidates: list[list[int]], concepts: Sequence[str]) -> list[list[str]]:
        """Keep sentences with these concepts, no other, no stray colour, and a place to copy to."""
        kept = []
        for ids in candidates:
            words = [self.vocabulary.words[i] for i in ids]
            mentions = self.dictionary.mentions(words)
            used = {i for mention in mentions for i in mention.positions}
            if (
                {mention.concept for mention in mentions} == set(concepts)
                and len(mentions) == len(concepts)
                and all(i in used for i, word in enumerate(words) if word in self.dictionary.colours)
                and any(w in self.dictionary.general_words or w in concepts for w in words)
            ):
                kept.append(words)
        return kept
