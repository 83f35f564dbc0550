"""The real server, through a real browser and through its API."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from gradio_client import Client, handle_file
from PIL import Image
from playwright.sync_api import expect
from sklearn.datasets import load_sample_image

from benchmarks.server import CHROMIUM, browsing, serving
from t2i.images import save_png
from t2i.ui import app
from t2i.ui.drawing import with_concepts
from tests.test_images import distance
from tests.test_model import same

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(tmp_path_factory, trained):
    with serving(tmp_path_factory.mktemp("app"), "--model=flowers", f"--model={trained}") as (address, _):
        yield address


@pytest.fixture
def client(url, tmp_path):
    return Client(url, verbose=False, analytics_enabled=False, download_files=tmp_path)


@pytest.fixture
def page(url, request, tmp_path):
    """SCREENSHOTS=folder keeps a picture of how each test left the page."""
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    outside = []
    with browsing() as page:
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1)"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(url)
        yield page
        page.screenshot(
            path=Path(os.environ.get("SCREENSHOTS", tmp_path), f"{request.node.name}.png"), full_page=True
        )
    assert outside == []


def test_generate_tab(page, flowers):
    box = page.locator("#sentence input, #sentence textarea")
    box.press("Enter")
    expect(page.locator("#notes")).to_contain_text("Try words such as")

    box.fill("<b>xylophone</b> ${77*77} {{x}}")
    box.press("Enter")
    expect(page.locator("#notes")).to_contain_text("<b>xylophone</b> ${77*77} {{x}}")

    page.get_by_role("button", name=flowers.config.examples[1], exact=True).click()
    expect(page.locator("#gallery img")).to_have_count(4)
    expect(page.locator("#details")).to_contain_text(flowers.config.examples[1].split()[-1])

    page.get_by_text("Advanced").click()
    page.get_by_label("Seed", exact=True).fill("40")
    box.fill("A white daisy with a yellow center, qwerty!")
    box.press("Enter")
    expect(page.locator("#notes")).to_contain_text("qwerty")
    expect(page.locator("#details")).to_contain_text("seed 40")
    page.locator("#gallery img").nth(2).click()
    expect(page.locator("#details")).to_contain_text("seed 42")
    words = "a white daisy with a yellow center"
    expect(page.locator("#details figcaption")).to_have_text(["64 px", "128 px", "256 px", *words.split()])
    with page.expect_download() as download:
        page.get_by_text("Download seed 42").click()
    with Image.open(download.value.path()) as saved:
        assert saved.text["seed"] == "42"
        assert same(saved, flowers.generate(words, seed=42)[0])


def test_caption_tab(page, tmp_path):
    page.get_by_role("tab", name="Caption").click()
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "temple.jpg")
    page.locator("#photo input[type=file]").set_input_files(tmp_path / "temple.jpg")
    expect(page.locator("#caption-notes")).to_contain_text("unlike")
    expect(page.locator("#caption textarea")).to_have_value("")

    page.locator(".gallery-item:visible").first.click()
    expect(page.locator("#caption textarea")).to_have_value(re.compile("orange"))
    expect(page.locator("#caption-gallery img")).to_have_count(4)
    expect(page.locator("#drawn img")).to_be_visible()


def test_a_dropped_png_restores_its_settings(page, flowers, tmp_path):
    page.get_by_text("Advanced").click()
    path = save_png(flowers.generate("A yellow iris!", seed=9, guidance=3)[0], tmp_path)
    page.locator("#restore input[type=file]").set_input_files(path)
    expect(page.get_by_label("Seed", exact=True)).to_have_value("9")
    expect(page.locator("#sentence input, #sentence textarea")).to_have_value("A yellow iris!")
    expect(page.get_by_label("number input for Guidance")).to_have_value("3")


@pytest.mark.parametrize(
    ("tab", "tool", "name", "count"),
    [
        ("Remix", "More like this", "vary", 4),
        ("Remix", "Same layout, new sentence", "edit", 4),
        ("Remix", "Mix sentences", "mix_sentences", 8),
        ("Remix", "Mix photos", "mix_photos", 8),
        ("Explore", "Novel pairs", "pairs", 8),
        ("Explore", "Cycle", "cycle", 4),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_each_tools_first_example_works(page, tab, tool, name, count):
    page.get_by_role("tab", name=tab, exact=True).click()
    page.get_by_role("tab", name=tool, exact=True).click()
    page.locator(f"#{name}-examples").locator(".gallery-item").first.click()
    expect(page.locator(f"#{name} img")).to_have_count(count)


def test_each_model_has_a_page_with_its_examples(page, client):
    page.get_by_role("link", name="run", exact=True).click()
    page.get_by_role("button", name="a blue tulip", exact=True).click()
    expect(page.locator("#gallery img")).to_have_count(4)
    expect(page.get_by_role("link", name="flowers", exact=True)).to_be_visible()
    tiles, _ = client.predict("a tulip", 1, 0, api_name="/generate_1")
    with Image.open(tiles[0]["image"]) as saved:
        assert saved.text["model"] == "run"


def test_api(client, flowers):
    tiles, _ = client.predict("a red rose", 2, 7, api_name="/generate")
    for tile, expected in zip(tiles, flowers.generate("a red rose", 2, 7), strict=True):
        with Image.open(tile["image"]) as saved:
            assert same(saved, expected)
            assert tile["caption"] == f"seed {saved.text['seed']}"
    with pytest.raises(Exception, match="16"):
        client.predict("a red rose", 17, api_name="/generate")
    assert "Keep to 2000" in client.predict("a red rose " * 1000, api_name="/generate")[1]


def test_odd_photos_reach_our_reader_through_the_server(client, flowers, tmp_path):
    pillow_heif.register_heif_opener()
    photo = Image.fromarray(load_sample_image("flower.jpg"))
    turn, clear, white = Image.Exif(), photo.convert("RGBA"), photo.copy()
    turn[274] = 6
    clear.paste((0, 0, 0, 0), (0, 0, 60, 427))
    white.paste("white", (0, 0, 60, 427))
    grey = photo.convert("L")
    cases = {  # name: what is saved, how, and the clean picture
        "phone.jpg": (photo, {"format": "HEIF", "enc_params": {"preset": "ultrafast"}}, photo),
        "Turnéd photo.JPG": (photo.rotate(90, expand=True), {"exif": turn}, photo),
        "broken exif.jpg": (photo, {"exif": b"Exif\0\0garbage!"}, photo),
        "print.jpg": (photo.convert("CMYK"), {}, photo),
        "web.avif": (photo, {"speed": 10}, photo),
        "clip.webp": (photo, {"save_all": True, "append_images": [grey]}, photo),
        "cut out.png": (clear, {}, white),
        "deep.png": (Image.fromarray(np.asarray(grey, np.uint16) * 257), {}, grey.convert("RGB")),
    }
    for name, (saved, options, clean) in cases.items():
        saved.save(tmp_path / name, quality=98, **options)
        drawn, text, *_ = client.predict(handle_file(tmp_path / name), api_name="/caption")
        concepts = flowers.caption(clean).concepts
        colours = {c.name for c in concepts if c.box}  # this dahlia's species is a close call
        assert colours <= set(flowers.config.dictionary.concepts_in(text.split())), name
        assert distance(Image.open(drawn), with_concepts(clean, concepts)) < 6, name


def test_bad_uploads_are_named_or_refused(client, tmp_path):
    (tmp_path / "empty.jpg").touch()
    Image.new("1", (10_000, 8_100)).save(tmp_path / "vast.png")
    for name, cause in (("empty.jpg", "it is empty"), ("vast.png", "it has more than 80 million")):
        message = client.predict(handle_file(tmp_path / name), api_name="/caption")[4]
        assert f"Cannot read {name}: {cause}" in message
    (tmp_path / "heavy.jpg").write_bytes(bytes(53_000_000))
    with pytest.raises(ValueError, match="maximum file size"):
        client.predict(handle_file(tmp_path / "heavy.jpg"), api_name="/caption")


def test_old_files_are_deleted_and_examples_stay(flowers, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "served"))
    monkeypatch.setattr(app, "CACHE_SECONDS", 6)
    page = app.build([flowers])
    examples = set(tmp_path.glob("served/*/*"))
    try:
        _, address, _ = page.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
        client = Client(address, verbose=False, analytics_enabled=False, download_files=False)
        client.predict(handle_file(next(path for path in examples if "seed0" in path.name)), api_name="/vary")
        assert len(set(tmp_path.glob("served/*/*")) - examples) >= 4
        deadline = time.monotonic() + 30
        while set(tmp_path.glob("served/*/*")) - examples and time.monotonic() < deadline:
            time.sleep(0.2)
        assert set(tmp_path.glob("served/*/*")) == examples
    finally:
        page.close()
