"""The concept dictionary: which words of a sentence name which concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from t2i.concepts import grammar
from t2i.concepts.grammar import PETALS, SEVERAL, SUBJECT, Mention
from t2i.text import tokenize


@dataclass(frozen=True)
class Dictionary:
    """Concepts are things ("tiger lily"), the colour of a part ("yellow centre"), or SEVERAL."""

    concepts: list[str]
    phrases: dict[str, str]  # each way to write a thing -> its concept; "" for "bus stop", which is no bus
    families: dict[str, str]  # "tiger lily" -> "lily"
    colours: dict[str, str]  # "crimson" -> "red"
    parts: dict[str, str]  # "stamen" -> "centre"; "" for a part that no detector sees
    general_words: list[str]  # "flower": where a copied concept goes
    copied: list[str]  # things too rare in the corpus for the seq2seq to learn
    main_part: str = PETALS  # what a thing's own colour belongs to: its petals, or SUBJECT for the whole

    # For scenes alone.
    plurals: dict[str, str] = field(default_factory=dict)  # "man" -> "men"
    places: dict[str, str] = field(default_factory=dict)  # "beach" -> "on"
    colours_of: dict[str, list[str]] = field(default_factory=dict)  # "bus" -> those that the corpus gives it

    @property
    def for_scenes(self) -> bool:
        return self.main_part == SUBJECT

    @cached_property
    def index(self) -> dict[str, int]:
        return {concept: i for i, concept in enumerate(self.concepts)}

    @cached_property
    def things(self) -> list[str]:
        return [concept for concept in self.concepts if concept in self.phrases]

    @cached_property
    def objects(self) -> list[str]:
        """The things that are not places."""
        return [thing for thing in self.things if thing not in self.places]

    @cached_property
    def _longest_phrases(self) -> dict[str, int]:
        """For each first word, the length of its longest phrase."""
        return {words[0]: len(words) for words in sorted(map(str.split, self.phrases), key=len)}

    @cached_property
    def _plural_phrases(self) -> set[str]:
        return {plural for singular, plural in self.plurals.items() if plural != singular}

    def concept_of(self, detector_class: str) -> str | None:
        name = " ".join(tokenize(detector_class))
        return name if name in self.index else self.phrases.get(name) or None

    def main_colours(self, concepts: Iterable[str]) -> list[str]:
        """Return the colours, such as "red", that these concepts give to the main part."""
        return [c.split()[0] for c in concepts if c.endswith(f" {self.main_part}") and c not in self.phrases]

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
        things = self._things(words)
        if self.for_scenes:
            things = [thing for thing in things if not grammar.is_adjective(words, thing, self.colours)]
            colours = grammar.thing_colours(words, things, self.colours)
            found = things + [colour for colour in colours if colour.of in self.colours_of]
            subject = next((thing for thing in things if thing.concept not in self.places), None)
            if subject and grammar.is_several(words, subject, self._plural_phrases):
                found.append(Mention(SEVERAL, subject.positions, subject.concept))
        else:
            found = things + grammar.part_colours(words, things, self.colours, self.parts)
        return sorted((m for m in found if m.concept in self.index), key=lambda m: m.positions[0])

    def copy_in(self, words: Sequence[str], name: str) -> list[str]:
        """Put a thing's name at the place of the general word, or else at the front."""
        for i, word in enumerate(words):
            if word in self.general_words:
                return grammar.put([*words[:i], *words[i + 1 :]], i, name)
        return [*name.split(), *words]

    def _things(self, words: Sequence[str]) -> list[Mention]:
        """Match whole phrases, longest first, so that "hot dog" is no dog."""
        things, start = [], 0
        while start < len(words):
            for end in range(min(len(words), start + self._longest_phrases.get(words[start], 0)), start, -1):
                if (concept := self.phrases.get(" ".join(words[start:end]))) is not None:
                    things += [Mention(concept, tuple(range(start, end)))] * bool(concept)
                    start = end - 1
                    break
            start += 1
        return things
