import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from t2i import UserError, images
from t2i.images import read_image, save_png
from tests import drawn

CLEAN = drawn.flower(size=(160, 96))


def distance(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("HEIF", "RGB"), ("WEBP", "RGB"), ("JPEG", "CMYK"), ("GIF", "RGB"), ("AVIF", "RGB"), ("PNG", "P")],
)
def test_formats_are_told_by_content(tmp_path, kind, mode):
    pillow_heif.register_heif_opener()
    CLEAN.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "é photo.JPG", kind, quality=95)
    assert distance(read_image(tmp_path / "é photo.JPG"), CLEAN) < 5


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_rotation_is_undone_once(tmp_path, kind):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[274] = 6
    CLEAN.rotate(90, expand=True).save(tmp_path / "photo", kind, exif=exif.tobytes(), quality=95)
    assert distance(read_image(read_image(tmp_path / "photo")), CLEAN) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0garbage!", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0MM"])
def test_broken_exif_is_passed_over(tmp_path, kind, exif):
    CLEAN.save(tmp_path / "photo", kind, exif=exif, quality=95)
    assert distance(read_image(tmp_path / "photo"), CLEAN) < 5


def test_an_animation_gives_its_first_frame(tmp_path):
    CLEAN.save(tmp_path / "clip.gif", save_all=True, append_images=[Image.new("RGB", CLEAN.size)])
    assert distance(read_image(tmp_path / "clip.gif"), CLEAN) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_as_pillow_reads_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    CLEAN.save(tmp_path / "photo.png", exif=exif)
    with Image.open(tmp_path / "photo.png") as saved:
        assert distance(read_image(tmp_path / "photo.png"), ImageOps.exif_transpose(saved)) == 0


def test_transparency_becomes_white():
    assert read_image(Image.new("RGBA", (2, 2), (255, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / "grey.png")
    assert read_image(tmp_path / "grey.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(("length", "cause"), [(0, "not an image"), (900, "truncated")])
def test_a_broken_file_is_named(tmp_path, length, cause):
    path = tmp_path / "cut.jpg"
    CLEAN.save(path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UserError, match=rf"cut\.jpg.*{cause}"):
        read_image(path)


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    CLEAN.save(tmp_path / "big.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="million pixels"):
        read_image(tmp_path / "big.png")


def test_a_png_keeps_its_settings_and_overwrites_nothing(tmp_path):
    image = CLEAN.copy()
    image.info.update(sentence="../a “röse” 🌹", seed=7, guidance=2.0, model="flowers")
    first, second = save_png(image, tmp_path), save_png(image, tmp_path)
    assert first != second
    assert first.parent == second.parent == tmp_path
    with Image.open(first) as saved:
        assert saved.text == {
            "sentence": "../a “röse” 🌹",
            "seed": "7",
            "guidance": "2.0",
            "model": "flowers",
        }
