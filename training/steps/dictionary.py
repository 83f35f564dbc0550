"""Algorithm 1, line 1: the concept dictionary, and the vocabulary."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files

from t2i import reading, storage
from t2i.concepts.colour import ColourDetector
from t2i.concepts.dictionary import MAIN_PART, Dictionary
from t2i.errors import UserError
from t2i.text import SPECIAL_WORDS, Vocabulary, tokenize
from training.run_folder import Run

LEXICON = tomllib.loads(files("training").joinpath("lexicon.toml").read_text(encoding="utf-8"))
LEAST_WORD_COUNT = 2  # for a corpus word to get an embedding
LEAST_LEARNT_COUNT = 20  # for a name to be learnt from the corpus alone
TERSE_WORDS = ("a", "an", "and", "with")


def main(run: Run) -> None:
    if run.origin_config:
        dictionary, vocabulary = run.origin_config.dictionary, run.origin_config.vocabulary
    else:
        things = folder_classes(run.photo_names) if "folders" in run.plan.detectors else []
        colours = ColourDetector().classes if "colour" in run.plan.detectors else []
        corpus = [tokenize(sentence) for sentence in run.corpus]
        dictionary = build_dictionary(things, colours, corpus)
        vocabulary = build_vocabulary(dictionary, corpus)
    if unknown := set(run.recipe.favoured) - set(dictionary.concepts):
        raise UserError(
            f"The favoured “{min(unknown)}” is no concept. Choose from: {', '.join(dictionary.concepts)}."
        )
    for example in run.recipe.examples:  # a bad one is refused now, not at the first sample sheet
        reading.read(example, vocabulary, dictionary)
    storage.write_json(run.folder / "dictionary.json", dictionary)
    storage.write_json(run.folder / "vocabulary.json", vocabulary)


def folder_class(photo_name: str) -> str | None:
    """Return the words of a photo's first sub-folder, if it is in one."""
    folder, slash, _ = photo_name.partition("/")
    return " ".join(tokenize(folder)) or None if slash else None


def folder_classes(photo_names: Iterable[str]) -> list[str]:
    return sorted({name for name in map(folder_class, photo_names) if name})


def other_number(word: str) -> str:
    """Return the plural of a singular noun, or the singular of a plural one, by rule."""
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    if word.endswith(("ss", "us", "is", "os", "x", "ch", "sh")):
        return word + "es"
    if word.endswith("s"):
        return word[:-1]
    return word[:-1] + "ies" if word[-1] == "y" and word[-2:-1] not in "aeiou" else word + "s"


def build_dictionary(
    things: Sequence[str], colour_classes: Sequence[str], corpus: Sequence[list[str]]
) -> Dictionary:
    """Join the detectors' classes with the words that name them."""
    names: dict[str, str] = {}
    for thing in things:
        entries = ([key, *others] for key, others in LEXICON["synonyms"].items())
        forms = next((forms for forms in entries if {thing, other_number(thing)} & set(forms)), [thing])
        if other_number(forms[0]) not in names:
            names |= {form: forms[0] for form in forms if form == thing or form not in things}
    families = {
        concept: family
        for concept in names.values()
        for family, members in LEXICON["families"].items()
        if concept.endswith(f" {family}") or concept in members
    }
    names = {family: family for family in families.values()} | names
    general = LEXICON["general_words"]
    parts = {noun: role for role, nouns in LEXICON["parts"].items() for noun in nouns}
    parts |= dict.fromkeys(general, MAIN_PART)
    dictionary = Dictionary(
        concepts=[*colour_classes, *sorted(set(names.values()))],
        phrases={other_number(name): concept for name, concept in names.items()} | names,
        families=families,
        colours={w: name for name, words in LEXICON["colours"].items() for w in [name, *words]},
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


def base_names(dictionary: Dictionary) -> dict[str, str]:
    """Return the phrases without the forms that only differ in number from another."""
    return {
        phrase: concept
        for phrase, concept in dictionary.phrases.items()
        if phrase == concept or phrase in LEXICON["synonyms"].get(concept, [])
    }


def build_vocabulary(dictionary: Dictionary, corpus: Sequence[list[str]]) -> Vocabulary:
    """Give an embedding to what training will see, and read other forms as one of those."""
    counts = Counter(word for words in corpus for word in words)
    aliases = {
        word: colour
        for word, colour in dictionary.colours.items()
        if word != colour and counts[word] < LEAST_LEARNT_COUNT
    }
    needed = [*base_names(dictionary), *dictionary.concepts, *dictionary.colours.values()]
    words = {word for name in [*needed, *TERSE_WORDS, dictionary.general_words[0]] for word in name.split()}
    aliases = {word: colour for word, colour in aliases.items() if word not in words}
    plurals = {other_number(name.split()[-1]): name.split()[-1] for name in base_names(dictionary)}
    aliases |= {p: s for p, s in plurals.items() if p not in words and counts[p] < LEAST_LEARNT_COUNT}
    words |= {w for w, count in counts.items() if count >= LEAST_WORD_COUNT and w not in aliases}
    others = {other_number(word): word for word in sorted(words & dictionary.parts.keys())}
    for form, word in (others | LEXICON["spellings"]).items():
        if word in words and form not in words:
            aliases[form] = word
    return Vocabulary([*SPECIAL_WORDS, *sorted(words)], aliases)
