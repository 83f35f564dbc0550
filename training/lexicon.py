"""From the detectors' classes, the corpus and the files in lexicons/ to a dictionary and a vocabulary."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from t2i.concepts.captions import JOINING_WORDS
from t2i.concepts.dictionary import Dictionary
from t2i.concepts.grammar import PETALS, SUBJECT
from t2i.concepts.scene import ATTRIBUTES
from t2i.text import SPECIAL_WORDS, Vocabulary, tokenize

Lexicon = dict[str, Any]
Corpus = Sequence[list[str]]
FLOWERS, SCENES = (
    tomllib.loads(files("training").joinpath("lexicons", name).read_text(encoding="utf-8"))
    for name in ("flowers.toml", "scenes.toml")
)
LEAST_WORD_COUNT = 2  # for a corpus word to get an embedding
LEAST_LEARNT_COUNT = 20  # for a name to be learnt from the corpus alone
LEAST_COLOUR_SHARE = 0.003  # of a thing's mentions, for a colour to be one that it can have


def other_number(word: str) -> str:
    """Return the plural of a singular noun, or the singular of a plural one, by rule."""
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes", "buses")):
        return word[:-2]
    if word.endswith(("ss", "us", "is", "os", "x", "ch", "sh")):
        return word + "es"
    if word.endswith("s"):
        return word[:-1]
    return word[:-1] + "ies" if word[-1] == "y" and word[-2:-1] not in "aeiou" else word + "s"


def _names(things: Sequence[str], lexicon: Lexicon) -> dict[str, str]:
    """Return each name of each class, and its concept."""
    names: dict[str, str] = {}
    entries = [[key, *others] for key, others in lexicon["synonyms"].items()]
    for thing in things:
        forms = next((forms for forms in entries if {thing, other_number(thing)} & set(forms)), [thing])
        if other_number(forms[0]) not in names:
            names |= {form: forms[0] for form in forms if form == thing or form not in things}
    return names


def _colours(lexicon: Lexicon) -> dict[str, str]:
    return {word: name for name, words in lexicon["colours"].items() for word in [name, *words]}


def flower_dictionary(things: Sequence[str], colour_classes: Sequence[str], corpus: Corpus) -> Dictionary:
    names = _names(things, FLOWERS)
    families = {
        concept: family
        for concept in names.values()
        for family, members in FLOWERS["families"].items()
        if concept.endswith(f" {family}") or concept in members
    }
    names = {family: family for family in families.values()} | names
    general = FLOWERS["general_words"]
    parts = {noun: role for role, nouns in FLOWERS["parts"].items() for noun in nouns}
    parts |= dict.fromkeys(general, PETALS)
    dictionary = Dictionary(
        concepts=[*colour_classes, *sorted(set(names.values()))],
        phrases={other_number(name): concept for name, concept in names.items()} | names,
        families=families,
        colours=_colours(FLOWERS),
        parts={
            form: "" if role == "other" else role
            for noun, role in parts.items()
            for form in (noun, other_number(noun))
        },
        general_words=general + [other_number(word) for word in general],
        copied=[],
    )
    uses = Counter(concept for words in corpus for concept in dictionary.concepts_in(words))
    rare = sorted({concept for concept in names.values() if uses[concept] < LEAST_LEARNT_COUNT})
    return replace(dictionary, copied=rare)


def _is_place(name: str) -> bool:
    last = name.split()[-1]
    kinds = [kind for kind, others in SCENES["synonyms"].items() if name in others]
    return any(word in SCENES["places"] for word in (last, other_number(last), *" ".join(kinds).split()))


def scene_dictionary(
    objects: Sequence[str], folders: Sequence[str], corpus: Corpus, attributes: bool = True
) -> Dictionary:
    """A sub-folder that names none of the detector's objects is a place, or a thing of its own."""
    names = _names([" ".join(words) for words in map(tokenize, objects) if words], SCENES)
    known = {*names, *map(other_number, names), *(SCENES["plurals"].get(name) for name in names)}
    unknown = (name for name in folders if name not in known)
    own = _names([n if _is_place(n) else min(n, other_number(n), key=len) for n in unknown], SCENES)
    coloured = set(names.values()) - set(SCENES["colourless"])
    names = own | names
    concepts = [*(ATTRIBUTES if attributes else ()), *sorted(set(names.values()))]
    names = dict.fromkeys(SCENES["other_things"], "") | {c: c for c in names.values()} | names
    plurals = {name: SCENES["plurals"].get(name) or other_number(name) for name in names}
    places = sorted(filter(_is_place, set(own.values())))
    dictionary = Dictionary(
        concepts=concepts,
        phrases={plurals[name]: concept for name, concept in names.items()} | names,
        families={},
        colours=_colours(SCENES),
        parts={},
        general_words=[],
        copied=[],
        main_part=SUBJECT,
        plurals=plurals,
        places={place: SCENES["prepositions"].get(place, "in") for place in places},
        colours_of={thing: [] for thing in sorted(coloured)},
    )
    # The corpus knows red buses and no green cows, so grass in a cow's box gives no colour.
    uses = Counter((m.concept, m.of) for words in corpus for m in dictionary.mentions(words))
    for thing, colours in dictionary.colours_of.items():
        least = max(LEAST_WORD_COUNT, LEAST_COLOUR_SHARE * uses[thing, None])
        colours += [c for c in SCENES["colours"] if c != thing and uses[f"{c} {SUBJECT}", thing] >= least]
    return dictionary


def base_names(dictionary: Dictionary) -> dict[str, str]:
    """Return the phrases without the forms that only differ in number from another."""
    synonyms = (SCENES if dictionary.for_scenes else FLOWERS)["synonyms"]
    return {
        phrase: concept
        for phrase, concept in dictionary.phrases.items()
        if phrase == concept or phrase in synonyms.get(concept, [])
    }


def build_vocabulary(dictionary: Dictionary, corpus: Corpus, most: int) -> Vocabulary:
    """Give an embedding to what training will see, and read other forms as one of those.

    Beside the names of concepts, the `most` commonest words of the corpus are kept.
    """
    counts = Counter(word for words in corpus for word in words)
    names = base_names(dictionary)
    needed = [*dictionary.things, *dictionary.colours.values(), *JOINING_WORDS, *dictionary.general_words[:1]]
    forms = dict(dictionary.colours)  # each is read as the other word unless the corpus teaches it
    if dictionary.for_scenes:
        plurals = dictionary.plurals
        needed += [*dictionary.places.values(), *(plurals[thing] for thing in dictionary.things)]
        forms |= {plurals[name]: plurals[concept] for name, concept in names.items()} | names
        forms = {form: word for form, word in forms.items() if " " not in form + word}
        needed += [
            phrase for phrase, concept in dictionary.phrases.items() if concept and phrase not in forms
        ]
    else:
        needed += [*names, *dictionary.concepts]
        forms |= {other_number(name.split()[-1]): name.split()[-1] for name in names}
    words = {word for name in needed for word in name.split()}
    aliases = {f: word for f, word in forms.items() if f not in words and counts[f] < LEAST_LEARNT_COUNT}
    words |= {w for w, count in counts.most_common(most) if count >= LEAST_WORD_COUNT and w not in aliases}
    words |= forms.keys() - aliases.keys()
    nouns = dictionary.parts.keys() if dictionary.parts else {w for w in words if other_number(w) in counts}
    others = {other_number(word): word for word in sorted(words & nouns) if len(word) > 2}
    for form, word in (others | (SCENES if dictionary.for_scenes else FLOWERS)["spellings"]).items():
        if word in words and form not in words:
            aliases.setdefault(form, word)
    return Vocabulary([*SPECIAL_WORDS, *sorted(words)], aliases)


def extended(
    dictionary: Dictionary, vocabulary: Vocabulary, folders: Sequence[str]
) -> tuple[Dictionary, Vocabulary]:
    """Add the sub-folders that a model has no concept for. Old words and concepts keep their numbers."""
    names = [name for name in folders if not dictionary.concept_of(name)]
    new = scene_dictionary([], names, []) if dictionary.for_scenes else flower_dictionary(names, [], [])
    phrases = new.phrases | {phrase: concept for phrase, concept in dictionary.phrases.items() if concept}
    added = [concept for concept in new.things if concept not in dictionary.index]
    if not added:
        return dictionary, vocabulary
    dictionary = replace(
        dictionary,
        concepts=dictionary.concepts + added,
        phrases=phrases,
        families=new.families | dictionary.families,
        copied=dictionary.copied + [concept for concept in added if concept in new.copied],
        plurals=new.plurals | dictionary.plurals,
        places=new.places | dictionary.places,
    )
    own = build_vocabulary(new, [], 0)
    words = vocabulary.words + [word for word in own.words if word not in vocabulary]
    aliases = {
        form: vocabulary.aliases.get(word, word) for form, word in own.aliases.items() if form not in words
    }
    return dictionary, Vocabulary(words, aliases | vocabulary.aliases)
