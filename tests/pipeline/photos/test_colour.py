"""A photo in any colour space gives what its sRGB twin gives."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from scenes import scene

from scenequery.pipeline.photos.colour import profile_conversion
from scenequery.pipeline.photos.decoding import opened, read_square, thumbnail, upright, was_misread

TWIN = scene(np.random.default_rng(3))[0]
LIGHT = np.where(TWIN <= 10, TWIN / 255 / 12.92, ((TWIN / 255 + 0.055) / 1.055) ** 2.4)
# Published matrices from linear sRGB, and ProPhoto's primaries as XYZ.
TO_PROPHOTO = [[0.5293, 0.3301, 0.1406], [0.0984, 0.8735, 0.0281], [0.0169, 0.1177, 0.8654]]
TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
TO_ADOBE = [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]]
PROPHOTO = [(0.7977, 0.2880, 0), (0.1352, 0.7119, 0), (0.0313, 0.0001, 0.8249)]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def profile(gamma, primaries=None):
    """An ICC profile of the matrix kind, or a grey one."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    curve, white = b"curv" + struct.pack(">IIHH", 0, 1, round(gamma * 256), 0), (0.9642, 1, 0.8249)
    tags = {"wtpt": xyz(white)} | {f"{c}TRC": curve for c in ("rgb" if primaries else "k")}
    tags |= {f"{c}XYZ": xyz(values) for c, values in zip("rgb", primaries or [], strict=False)}
    table, data, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, body in tags.items():
        table += name.encode() + struct.pack(">II", start + len(data), len(body))
        data += body
    kind = b"\2\x10\0\0mntr" + (b"RGB " if primaries else b"GRAY") + b"XYZ "
    header = struct.pack(">II", start + len(data), 0) + kind + bytes(12) + b"acsp" + bytes(28)
    return (header + xyz(white)[8:]).ljust(128, b"\0") + table + data


def image(signal):
    return Image.fromarray(np.rint(signal * 255).astype(np.uint8))


def gap(source, twin=TWIN):
    Image.fromarray(twin).save(file := io.BytesIO(), "PNG")
    return np.abs(read_square(source, 40).astype(int) - read_square(file, 40)).mean()


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = light * 0.203
    seen = shown * (shown @ [0.2627, 0.6780, 0.0593])[..., None].clip(1e-9) ** (-1 / 6)
    bright = 0.17883277 * np.log((12 * seen - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(seen <= 1 / 12, np.sqrt(3 * seen), bright)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_a_wide_gamut_profile_is_applied_to_photos_but_not_to_masks(tmp_path, name):
    wide, path = image((LIGHT @ np.transpose(TO_PROPHOTO)) ** (1 / 1.8)), tmp_path / name
    wide.save(path, icc_profile=profile(1.8, PROPHOTO), quality=98 if name != "a.tif" else None)
    assert gap(path) < 3 and gap(io.BytesIO(thumbnail(path, 160))) < 4
    assert was_misread(path)
    with opened(path) as stored:
        assert np.abs(np.asarray(upright(stored), int) - wide).mean() < 3


def test_a_grey_profile_is_applied(tmp_path):
    image(LIGHT[..., 1] ** (1 / 1.5)).save(tmp_path / "a.png", icc_profile=profile(1.5))
    assert gap(tmp_path / "a.png", TWIN[..., 1]) < 1


@pytest.mark.parametrize("embedded", [SRGB, SRGB[:200], b"nonsense", profile(1.8)], ids=range(4))
def test_srgb_and_unusable_profiles_change_nothing(tmp_path, embedded):
    Image.fromarray(TWIN).save(tmp_path / "a.png", icc_profile=embedded)
    assert profile_conversion(embedded, "RGB") is None
    assert gap(tmp_path / "a.png") == 0 and not was_misread(tmp_path / "a.png")


def test_a_cameras_adobe_rgb_needs_no_profile(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {1: "R03"}}
    adobe = image((LIGHT @ np.transpose(TO_ADOBE)) ** (1 / 2.2))
    adobe.save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0, keep_rgb=True)
    assert gap(tmp_path / "a.jpg") < 2 < 5 < gap(tmp_path / "a.jpg", np.asarray(adobe))


@pytest.mark.parametrize(("transfer", "encode"), [(16, pq), (18, hlg)])
@pytest.mark.parametrize("name", ["a.heic", "a.png", "a.avif"])
def test_hdr(tmp_path, name, transfer, encode):
    signal, path = encode(LIGHT @ np.transpose(TO_BT2020)), tmp_path / name
    if name == "a.heic":
        deep = np.rint(signal * 65535).astype("<u2").tobytes()
        pillow_heif.from_bytes("RGB;16", (160, 120), deep).save(
            path, quality=90, color_primaries=9, transfer_characteristics=transfer
        )
    elif name == "a.png":
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, transfer, 0, 1]))
        image(signal).save(path, pnginfo=chunks)
    else:
        image(signal).save(path, quality=95, subsampling="4:4:4", speed=10)
        start = (content := path.read_bytes()).index(b"colrnclx") + 8
        path.write_bytes(content[:start] + bytes([0, 9, 0, transfer]) + content[start + 4 :])
    with opened(path) as stored:
        assert gap(path, np.asarray(stored)) > 10
    assert gap(path) < 4 and gap(io.BytesIO(thumbnail(path, 160))) < 6
    assert was_misread(path)


def test_hdr_highlights_keep_their_detail(tmp_path):
    (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, 16, 0, 1]))
    steps = np.broadcast_to(np.array([0.18, 1, 2, 5])[:, None], (4, 4, 3))
    image(pq(steps)).save(tmp_path / "a.png", pnginfo=chunks)
    grey, white, bright, peak = read_square(tmp_path / "a.png", 4)[0, :, 1]
    assert grey == pytest.approx(118, abs=2) and 220 < white < bright < peak == 255
