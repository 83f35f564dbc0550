"""Mixes, edits, cycles and novel pairs."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from sklearn.datasets import load_sample_image

from t2i import UserError
from t2i.cli import main
from t2i.dataset import write_dataset
from t2i.pairs import METHODS, SOURCES
from tests.test_model import same
from training.evaluation.colour_judge import main_colours
from training.evaluation.features import extract, thumbnail

DAHLIA = Image.fromarray(load_sample_image("flower.jpg"))


def colours(images):
    return main_colours(*extract(images, [thumbnail]))


def gap(a, b):
    return np.abs(np.asarray(a, int) - np.asarray(b, int)).mean()


def test_the_ends_of_a_strip_are_the_plain_results(flowers):
    sentences = "a red rose", "a white daisy with a yellow center"
    strip = flowers.mix_sentences(*sentences, seed=4)
    assert all(same(strip[i], flowers.generate(sentences[i], seed=4)[0]) for i in (0, -1))
    assert gap(strip[0], strip[1]) < gap(strip[0], strip[-1])


def test_mixed_photos_go_from_one_to_the_other(flowers):
    strip = flowers.mix_photos(DAHLIA, flowers.generate("a purple petunia", seed=0)[0], [0, 1], seed=0)
    assert colours(strip) == ["orange", "purple"]
    assert "purple" in strip[1].info["sentence"]


def test_strength_sets_how_far_variations_stray(flowers):
    same_code, near, far = (flowers.vary(DAHLIA, strength, n=4, seed=0) for strength in (0, 0.3, 1))
    assert sum(map(gap, same_code, near, strict=True)) < sum(map(gap, same_code, far, strict=True))


def test_an_edit_changes_the_colour(flowers):
    assert colours(flowers.edit(DAHLIA, "a purple flower", n=2, seed=0)) == ["purple"] * 2


def test_only_the_sentence_passes_round_a_cycle(flowers):
    steps = flowers.cycle(DAHLIA, rounds=2, seed=3)
    assert [isinstance(step, str) for step in steps] == [False, True, False, True, False]
    assert steps[1] == flowers.describe(DAHLIA)
    assert same(steps[4], flowers.generate(steps[3], seed=4)[0])


def test_a_foreign_photo_is_not_described(flowers):
    with pytest.raises(UserError, match="unlike"):
        flowers.describe(Image.fromarray(load_sample_image("china.jpg")))


@pytest.mark.parametrize(("method", "source"), list(itertools.product(METHODS, SOURCES)))
def test_a_pair_depends_on_its_seed_alone(flowers, method, source):
    *others, last = flowers.pairs(method, source, 3, seed=5)
    (alone,) = flowers.pairs(method, source, 1, seed=7)
    assert (alone.text, alone.origin) == (last.text, last.origin)
    assert same(alone.image, last.image)
    assert not same(others[0].image, last.image)


def test_prototypes_can_be_limited_to_a_concept(flowers):
    pairs = flowers.pairs("prototype", "image", 3, seed=0, concept="Sunflowers")
    assert all("sunflower" in text for pair in pairs for text in pair.origin["prototypes"])


@pytest.mark.parametrize("limit", [{"concept": "zebra"}, {"cluster": 1}])
def test_a_wrong_limit_is_refused_at_once(flowers, limit):
    with pytest.raises(UserError):
        flowers.pairs("prototype", "image", 1, **limit)


def test_the_pairs_command_writes_a_data_set_and_overwrites_nothing(tmp_path):
    command = ["pairs", "--method", "density", "--source", "text", "-n", "3", "--out", str(tmp_path)]
    assert main(command) == 0
    assert main(command) == 2
    coco = COCO(tmp_path / "captions.json")
    lines = [json.loads(line) for line in (tmp_path / "metadata.jsonl").read_text().splitlines()]
    assert len(lines) == 3
    for i, line in enumerate(lines):
        assert coco.imgToAnns[i][0]["caption"] == line["text"]
        assert (tmp_path / "images" / coco.imgs[i]["file_name"]).samefile(tmp_path / line["file_name"])
        assert "cluster" in line


def test_a_stopped_data_set_is_whole(flowers, tmp_path):
    def stopping():
        yield from flowers.pairs("density", "image", 2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset(stopping(), tmp_path)
    assert len(COCO(tmp_path / "captions.json").imgs) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "files"),
    [
        (["mix", "a rose", "a lily", "--share", "0.2", "0.8"], 0, 2),
        (["mix", "photo.png", "photo.png", "--share", "0.5"], 0, 1),
        (["vary", "photo.png", "-n", "2"], 0, 2),
        (["edit", "photo.png", "a white flower"], 0, 1),
        (["cycle", "a red rose", "--rounds", "2"], 0, 2),
        (["cycle", "red rose.jpg"], 2, 0),
        (["mix", "a rose", "photo.png"], 2, 0),
        (["vary", "photo.png", "--strength", "2"], 2, 0),
    ],
)
def test_commands(tmp_path, monkeypatch, arguments, status, files):
    monkeypatch.chdir(tmp_path)
    DAHLIA.save("photo.png")
    assert main([*arguments, "--model=flowers"]) == status
    assert len(list(tmp_path.glob("outputs/*.png"))) == files
