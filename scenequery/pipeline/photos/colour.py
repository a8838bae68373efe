"""Wide-gamut, print and HDR colours, brought to the sRGB that the models were trained on."""

import io
import re
from functools import lru_cache, partial
from itertools import product
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms

from scenequery.pipeline.photos.frames import Conversion
from scenequery.pipeline.photos.opening import first_bytes

# Code points of ITU-T H.273, by which HEIF, AVIF and PNG name primaries and transfer curves.
BT709, BT2020, DISPLAY_P3 = 1, 9, 12
LINEAR, PQ, HLG = 8, 16, 18
# It has none for Adobe RGB.
ADOBE = -1

_PRIMARIES = {
    BT709: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
    ADOBE: ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)),
}
_D65 = (0.3127, 0.3290)
_CODE_POINTS = {
    "AVIF": re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL),
    "PNG": re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL),
}
PAPER_WHITE = 203
"""The light, in cd/m², of a white surface in an HDR picture (ITU-R BT.2408)."""
KNEE = 0.6
"""The share of white above which light is compressed to make room for highlights."""
SRGB_TOLERANCE = 2
"""A profile that moves colours by fewer levels than this, on average, is taken for sRGB."""


def conversion_of(image: Image.Image, file: IO[bytes]) -> Conversion | None:
    """What brings a freshly opened image to sRGB, or None if it is there already."""
    primaries, transfer = _code_points(image, file)
    if (profile := image.info.get("icc_profile")) and transfer not in (PQ, HLG):
        return profile_conversion(profile, image.mode)
    if image.mode == "CMYK" or (primaries == BT709 and transfer not in (LINEAR, PQ, HLG, ADOBE)):
        return None
    return partial(_from_code_points, primaries, transfer)


@lru_cache(maxsize=32)
def profile_conversion(profile: bytes, mode: str) -> Conversion | None:
    """None for any of the many sRGB profiles, and for one that is damaged or does not fit."""
    if mode == "LAB":
        return None
    space = "CMYK" if mode == "CMYK" else "L" if Image.getmodebase(mode) == "L" else "RGB"
    try:
        stored = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(stored, ImageCms.createProfile("sRGB"), space, "RGB")
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None

    def convert(image: Image.Image) -> Image.Image:
        return transform.apply(image.convert(space))

    probe = np.array([list(product(range(15, 256, 40), repeat=3))], np.uint8)
    colours = Image.fromarray(probe).convert(space)
    moved = np.asarray(convert(colours), int) - np.asarray(colours.convert("RGB"))
    return convert if np.abs(moved).mean() >= SRGB_TOLERANCE else None


def _code_points(image: Image.Image, file: IO[bytes]) -> tuple[int, int]:
    primaries, transfer = BT709, 0
    if nclx := image.info.get("nclx_profile"):
        primaries, transfer = nclx["color_primaries"], nclx["transfer_characteristics"]
    elif pattern := _CODE_POINTS.get(image.format or ""):  # Pillow does not report them.
        if found := pattern.search(first_bytes(file, 1 << 14)):
            primaries, transfer = map(ord, found.groups())
    elif _is_camera_adobe_rgb(image):
        primaries = transfer = ADOBE
    return primaries if primaries in _PRIMARIES else BT709, transfer


def _is_camera_adobe_rgb(image: Image.Image) -> bool:
    """A camera embeds no profile for Adobe RGB, but sets the interoperability index to R03."""
    # Looking for the bytes first spares other photos the parsing.
    if image.format not in ("JPEG", "MPO") or b"R03\0" not in image.info.get("exif", b""):
        return False
    tags = image.getexif()
    return (
        ExifTags.IFD.Interop in tags.get_ifd(ExifTags.IFD.Exif)
        and tags.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    )


def _from_code_points(primaries: int, transfer: int, image: Image.Image) -> Image.Image:
    light = _light(np.arange(256) / 255, transfer).astype(np.float32)[np.asarray(image)]
    if transfer == HLG:  # As a display of 1000 cd/m² shows it (ITU-R BT.2100).
        luminance = light @ _to_xyz(primaries)[1]
        light *= luminance[..., None] ** 0.2 * (1000 / PAPER_WHITE)
    light = (light @ np.linalg.solve(_to_xyz(BT709), _to_xyz(primaries)).T).clip(min=0)
    if transfer in (PQ, HLG):
        light = _with_highlights_compressed(light)
    light = light.clip(max=1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(signal * 255).astype(np.uint8))


def _light(signal: np.ndarray, transfer: int) -> np.ndarray:
    if transfer == PQ:  # SMPTE ST 2084
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clip(min=0) / (2413 / 128 - 2392 / 128 * power)
        return ratio ** (8192 / 1305) * (10_000 / PAPER_WHITE)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    if transfer == ADOBE:
        return signal**2.2
    if transfer == LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _with_highlights_compressed(light: np.ndarray) -> np.ndarray:
    """Reinhard's extended curve above the knee: the brightest pixel becomes white, hues stay."""
    brightest = light.max(axis=-1, keepdims=True).clip(min=KNEE)
    excess = (brightest - KNEE) / (1 - KNEE)
    peak = max(1, excess.max())
    compressed = excess * (1 + excess / peak**2) / (1 + excess)
    return light * (KNEE + (1 - KNEE) * compressed) / brightest


def _to_xyz(primaries: int) -> np.ndarray:
    *columns, white = ((x / y, 1, (1 - x - y) / y) for x, y in (*_PRIMARIES[primaries], _D65))
    unscaled = np.transpose(columns)
    return (unscaled * np.linalg.solve(unscaled, white)).astype(np.float32)
