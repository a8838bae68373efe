"""Deep, banded and georeferenced files give what their 8-bit twin gives."""

import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import scene

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.decoding import read_picture, thumbnail, upright_size, was_misread

TWIN = scene(np.random.default_rng(3))[0]
DEEP, INFRARED = TWIN.astype(np.uint16), TWIN[..., 1:2] // 2 + 30
GAP = np.add(*np.mgrid[:120, :160]) < 90
MAP = (33550, "d", 3, (1.0, 1.0, 0.0))
NAMES = "".join(
    f'<Item name="DESCRIPTION" sample="{band}" role="description">{name}</Item>'
    for band, name in enumerate(["Blue", "Green", "Red", "NIR"])
)
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
KINDS = {
    "11 bits": (DEEP * 8, {}),
    "12 bits, LZW": (DEEP * 16, {"compression": "lzw", "predictor": True}),
    "14 bits, big-endian": (DEEP * 64, {"byteorder": ">"}),
    "bytes in 16 bits": (DEEP, {}),
    "signed": (DEEP.astype(np.int16) * 8, {}),
    "infrared called alpha": (np.dstack([TWIN, INFRARED]), {"extrasamples": ["unassalpha"]}),
    "bands called grey": (DEEP * 257, BANDS),
    "six bands": (np.dstack([TWIN, 255 - TWIN]), BANDS),
    "named bands": (
        np.dstack([TWIN[..., ::-1], INFRARED]),
        BANDS | {"extratags": [(42112, "s", 0, NAMES)]},
    ),
    "planes": (np.moveaxis(DEEP * 257, 2, 0), {"planarconfig": "separate", "rowsperstrip": 7}),
    "floats": (np.float32(TWIN / 255), {}),
    "floats to 255": (np.float64(TWIN), {"compression": "zstd", "tile": (48, 48), "bigtiff": True}),
    "reflectances": (np.float32(TWIN / 1020), {"extratags": [MAP]}),
    "turned": (np.rot90(np.float32(TWIN / 255)), {"extratags": [(274, "H", 1, 6)]}),
}


def written(path, samples, **options):
    tifffile.imwrite(path, samples, **{"photometric": "rgb"} | options)
    return path


def gap(source, twin=TWIN, side=40):
    Image.fromarray(twin).save(file := io.BytesIO(), "PNG")
    picture = read_picture(source, side)
    assert picture.blank is None
    return np.abs(picture.pixels.astype(int) - read_picture(file, side).pixels).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_tiff(tmp_path, kind):
    samples, options = KINDS[kind]
    path = written(tmp_path / "a.tif", samples, **options)
    assert gap(path) < 1 and gap(io.BytesIO(path.read_bytes())) < 1
    assert gap(io.BytesIO(thumbnail(path, 160))) < 4
    assert upright_size(path) == (160, 120) and was_misread(path)


@pytest.mark.parametrize("twin", [TWIN, TWIN[..., 2]], ids=["colour", "grey"])
def test_twelve_bits_in_a_png(tmp_path, twin):
    cv2.imwrite(str(tmp_path / "a.png"), np.atleast_3d(twin)[..., ::-1].astype(np.uint16) * 16)
    assert gap(tmp_path / "a.png", twin) < 1 and was_misread(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("samples", "options"), [(DEEP * 257, {}), (TWIN, {"extratags": [MAP], "compression": "lzw"})]
)
def test_an_ordinary_tiff_is_read_as_ever(tmp_path, samples, options):
    path = written(tmp_path / "a.tif", samples, **options)
    assert gap(path) == 0 and not was_misread(path)


def test_a_hot_pixel_does_not_darken_the_rest(tmp_path):
    samples = DEEP * 8
    samples[5, 5] = 65535
    assert gap(written(tmp_path / "a.tif", samples)) < 1


@pytest.mark.parametrize("layout", [{"tile": (32, 48)}, {"rowsperstrip": 7}])
def test_a_large_raster_is_sampled_evenly(tmp_path, layout):
    large = TWIN.repeat(5, axis=0).repeat(5, axis=1)
    path = written(tmp_path / "a.tif", np.float32(large / 255), **layout)
    assert gap(path, side=15) == 0


@pytest.mark.parametrize(
    ("samples", "fill", "tags"),
    [
        (TWIN, 0, [(42113, "s", 0, "0")]),
        (DEEP * 8, 65535, [(42113, "s", 0, "65535")]),
        (DEEP.astype(np.int16) * 8, -9999, [(42113, "s", 0, "-9999")]),
        (np.float32(TWIN / 255), np.finfo("f").min, [(42113, "s", 0, "-3.40282e+38")]),
        (np.float32(TWIN / 255), np.nan, []),
        (DEEP * 8, 0, [MAP]),
        (np.dstack([TWIN, INFRARED]), 0, [MAP]),
        (np.dstack([DEEP * 8, np.full_like(DEEP[..., 0], 65535)]), 0, []),
    ],
)
def test_nodata_is_blank(tmp_path, samples, fill, tags):
    samples = samples.copy()
    samples[GAP] = fill
    picture = read_picture(written(tmp_path / "a.tif", samples, extratags=tags), 40)
    assert picture.blank.mean() == pytest.approx(GAP.mean(), abs=0.002)
    assert picture.pixels[-1, -1] == pytest.approx(TWIN[-3:, -4:].mean(axis=(0, 1)), abs=1.5)


def test_a_mask_beside_jpeg_tiles_is_blank(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(TWIN, compression="jpeg", tile=(64, 64))
        file.write(~GAP, subfiletype=4, photometric="mask", tile=(64, 64))
    stored = tifffile.imread(tmp_path / "a.tif", key=0)
    picture = read_picture(tmp_path / "a.tif", 40)
    assert picture.blank.mean() == pytest.approx(GAP.mean(), abs=0.002)
    assert picture.pixels[-1, -1] == pytest.approx(stored[-3:, -4:].mean(axis=(0, 1)), abs=1)


def test_limits_and_damage(tmp_path):
    path = written(tmp_path / "a.tif", np.float32(TWIN / 255))
    with pytest.raises(UnreadableImageError, match="160x120 is over the limit"):
        read_picture(path, 40, 0.01)
    with pytest.raises(UnreadableImageError, match="truncated"):
        read_picture(io.BytesIO(path.read_bytes()[:100_000]), 40)
