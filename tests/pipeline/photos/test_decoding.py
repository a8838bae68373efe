"""Every kind of file gives what its plain RGB twin gives."""

import errno
import io
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile
from scenes import scene

from scenequery.errors import UnavailableImageError, UnreadableImageError
from scenequery.pipeline.photos import frames
from scenequery.pipeline.photos.decoding import (
    read_picture,
    read_square,
    thumbnail,
    upright_size,
    was_misread,
)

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


def save(image, path, **options):
    (pillow_heif.from_pillow(image) if path.suffix == ".heic" else image).save(path, **options)


def gap(tmp_path, image, name, twin, **options):
    save(image, tmp_path / name, **options)
    twin.convert("RGB").save(tmp_path / "twin.png")
    return np.abs(
        read_square(tmp_path / name, 40) - read_square(tmp_path / "twin.png", 40).astype(int)
    ).mean()


@pytest.mark.parametrize(
    "suffix", ["jpg", "JPEG", "png", "webp", "avif", "heic", "tif", "bmp", "gif"]
)
def test_formats(tmp_path, suffix):
    assert gap(tmp_path, PICTURE, f"a.{suffix}", PICTURE) < 3
    assert read_picture(tmp_path / f"a.{suffix}", 160).blank is None
    assert not was_misread(tmp_path / f"a.{suffix}")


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


def test_a_heic_with_an_alpha_band_and_no_exif(tmp_path):
    save(PICTURE.convert("RGBA"), tmp_path / "a.heic", save_nclx_profile=False)
    assert read_picture(tmp_path / "a.heic", 40).blank is None


def test_a_wholly_transparent_image_is_white(tmp_path):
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
    save(PICTURE, path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableImageError, match=r"\w") as caught:
        read_square(path, 160)
    assert not isinstance(caught.value, UnavailableImageError)


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_strips_give_exactly_what_the_whole_image_would(tmp_path, monkeypatch, orientation, mode):
    """Indexes hold features of these very pixels."""
    monkeypatch.setattr(frames, "STRIP_PIXELS", 9000)
    picture, exif = PICTURE.crop((0, 0, 317, 239)).convert(mode), Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(STORED_AS[orientation](np.asarray(picture)))
    if mode == "P":
        stored.putpalette(picture.getpalette())
    stored.save(tmp_path / "a.png", exif=exif)
    whole = np.asarray(picture.convert("RGB").reduce(3))
    expected = cv2.resize(whole, (16, 16), interpolation=cv2.INTER_AREA)
    assert np.array_equal(read_square(tmp_path / "a.png", 16), expected)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(tmp_path, progressive, mode):
    PICTURE.convert(mode).save(jpeg := io.BytesIO(), "JPEG", progressive=progressive)
    whole = jpeg.getvalue()
    for missing in (1, 2):
        assert np.array_equal(read_square(io.BytesIO(whole[:-missing]), 80), read_square(jpeg, 80))
    assert thumbnail(io.BytesIO(whole[:-2]), 64) == thumbnail(jpeg, 64)
    for end in [*range(50, len(whole) - 200, 197), whole.rindex(b"\xff\xda")]:
        with pytest.raises(UnreadableImageError):
            read_square(io.BytesIO(whole[:end]), 80)


def test_a_missing_file_is_unavailable(tmp_path):
    for read in (lambda p: read_picture(p, 40), lambda p: thumbnail(p, 40), upright_size):
        with pytest.raises(UnavailableImageError, match="No such file"):
            read(tmp_path / "gone.jpg")
    assert was_misread(tmp_path / "gone.jpg")


@pytest.mark.parametrize("suffix", ["jpg", "png", "heic", "webp", "tif"])
def test_a_failing_disk_is_not_the_files_fault(tmp_path, suffix):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if size < 0 or self.tell() + size > 1000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    save(PICTURE, path := tmp_path / f"a.{suffix}")
    with pytest.raises(UnavailableImageError, match="Input/output error"):
        read_picture(Failing(path.read_bytes()), 40)


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (MemoryError(), UnavailableImageError, "not enough memory"),
        (OSError("out of memory when reading image file"), UnavailableImageError, "memory"),
        (EOFError(), UnreadableImageError, "damaged"),
    ],
)
def test_every_failure_has_a_kind_and_a_message(tmp_path, monkeypatch, error, kind, message):
    def fail(image):
        raise error

    PICTURE.save(tmp_path / "a.jpg")
    monkeypatch.setattr(ImageFile.ImageFile, "load", fail)
    with pytest.raises(UnreadableImageError, match=message) as caught:
        read_picture(tmp_path / "a.jpg", 40)
    assert type(caught.value) is kind


def run(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_a_jpeg_needs_no_other_decoder(tmp_path):
    PICTURE.save(tmp_path / "a.jpg")
    code = "import sys, scenequery.pipeline.photos.decoding as d; d.read_picture(sys.argv[1], 40)"
    loaded = run(code + "; print(*sys.modules)", tmp_path / "a.jpg")
    assert not {"rawpy", "tifffile", "imagecodecs", "pillow_heif"} & set(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_250_transparent_megapixels_take_under_2_gb(tmp_path):
    def chunk(body):
        return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)

    width, height, packer = 20_000, 12_500, zlib.compressobj(1)
    row = b"\0" + bytes([10, 120, 230, 255]) * 15_000 + bytes(4 * 5000)
    data = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + bytes([8, 6, 0, 0, 0])
    chunks = map(chunk, (header, b"IDAT" + data, b"IEND"))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    code = (
        "import sys, scenequery.pipeline.photos.decoding as d\n"
        "print(d.read_picture(sys.argv[1], 160).blank.mean(), open('/proc/self/status').read())"
    )
    words = run(code, tmp_path / "a.png")
    assert float(words[0]) == pytest.approx(0.25, abs=0.002)
    assert int(words[words.index("VmHWM:") + 1]) * 1024 < 2e9
