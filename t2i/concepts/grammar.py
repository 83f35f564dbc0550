"""The little English that ties colours and numbers to the nouns of a sentence."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

PETALS, SUBJECT, SEVERAL = "petals", "subject", "several"
LINKING_VERBS = frozenset({"is", "are"})
# A colour before one of these does not describe a noun after it.
CLAUSE_WORDS = LINKING_VERBS | frozenset(
    "a an the this that which with has have in on at of to from near around as while but its it they "
    "by toward towards along inside surround surrounds surrounding surrounded".split()
)
PREPOSITIONS = frozenset("above behind below beside between for next over under".split())
SHADES = frozenset("very light dark bright pale deep vibrant soft mostly mainly all".split())
NUMBERS = frozenset("two three four five six several many few herd flock group bunch".split())
FURTHEST_ADJECTIVE = 4  # words from its noun: "red and white passenger train"
Words = Sequence[str]


@dataclass(frozen=True)
class Mention:
    """A concept and the positions of the words that name it. A colour or number is `of` a thing."""

    concept: str
    positions: tuple[int, ...]
    of: str | None = None


def article(word: str) -> str:
    return "an" if word[0] in "aeiou" else "a"


def put(words: Words, position: int, phrase: str) -> list[str]:
    """Insert a phrase, and fit an article before it."""
    before = list(words[:position])
    if before[-1:] in (["a"], ["an"]):
        before[-1] = article(phrase)
    return [*before, *phrase.split(), *words[position:]]


def part_colours(
    words: Words, things: Sequence[Mention], colours: Mapping[str, str], parts: Mapping[str, str]
) -> list[Mention]:
    """Give each colour to the part of a flower that it stands before or is said of, or else to the petals."""
    named = {i for thing in things for i in thing.positions}
    roles = {i: parts[word] for i, word in enumerate(words) if word in parts} | dict.fromkeys(named, PETALS)
    found = []
    for i, word in enumerate(words):
        if word in colours and i not in named:
            noun = _part_after(words, i, roles, parts)
            if noun is None:
                noun = max((j for j in roles if j < i), default=None)
            concept = f"{colours[word]} {PETALS if noun is None else roles[noun]}"
            found.append(Mention(concept, (i,) if noun is None or noun in named else (i, noun)))
    return found


def _part_after(words: Words, colour: int, roles: dict[int, str], parts: Container[str]) -> int | None:
    """Find the noun that a colour stands before: "red pointed petals", not "petals are red"."""
    if _is_predicate(words, colour) and any(j < colour for j in roles):
        return None
    for j in range(colour + 1, len(words)):
        if j in roles:
            while j + 1 in roles and words[j + 1] in parts and roles[j + 1] != PETALS:
                j += 1  # "yellow flower center"
            return j
        if words[j] in CLAUSE_WORDS:
            break
        following = next((word for word in words[j + 1 :] if word not in SHADES), "")
        if words[j] == "and" and following in parts:
            break
    return None


def _is_predicate(words: Words, position: int) -> bool:
    return next((word for word in reversed(words[:position]) if word not in SHADES), "") in LINKING_VERBS


def _ends_phrase(words: Words, position: int, colours: Container[str]) -> bool:
    """Say whether the word here lies past the noun phrase that came before it."""
    word, following = [*words[position : position + 2], "", ""][:2]
    joins_nouns = word == "and" and following not in colours
    return not word or word in CLAUSE_WORDS or word in PREPOSITIONS or word.endswith("ing") or joins_nouns


def is_adjective(words: Words, thing: Mention, colours: Container[str]) -> bool:
    """Tell "an orange cat" and "the bus is orange" from "an orange on a table"."""
    first, *others = thing.positions
    if others or words[first] not in colours:
        return False
    return _is_predicate(words, first) or not _ends_phrase(words, first + 1, colours)


def thing_colours(words: Words, things: Sequence[Mention], colours: Mapping[str, str]) -> list[Mention]:
    """Give a colour to the thing that it stands before or is said of. "A blue sky" gives none."""
    owners = {i: thing.concept for thing in things for i in thing.positions}
    found = []
    for i, word in enumerate(words):
        if word not in colours or i in owners:
            continue
        if _is_predicate(words, i):
            reach = [max((j for j in owners if i - FURTHEST_ADJECTIVE <= j < i), default=i)]
        else:
            reach = list(range(i + 1, i + 1 + FURTHEST_ADJECTIVE))
        for j in reach:
            if j in owners:
                found.append(Mention(f"{colours[word]} {SUBJECT}", (i,), owners[j]))
            if j in owners or _ends_phrase(words, j, colours):
                break
    return found


def is_several(words: Words, thing: Mention, plurals: Container[str]) -> bool:
    first = thing.positions[0]
    if " ".join(words[i] for i in thing.positions) in plurals:
        return True
    return any(word in NUMBERS for word in words[max(0, first - 2) : first])  # "a herd of sheep"
