import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

import t2i
from t2i import UserError, WordsIgnored, devices, storage
from t2i.cli import main
from training.evaluation.colour_judge import NAMES, main_colours
from training.evaluation.features import extract, thumbnail


def same(a, b):
    """To within rounding, which is coarser in bfloat16."""
    gap = np.abs(np.asarray(a, int) - np.asarray(b, int))
    return gap.mean() < 1.5 if devices.has_bfloat16(devices.best_device()) else gap.max() <= 1


def test_an_image_does_not_depend_on_its_batch(flowers):
    sentences = ["a sunflower", "this flower has long pink petals and a yellow center", "rose"]
    batch = flowers.generate(sentences, n=2, seed=10)
    assert [image.info["seed"] for image in batch] == list(range(10, 16))
    for index, image in enumerate(batch):
        assert (image.size, image.mode) == ((256, 256), "RGB")
        assert same(image, flowers.generate(sentences[index // 2], seed=10 + index)[0])
    assert not same(batch[0], batch[1])


def test_case_and_punctuation_do_not_matter(flowers):
    assert same(*(flowers.generate(s, seed=1)[0] for s in ("a red rose", " A Red, ROSE!! ")))


def test_ignored_words_give_a_warning(flowers):
    with pytest.warns(WordsIgnored, match="xylophone"):
        flowers.generate("a xylophone rose")


@pytest.mark.parametrize(
    "settings", [{"n": 0}, {"seed": -1}, {"seed": 2**32}, {"seed": 0.5}, {"guidance": float("nan")}]
)
def test_bad_settings_are_refused(flowers, settings):
    with pytest.raises(UserError):
        flowers.generate("a rose", **settings)


def test_the_shipped_model_draws_the_colour_asked_for(flowers):
    images = flowers.generate([f"a flower with {name} petals" for name in NAMES], n=4, seed=0)
    seen = main_colours(*extract(images, [thumbnail]))
    assert np.mean(np.array(seen) == np.repeat(NAMES, 4)) >= 0.75


def test_explain_shows_the_same_image_and_attention_on_the_flower(flowers):
    inside = flowers.explain("a red flower", seed=3)
    assert [stage.width for stage in inside.stages] == [64, 128, 256]
    assert same(inside.stages[-1], flowers.generate("a red flower", seed=3)[0])
    pixels, attention = np.asarray(inside.stages[0], int), dict(inside.attention)["red"]
    red = pixels[..., 0] > pixels[..., 1] + 80
    assert attention[red].mean() > 3 * attention[~red].mean()


def test_bfloat16_gives_nearly_the_same_picture(flowers, monkeypatch):
    pictures = []
    for answer in (False, True):
        monkeypatch.setattr(devices, "has_bfloat16", lambda device, answer=answer: answer)
        pictures.append(np.asarray(flowers.generate("a sunflower", seed=0)[0], int))
    assert 0 < np.abs(pictures[0] - pictures[1]).mean() < 3


def test_caption_of_a_real_flower(flowers):
    caption = flowers.caption(Image.fromarray(load_sample_image("flower.jpg")))
    petals = next(concept for concept in caption.concepts if concept.name == "orange petals")
    assert petals.box[0] < 300 < petals.box[2] <= 640
    assert set(flowers.read(caption.text).concepts) == {concept.name for concept in caption.concepts}


def test_a_photo_of_something_else_gets_no_caption(flowers):
    caption = flowers.caption(Image.fromarray(load_sample_image("china.jpg")))
    assert (caption.text, caption.concepts) == ("", [])
    assert "unlike" in caption.note


def test_offline_generating_works_lightly_and_captioning_says_why_not(spawn, tmp_path):
    script = (
        "import sys, t2i; model = t2i.load(); (image,) = model.generate('a zebra');"
        "print({'nltk', 'transformers', 'timm', 'sklearn', 'gradio', 'training'} & set(sys.modules));"
        "model.caption(image)"
    )
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    out, err = spawn("-c", script, env=offline, stdout=subprocess.PIPE, stderr=subprocess.PIPE).communicate()
    assert out == "set()\n"
    assert "needs facebook/detr-resnet-50" in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("prior.safetensors", lambda data: data[:5000], "cut off"),
        ("config.json", lambda data: data[:500], "damaged"),
        ("config.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'), "Upgrade"),
        ("config.json", lambda data: data.replace(b'"noise": 64', b'"noise": 8'), "does not fit"),
    ],
)
def test_a_damaged_model_folder_is_named(flowers, tmp_path, file, change, message):
    folder = shutil.copytree(flowers.folder, tmp_path / "model")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(UserError, match=message):
        t2i.load(folder)


def test_weights_keep_to_their_size_limits():
    sizes = [path.stat().st_size for path in storage.SHIPPED.rglob("*") if path.is_file()]
    assert max(sizes) < 16e6
    assert sum(sizes) < 45e6


def test_the_command_line_gives_the_same_images(flowers, tmp_path, capsys):
    (tmp_path / "s.txt").write_text("a red rose\n\na xylophone daisy\n")
    options = ["-n", "2", "--seed", "5", "--out", str(tmp_path), "--model", "flowers"]
    assert main(["generate", "--file", str(tmp_path / "s.txt"), *options]) == 0
    out, err = capsys.readouterr()
    assert "xylophone" in err
    for path, expected in zip(
        out.splitlines(), flowers.generate(["a red rose", "a daisy"], 2, 5), strict=True
    ):
        with Image.open(path) as saved:
            assert same(saved, expected)
            assert saved.text["seed"] == str(expected.info["seed"])


def test_the_command_line_captions_past_a_bad_file(tmp_path, capsys):
    Image.fromarray(load_sample_image("flower.jpg")).save(tmp_path / "good.png")
    photos = [str(tmp_path / name) for name in ("gone.jpg", "good.png")]
    assert main(["caption", "--json", "--model=flowers", *photos]) == 2
    out, err = capsys.readouterr()
    assert "gone.jpg" in err
    assert "orange" in json.loads(out)["text"]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["generate"],
        ["generate", ""],
        ["generate", "rose", "--model", "nowhere"],
        ["generate", "--file", "nowhere"],
    ],
)
def test_a_mistake_gives_one_line_and_status_2(arguments, capsys):
    assert main(arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
