"""What a model understands of a typed sentence."""

import difflib
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from t2i.concepts.dictionary import Dictionary
from t2i.concepts.grammar import CLAUSE_WORDS, PETALS
from t2i.errors import UserError
from t2i.text import MAX_WORDS, Vocabulary, tokenize

MAX_CHARACTERS = 2000
NEGATIONS = frozenset("no not non without never neither nor isnt arent doesnt dont except".split())
FUNCTION_WORDS = CLAUSE_WORDS | NEGATIONS | {"and", "or", "for", "i", "you", "be", "some", "very"}
MOST_SUGGESTIONS = 5


@dataclass(frozen=True)
class Reading:
    sentence: str
    words: list[str]  # what the networks get
    concepts: list[str]
    notes: list[str]  # one for each kind of word that was left out


def read(
    sentence: str,
    vocabulary: Vocabulary,
    dictionary: Dictionary,
    others: Iterable[tuple[str, Dictionary]] = (),
) -> Reading:
    """`others` are the names and dictionaries of models to suggest, if this one finds no subject."""
    if len(sentence) > MAX_CHARACTERS:
        raise UserError(f"The sentence has {len(sentence)} characters. Keep to {MAX_CHARACTERS}.")
    clauses = [_without_negations(tokenize(clause)) for clause in re.split("[,;.()]", sentence)]
    typed = [word for kept, _ in clauses for word in kept]
    negated = [phrase for _, phrases in clauses for phrase in phrases]
    known = vocabulary.known(typed)
    words, cut = known[:MAX_WORDS], known[MAX_WORDS:]

    notes = []
    unknown = list(dict.fromkeys(word for word in typed if word not in vocabulary))
    listed = [_with_suggestion(word, vocabulary) for word in unknown[:MOST_SUGGESTIONS]]
    symbols = re.findall("[\u2600-\u27bf\U0001f300-\U0001faff]", sentence)
    if ignored := listed + unknown[MOST_SUGGESTIONS:] + list(dict.fromkeys(symbols)):
        notes.append(f"Ignored, because the model does not know them: {', '.join(ignored)}.")
    if negated:
        notes.append(f"Ignored, because the model cannot leave things out: {', '.join(negated)}.")
    if cut:
        notes.append(f"Cut after {MAX_WORDS} words: {' '.join(cut)}.")

    if not _subjects(words, dictionary):
        suited = ((name, _subjects(typed, other)) for name, other in others)
        notes += [
            f"The {name} model draws “{subjects[0]}”. Choose that one."
            for name, subjects in suited
            if subjects
        ]

    hint = f"Try words such as: {_hints(dictionary)}."
    if set(words) <= FUNCTION_WORDS:
        shown = textwrap.shorten(sentence, 60, placeholder="…")
        cause = f"Nothing in “{shown}” can be drawn." if shown else "The sentence is empty."
        raise UserError(" ".join([cause, *notes, hint]))
    concepts = dictionary.concepts_in(words)
    if not concepts and not dictionary.parts.keys() & words:
        notes.append(f"This names nothing that the model knows, so the picture is a guess. {hint}")
    return Reading(sentence, words, concepts, notes)


def _subjects(words: list[str], dictionary: Dictionary) -> list[str]:
    things = [c for c in dictionary.concepts_in(words) if c in dictionary.phrases]
    return things + [word for word in words if dictionary.parts.get(word) == PETALS]


def _without_negations(words: list[str]) -> tuple[list[str], list[str]]:
    """Take out "not red" or "no yellow center": left in, they would draw what they deny."""
    kept: list[str] = []
    negated: list[list[str]] = []
    denying = False
    for word in words:
        if word in NEGATIONS:
            negated.append([])
            denying = True
        elif denying:
            said = [w for w in negated[-1] if w not in FUNCTION_WORDS]
            joins = word in ("and", "but") or (word in CLAUSE_WORDS and negated[-1][-1] != "or")
            denying = not (said and joins)
        (negated[-1] if denying else kept).append(word)
    return kept, [" ".join(phrase) for phrase in negated]


def _with_suggestion(word: str, vocabulary: Vocabulary) -> str:
    near = difflib.get_close_matches(word, vocabulary.words, n=1, cutoff=0.82)
    return f"{word} (did you mean {near[0]}?)" if near else word


def _hints(dictionary: Dictionary) -> str:
    colours = dictionary.main_colours(dictionary.concepts)
    things = sorted(dictionary.things, key=len)
    return ", ".join(colours + (things[:8] or dictionary.general_words[:1]))
