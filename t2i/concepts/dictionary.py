"""The concept dictionary: which words of a sentence name which concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from t2i.text import tokenize

MAIN_PART = "petals"
LINKING_VERBS = frozenset({"is", "are"})
# A colour before one of these does not describe a noun after it.
CLAUSE_WORDS = LINKING_VERBS | frozenset(
    "a an the this that which with has have in on at of to from near around as while but its it they "
    "by toward towards along inside surround surrounds surrounding surrounded".split()
)
SHADES = frozenset("very light dark bright pale deep vibrant soft mostly mainly all".split())


@dataclass(frozen=True)
class Mention:
    """A concept and the positions of the words that name it."""

    concept: str
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Dictionary:
    """Concepts are things ("tiger lily") or the colour of a part ("yellow centre")."""

    concepts: list[str]
    phrases: dict[str, str]  # each way to write a thing -> its concept
    families: dict[str, str]  # "tiger lily" -> "lily"
    colours: dict[str, str]  # "crimson" -> "red"
    parts: dict[str, str]  # "stamen" -> "centre"; "" for a part that no detector sees
    general_words: list[str]  # "flower": where a copied concept goes
    copied: list[str]  # things too rare in the corpus for the seq2seq to learn

    @cached_property
    def index(self) -> dict[str, int]:
        return {concept: i for i, concept in enumerate(self.concepts)}

    @cached_property
    def _longest_phrase(self) -> int:
        return max((len(phrase.split()) for phrase in self.phrases), default=0)

    def concept_of(self, detector_class: str) -> str | None:
        name = " ".join(tokenize(detector_class))
        return name if name in self.index else self.phrases.get(name)

    def with_families(self, concepts: Iterable[str]) -> list[str]:
        """Return each concept once, in order, and then the families that they belong to."""
        own = list(concepts)
        return list(dict.fromkeys(own + [self.families[c] for c in own if c in self.families]))

    def concepts_in(self, words: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(mention.concept for mention in self.mentions(words)))

    def flags(self, concepts: Iterable[str]) -> list[bool]:
        """Return Y of Dong et al. eq. 4: for each concept, whether it is present."""
        present = set(self.with_families(concepts))
        return [concept in present for concept in self.concepts]

    def mentions(self, words: Sequence[str]) -> list[Mention]:
        """Return the concepts that the words name, in sentence order."""
        found = self._things(words)
        roles = {i: self.parts[word] for i, word in enumerate(words) if word in self.parts}
        named = {i for thing in found for i in thing.positions}
        roles |= dict.fromkeys(named, MAIN_PART)
        for i, word in enumerate(words):
            if word not in self.colours or i in named:
                continue
            noun = self._noun_after(words, i, roles)
            if noun is None:
                noun = max((j for j in roles if j < i), default=None)
            concept = f"{self.colours[word]} {MAIN_PART if noun is None else roles[noun]}"
            if concept in self.index:
                found.append(Mention(concept, (i,) if noun is None or noun in named else (i, noun)))
        return sorted(found, key=lambda mention: mention.positions[0])

    def copy_in(self, words: Sequence[str], name: str) -> list[str]:
        """Put a thing's name at the place of the general word, or else at the front."""
        for i, word in enumerate(words):
            if word in self.general_words:
                before = list(words[:i])
                if before[-1:] in (["a"], ["an"]):
                    before[-1] = article(name)
                return [*before, *name.split(), *words[i + 1 :]]
        return [*name.split(), *words]

    def _things(self, words: Sequence[str]) -> list[Mention]:
        """Match whole phrases, longest first, so that "hot dog" is no dog."""
        things, start = [], 0
        while start < len(words):
            for end in range(min(len(words), start + self._longest_phrase), start, -1):
                if concept := self.phrases.get(" ".join(words[start:end])):
                    things.append(Mention(concept, tuple(range(start, end))))
                    start = end - 1
                    break
            start += 1
        return things

    def _noun_after(self, words: Sequence[str], colour: int, roles: dict[int, str]) -> int | None:
        """Find the noun that a colour stands before: "red pointed petals", not "petals are red"."""
        lead = [word for word in words[:colour] if word not in SHADES]
        if lead and lead[-1] in LINKING_VERBS and any(j < colour for j in roles):
            return None
        for j in range(colour + 1, len(words)):
            if j in roles:
                while j + 1 in roles and words[j + 1] in self.parts and roles[j + 1] != MAIN_PART:
                    j += 1  # "yellow flower center"
                return j
            if words[j] in CLAUSE_WORDS:
                break
            following = next((word for word in words[j + 1 :] if word not in SHADES), "")
            if words[j] == "and" and following in self.parts:
                break
        return None


def article(word: str) -> str:
    return "an" if word[0] in "aeiou" else "a"
