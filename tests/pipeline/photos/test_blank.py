"""Bars, a fisheye's corners and transparency are blank; a dark scene is not."""

import io

import numpy as np
import pytest
from PIL import Image
from scenes import scene

from scenequery.pipeline.photos.decoding import read_picture, read_square, thumbnail, was_misread
from scenequery.pipeline.photos.picture import CloseUp

SCENE = np.asarray(Image.fromarray(scene(np.random.default_rng(3))[0]).resize((320, 240)))
Y, X = np.mgrid[:240, :320] + 0.5


def saved(pixels, kind="PNG", **options):
    Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), kind, **options)
    return file


def outside(x, radius, y=120):
    return np.hypot(X - x, Y - y) > radius


def error(picture, blank):
    """The mean difference between the blank that was found and a mask at full size."""
    expected = Image.fromarray(blank.astype(np.float32)).resize(picture.blank.shape, Image.BOX)
    return np.abs(picture.blank - expected).mean()


@pytest.mark.parametrize("side", [160, 280])
@pytest.mark.parametrize(
    ("padding", "level", "kind"),
    [
        (((0, 55), (0, 74)), 0, "PNG"),
        (((40, 40), (0, 0)), 0, "JPEG"),
        (((40, 40), (0, 0)), 16, "JPEG"),
        (((0, 0), (150, 150)), 0, "JPEG"),
        (((0, 90), (0, 0)), 0, "JPEG"),
        (((50, 0), (0, 0)), 0, "PNG"),
        (((20, 30), (25, 15)), 0, "WEBP"),
    ],
)
def test_bars(padding, level, kind, side):
    barred = np.pad(SCENE, (*padding, (0, 0)), constant_values=level)
    picture = read_picture(saved(barred, kind), side)
    assert picture.blank.dtype == np.float32
    assert error(picture, np.pad(np.zeros((240, 320)), padding, constant_values=1)) < 0.01
    assert picture.pixels.max(axis=2).min() > 40
    # Compared coarsely, since the close-up leaves out the line where bar and scene mix.
    close_up = read_square(saved(picture.close_up.pixels), 10)
    twin = read_square(saved(SCENE, kind), 10)
    assert np.abs(close_up.astype(int) - twin).mean() < 3


def test_a_caption_in_a_bar_and_a_shadow_along_it():
    barred = np.pad(SCENE, ((40, 40), (0, 0), (0, 0)))
    barred[298:304, 110:210:3] = 255
    barred[40:90, :180] //= 8
    assert read_picture(saved(barred), 160).blank.mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    "corners",
    [outside(160, 120), outside(165, 150), np.hypot(X % 160 - 80, (Y - 120) / 1.5) > 79],
    ids=["whole", "cropped", "double"],
)
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_fisheyes_corners(corners, kind):
    noise = np.random.default_rng(0).integers(0, 6, SCENE.shape)
    picture = read_picture(saved(np.where(corners[..., None], noise, SCENE), kind), 160)
    assert error(picture, corners) < 0.02 and picture.close_up is None


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_transparency(tmp_path, kind):
    corners = outside(160, 120)
    file = saved(np.dstack([SCENE * ~corners[..., None], 255 * ~corners]), kind)
    picture = read_picture(file, 160)
    assert error(picture, corners) < 0.002
    assert picture.pixels.max(axis=2).min() > 40 and picture.pixels.min(axis=2).max() < 200
    assert min(Image.open(io.BytesIO(thumbnail(file, 160))).getpixel((0, 0))) == 255
    (tmp_path / "a").write_bytes(file.getvalue())
    assert was_misread(tmp_path / "a")


def dark_scenes():
    random = np.random.default_rng(0)
    night = random.integers(2, 9, SCENE.shape)
    skyline = random.integers(60, 140, 16).repeat(20) > Y
    vignette = (1 - np.hypot(X - 160, Y - 120) / 170).clip(0)[..., None]
    return {
        "black sky over roofs": SCENE * ~skyline[..., None],
        "night over a level horizon": np.where((Y < 100)[..., None], night, SCENE),
        "dark land under a sunset": np.where((Y > 190)[..., None], night, SCENE),
        "moon": SCENE * ~outside(160, 70)[..., None],
        "product": SCENE * (abs(X - 160) + abs(Y - 120) < 115)[..., None],
        "lettering": 255
        * ((abs(Y - 120) < 30) & (abs(X - 160) < 100) & ((X % 40 < 10) | (abs(Y - 120) > 22))),
        "vignette": SCENE * vignette,
        "lens cap": 0 * SCENE,
    }


@pytest.mark.parametrize("name", dark_scenes())
def test_darkness_is_not_blank(tmp_path, name):
    (tmp_path / "a.png").write_bytes(saved(dark_scenes()[name]).getvalue())
    assert read_picture(tmp_path / "a.png", 160).blank is None
    assert not was_misread(tmp_path / "a.png")


def test_any_arrangement_of_black_gives_shares():
    random = np.random.default_rng(1)
    for _ in range(150):
        blocks = random.random(random.integers(1, 7, 2)) < 0.4
        pixels = np.pad(
            200 * blocks.repeat(random.integers(1, 30), 0), random.integers(0, 4, (2, 2))
        )
        blank = read_picture(saved(pixels), int(random.choice([1, 16, 40, 160]))).blank
        assert blank is None or 0 <= blank.min() <= blank.max() <= 1


def test_a_close_ups_patches_keep_their_area_in_the_frame():
    patches = np.random.default_rng(0).random((100, 3), np.float32)
    moved = CloseUp(SCENE, rows=(0.25, 0.75), columns=(0, 0.8)).to_frame(patches)
    shown = np.outer([0, 0, 0.5, 1, 1, 1, 1, 0.5, 0, 0], [1] * 8 + [0] * 2).reshape(100, 1)
    assert (moved * shown).mean(axis=0) == pytest.approx(0.4 * patches.mean(axis=0), abs=1e-5)
    assert moved[20] == pytest.approx(0.8 * patches[0] + 0.2 * patches[1], abs=1e-5)
