"""Every kind of file gives what its plain RGB twin gives."""

import numpy as np
import pytest
from PIL import Image
from scenes import scene

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.decoding import read_square, upright_size

PICTURE = Image.fromarray(scene(np.random.default_rng(3))[0]).resize((320, 240))
# What to do to an upright picture so that each EXIF orientation sets it right again.
STORED_AS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def gap(tmp_path, image, name, twin, **options):
    image.save(tmp_path / name, **options)
    twin.convert("RGB").save(tmp_path / "twin.png")
    return np.abs(
        read_square(tmp_path / name, 40) - read_square(tmp_path / "twin.png", 40).astype(int)
    ).mean()


@pytest.mark.parametrize(
    "suffix", ["jpg", "JPEG", "png", "webp", "avif", "heic", "tif", "bmp", "gif"]
)
def test_formats(tmp_path, suffix):
    assert gap(tmp_path, PICTURE, f"a.{suffix}", PICTURE) < 3


@pytest.mark.parametrize(
    ("mode", "name"),
    [("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("LAB", "a.tif"), ("P", "a.png"), ("RGBA", "a.png")],
)
def test_colour_modes(tmp_path, mode, name):
    assert gap(tmp_path, PICTURE.convert(mode), name, PICTURE) < 3


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_and_sixteen_bits(tmp_path, name):
    grey = PICTURE.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert [gap(tmp_path, image, name, grey) for image in (grey, grey.convert("LA"), deep)] == [
        0
    ] * 3


def test_transparent_pixels_are_white(tmp_path):
    assert (
        gap(tmp_path, Image.new("RGBA", (50, 50)), "a.png", Image.new("RGB", (50, 50), "white"))
        == 0
    )


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_orientations(tmp_path, orientation, name):
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(STORED_AS[orientation](np.asarray(PICTURE)))
    assert gap(tmp_path, stored, name, PICTURE, exif=exif) < 3
    assert upright_size(tmp_path / name) == PICTURE.size


@pytest.mark.parametrize("size", [(1, 1), (3, 7), (12000, 90), (9000, 1400)])
def test_tiny_images_and_panoramas(tmp_path, size):
    Image.new("RGB", size, (10, 120, 230)).save(tmp_path / "a.png")
    assert (read_square(tmp_path / "a.png", 160) == (10, 120, 230)).all()


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    PICTURE.save(path := tmp_path / "a.bmp")
    header = bytearray(path.read_bytes()[:100])
    header[18:26] = (20_000).to_bytes(4, "little") * 2
    path.write_bytes(header)
    with pytest.raises(UnreadableImageError, match="20000x20000 is over the limit of 300"):
        read_square(path, 160)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "tif", "bmp", "gif"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    PICTURE.save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableImageError):
        read_square(path, 160)
