import itertools

import pytest
from PIL import Image

from t2i.concepts.colour import ColourDetector
from t2i.concepts.detector import Combined, Concept, top_concepts
from t2i.text import tokenize
from tests import drawn
from training.lexicon import flower_dictionary

THINGS = [
    "hot dog",
    "dog",
    "teddy bear",
    "bear",
    "tiger lily",
    "water lily",
    "lotus lotus",
    "red ginger",
    "roses",
]
DICTIONARY = flower_dictionary(THINGS, ColourDetector().classes, [["a", "dog"]] * 20)


@pytest.mark.parametrize(
    ("sentence", "concepts"),
    [
        ("a hot dog and a teddy bear", ["hot dog", "teddy bear"]),  # not cut to the last word
        ("two dogs and some Tiger-Lilies", ["dog", "tiger lily"]),
        ("a waterlily, a lotus and a rose", ["water lily", "lotus", "roses"]),
        ("a crimson lily", ["red petals", "lily"]),
        ("a red ginger", ["red ginger"]),
        ("white petals and a yellow center", ["white petals", "yellow centre"]),
        ("yellow petals and white stamens", ["yellow petals", "white centre"]),
        (
            "petals that are pink and white with a stigma that is yellow",
            ["pink petals", "white petals", "yellow centre"],
        ),
        ("the petals are red and stamens are black", ["red petals", "black centre"]),
        ("red and yellow pointed petals", ["red petals", "yellow petals"]),
        ("this flower is blue with purple spots and green leaves", ["blue petals"]),
    ],
)
def test_words_map_to_concepts_in_their_roles(sentence, concepts):
    assert DICTIONARY.concepts_in(tokenize(sentence)) == concepts


def test_only_listed_families_gather_classes():
    assert DICTIONARY.families == {"tiger lily": "lily", "water lily": "lily"}


def test_only_rare_concepts_are_copied():
    assert "tiger lily" in DICTIONARY.copied
    assert "dog" not in DICTIONARY.copied
    assert DICTIONARY.copy_in(tokenize("a flower with red petals"), "oxeye daisy") == tokenize(
        "an oxeye daisy with red petals"
    )


@pytest.mark.parametrize("family", ["lily", "daisy", "orchid", "tulip", "iris", "poppy", "dahlia"])
def test_shipped_families_stand_for_their_classes(flowers, family):
    assert family in flowers.config.dictionary.families.values()
    assert flowers.read(f"a {family}").concepts == [family]


@pytest.mark.parametrize(("petal", "centre"), list(itertools.product(drawn.PETALS, drawn.CENTRES)))
def test_colour_detector_finds_petals_around_a_centre(petal, centre):
    (found,) = ColourDetector().detect([drawn.flower(petal, centre, size=(400, 300))])
    assert [concept.name for concept in found] == [f"{petal} petals", f"{centre} centre"]
    outer, inner = (concept.box for concept in found)
    assert outer[0] < inner[0] < 210 < inner[2] < outer[2] < 400
    assert outer[1] < inner[1] < 155 < inner[3] < outer[3] < 300


@pytest.mark.parametrize("colour", ["darkgreen", "black"])
def test_colour_detector_invents_nothing(colour):
    assert ColourDetector().detect([Image.new("RGB", (1, 1), colour)]) == [[]]


def test_one_detector_can_veto_the_others():
    class Picky:
        classes = ("dog",)

        def detect(self, images):
            return [[Concept("dog", 0.5)], None]

    first, second = Combined([Picky(), ColourDetector()]).detect([drawn.flower()] * 2)
    assert [concept.name for concept in first] == ["dog", "red petals", "white centre"]
    assert second is None


def test_the_five_most_confident_concepts_are_kept():
    detected = [Concept(name, score) for score, name in enumerate(THINGS)]
    assert [c.name for c in top_concepts(detected, DICTIONARY)] == [
        "roses",
        "red ginger",
        "lotus",
        "water lily",
        "tiger lily",
    ]


@pytest.mark.parametrize(
    "concepts",
    [
        ["siam tulip", "pink petals"],
        ["oxeye daisy", "white petals", "yellow centre"],
        ["yellow petals", "white centre"],
        ["black centre", "blue petals", "orange petals"],
        ["rose"],
    ],
)
def test_captions_mention_exactly_their_concepts(flowers, concepts):
    assert set(flowers.config.dictionary.concepts_in(flowers._writer.write(concepts))) == set(concepts)
