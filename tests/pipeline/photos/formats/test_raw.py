"""A RAW file shows what its camera showed."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import scene

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.decoding import read_square, thumbnail, upright_size, was_misread

SHOT, PREVIEW = (
    np.asarray(Image.fromarray(scene(np.random.default_rng(seed))[0]).resize((320, 240)))
    for seed in (3, 4)
)
XYZ_TO_SRGB = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]


def write_dng(path, preview=None, orientation=1):
    """An sRGB sensor behind a Bayer filter, under a JPEG preview as cameras lay them out."""
    rows, columns = np.mgrid[:240, :320]
    mosaic = np.uint16(
        ((SHOT[rows, columns, rows % 2 + columns % 2] / 255 + 0.055) / 1.055) ** 2.4 * 65535
    )
    camera = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (50721, "2i", 9, [part for value in XYZ_TO_SRGB for part in (value, 10_000)]),
        (50728, "2I", 3, [1] * 6),
        (274, "H", 1, orientation),
    ]
    bayer = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        if preview is not None:
            layout = {"subfiletype": 1, "subifds": 1, "rowsperstrip": len(preview)}
            file.write(preview, compression="jpeg", extratags=camera, **layout)
        file.write(mosaic, photometric="cfa", extratags=bayer + camera * (preview is None))
    return path


def gap(source, twin):
    Image.fromarray(twin).save(file := io.BytesIO(), "PNG")
    return np.abs(read_square(source, 40).astype(int) - read_square(file, 40)).mean()


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
@pytest.mark.parametrize("preview", [PREVIEW, None], ids=["preview", "sensor"])
def test_the_preview_or_else_the_sensor_is_read_upright(tmp_path, preview, orientation, turns):
    path = write_dng(tmp_path / "a.dng", preview, orientation)
    twin = np.rot90(SHOT if preview is None else preview, turns)
    for source in (path, io.BytesIO(path.read_bytes()), io.BytesIO(thumbnail(path, 160))):
        assert gap(source, twin) < 5
    assert upright_size(path) == twin.shape[1::-1] and was_misread(path)


def test_a_preview_that_is_upright_already_is_not_turned(tmp_path):
    upright = np.rot90(PREVIEW, -1)
    assert gap(write_dng(tmp_path / "a.dng", upright, 6), upright) < 3


def test_an_icon_is_no_preview(tmp_path):
    assert gap(write_dng(tmp_path / "a.dng", PREVIEW[::10, ::10]), SHOT) < 5


def test_limits_and_damage(tmp_path):
    path = write_dng(tmp_path / "a.dng")
    with pytest.raises(UnreadableImageError, match="320x240 is over the limit"):
        read_square(path, 40, 0.01)
    for content in (path.read_bytes()[:50_000], b"FUJIFILM" + bytes(500)):
        with pytest.raises(UnreadableImageError, match="damaged RAW"):
            read_square(io.BytesIO(content), 40)
