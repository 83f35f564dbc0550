"""Photos and sentences as people have them."""

import json

import pytest

from t2i import UserError, storage
from training import coco, detectors, recipes
from training.inputs import gather


@pytest.fixture
def download(tmp_path):
    """COCO's layout, and the same captions as Oxford's folder of text files."""
    (tmp_path / "train2014").mkdir()
    (tmp_path / "text_c10" / "class_1").mkdir(parents=True)
    images = [{"id": i, "file_name": f"COCO_{i:03d}.jpg"} for i in range(100)]
    notes = [
        {"id": 2 * i + k, "image_id": i, "caption": f"caption {k} of {i:03d} \n"}
        for i in range(100)
        for k in (0, 1)
    ]
    (tmp_path / "captions.json").write_text(json.dumps({"images": images, "annotations": notes}))
    for i in range(100):
        (tmp_path / "train2014" / f"COCO_{i:03d}.jpg").touch()
        text = f"\ufeffcaption 0 of {i:03d}\r\n\r\ncaption 1 of {i:03d}\r\n"
        (tmp_path / "text_c10" / "class_1" / f"COCO_{i:03d}.txt").write_text(text, encoding="utf-8")
    (tmp_path / "text_c10" / "._COCO_000.txt").write_bytes(b"\0\5\26\7")
    return tmp_path


@pytest.mark.parametrize("source", ["captions.json", "text_c10"])
def test_no_photo_meets_its_own_caption(download, source):
    inputs = gather(download / "train2014", download / source, paired=False)
    shown, described = {name[5:8] for name in inputs.photos}, {line[-3:] for line in inputs.corpus}
    assert (len(shown), len(described), inputs.set_aside) == (60, 40, 40)  # as 50,000 to 32,783
    assert not shown & described
    assert not inputs.captions
    assert inputs == gather(download / "train2014", download / "captions.json", paired=False)


def test_real_pairs_come_only_when_asked_for(download):
    inputs = gather(download / "train2014", download / "captions.json", paired=True)
    assert len(inputs.photos) == 100
    assert inputs.captions["COCO_007.jpg"] == ["caption 0 of 007", "caption 1 of 007"]


def test_ready_boxes_are_moved_into_the_central_square(tmp_path):
    file = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 300, "height": 100}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 7, "bbox": [125, 0, 50, 50], "score": 0.5}],
        "categories": [{"id": 7, "name": "dog"}],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(file))
    ((dog,),) = coco.read_boxes(tmp_path / "boxes.json").by_photo.values()
    assert (dog.name, dog.score, dog.box) == ("dog", 0.5, (0.25, 0, 0.75, 0.5))
    with pytest.raises(UserError, match="format for captions"):
        coco.read_captions(tmp_path / "boxes.json")


def test_the_default_detector_suits_the_corpus():
    assert detectors.default(["red petals", "a tall flower"], has_folders=True) == ["colour", "folders"]
    assert detectors.default(["a dog", "a bus", "a cat", "flowers in a vase"], has_folders=False) == [
        "objects"
    ]


def test_settings_come_from_a_file_and_then_the_command(tmp_path):
    (tmp_path / "mine.toml").write_text(
        "\ufeffbatch = 8\r\nseed = 3\r\n[sizes]\r\nwidth = 16\r\n", encoding="utf-8"
    )
    (tmp_path / "more.toml").write_text("batch = 12\nseed = 5\n")
    recipe = recipes.choose("paper", ["seed=4"], [tmp_path / "mine.toml", tmp_path / "more.toml"])
    assert (recipe.batch, recipe.seed, recipe.sizes.width, recipe.damsm_weight) == (12, 4, 16, 50)
    (tmp_path / "mine.toml").write_text("[sizes]\nwidht = 16\n")
    with pytest.raises(UserError, match=r"sizes\.width"):
        recipes.choose("paper", [], [tmp_path / "mine.toml"])


@pytest.mark.parametrize(
    ("name", "files"), [("scenes", ["settings.toml", "long.toml"]), ("flowers", ["settings.toml"])]
)
def test_the_shipped_settings_are_those_that_the_models_ended_with(name, files):
    folder = storage.SHIPPED / name
    recipe, config = recipes.choose("fast", [], [folder / f for f in files]), storage.read_config(folder)
    weights = {key: value for key, value in config.training.settings.items() if key.endswith("_weight")}
    assert {key: getattr(recipe, key) for key in weights} == weights
    assert recipe.sizes == config.sizes
