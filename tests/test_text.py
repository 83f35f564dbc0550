import pytest
from hypothesis import given
from hypothesis import strategies as st

from t2i import UserError
from t2i.text import MAX_WORDS, read_sentences, tokenize


def test_case_punctuation_and_accents_vanish():
    assert tokenize("“Colt\u2019s-foot”, RÉD bird.") == ["colts", "foot", "red", "bird"]


@given(st.text())
def test_any_sentence_is_read_or_refused(flowers, sentence):
    try:
        words = flowers.read(sentence + " red").words
    except UserError as error:
        words = str(error).split("Try words such as: ")[1].strip(".").replace(",", "").split()
    assert words
    assert all(word in flowers.config.vocabulary for word in words)


@pytest.mark.parametrize("content", [b"a rose\nan iris", b"\xef\xbb\xbfa rose\r\n\r\n {} \r\nan iris \r\n"])
def test_sentence_files_as_people_save_them(tmp_path, content):
    (tmp_path / "s.txt").write_bytes(content)
    assert read_sentences(tmp_path / "s.txt") == ["a rose", "an iris"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "s.txt").write_text("a rosé", encoding)
    with pytest.raises(UserError, match="not UTF-8"):
        read_sentences(tmp_path / "s.txt")


def test_unknown_words_are_named_with_a_suggestion(flowers):
    reading = flowers.read("a yelow rose xylophone 🌹")
    assert reading.words == ["a", "rose"]
    assert "yelow (did you mean yellow?), xylophone, 🌹" in reading.notes[0]


def test_cut_words_are_named(flowers):
    reading = flowers.read("red " * MAX_WORDS + "white lily")
    assert len(reading.words) == MAX_WORDS
    assert reading.notes == [f"Cut after {MAX_WORDS} words: white lily."]


@pytest.mark.parametrize("sentence", ["", "  ?! ", "xylophone", "a dog on the sofa", "красная роза"])
def test_nothing_to_draw_lists_known_words(flowers, sentence):
    with pytest.raises(UserError, match=r"Try words such as: red, .*rose"):
        flowers.generate(sentence)


@pytest.mark.parametrize(
    ("sentence", "concepts", "left_out"),
    [
        ("a flower that is not red", [], "not red"),
        ("a rose that isn't red or pink but white", ["rose", "white petals"], "isnt red or pink"),
        ("a white daisy without a yellow center", ["white petals", "daisy"], "without a yellow center"),
        ("not red, a white lily", ["white petals", "lily"], "not red"),
        ("no leaves, white lily", ["white petals", "lily"], "no leaves"),
    ],
)
def test_a_denied_concept_is_not_drawn(flowers, sentence, concepts, left_out):
    reading = flowers.read(sentence)
    assert reading.concepts == concepts
    assert reading.notes[-1].endswith(f": {left_out}.")


def test_known_words_without_a_concept_get_a_hint(flowers):
    assert "the picture is a guess" in flowers.read("a large dog").notes[-1]


def test_a_huge_sentence_is_refused(flowers):
    with pytest.raises(UserError, match="10000 characters"):
        flowers.read("rose " * 2000)
