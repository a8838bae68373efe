"""The TIFFs of GDAL and of instruments: any sample type, many bands, planes and nodata."""

import logging
import re
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.colour import profile_conversion
from scenequery.pipeline.photos.formats.samples import (
    as_bytes,
    as_image,
    sampling_step,
    white_level,
)
from scenequery.pipeline.photos.frames import MIN_BLANK, Frame, is_transparency, reduced
from scenequery.pipeline.photos.opening import Size, check_size, first_bytes, turned_size

if TYPE_CHECKING:
    from tifffile import TiffPage

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The values of TIFF tags, spelled out so that other formats need not import tifffile.
_GREY, _RGB, _YCBCR = 1, 2, 6
_PREMULTIPLIED, _ALPHA = 1, 2
_PLANAR = 2
_JPEG = 7
_PILLOW_COMPRESSIONS = (1, 5, 6, _JPEG, 8, 32773, 32946)
_GEO_TAGS = ("ModelPixelScaleTag", "ModelTiepointTag", "ModelTransformationTag")
_BAND_NAME = re.compile(r'sample="(\d+)" role="(?:colorinterp|description)">(\w+)<')

# It logs each oddity of a file that it can read all the same.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def first_page(file: IO[bytes]) -> "TiffPage | None":
    """The header of a TIFF's first image; None for another format, or if there is no such image."""
    if first_bytes(file, 4) not in _SIGNATURES:
        return None
    import tifffile

    try:
        return tifffile.TiffFile(file, name="image").pages.first
    except (tifffile.TiffFileError, IndexError):
        return None


def can_read(page: "TiffPage") -> bool:
    is_rgb = page.photometric == _RGB or (page.photometric, page.compression) == (_YCBCR, _JPEG)
    return (is_rgb or page.photometric == _GREY) and np.min(page.bitspersample) >= 8


def is_raster(page: "TiffPage") -> bool:
    """Whether Pillow would refuse this TIFF, or miss what its bands or its gaps mean."""
    if not can_read(page):
        return False
    bands, bits = page.samplesperpixel, page.bitspersample
    if page.photometric == _GREY:
        is_usual = bands == 1 or (bits, page.extrasamples) == (8, (_ALPHA,))
    else:
        is_usual = bands <= 4
    return (
        not is_usual
        or bits not in (8, 16)
        or page.sampleformat != 1
        or (page.planarconfig == _PLANAR and bands > 1 and (bands, bits) != (3, 8))
        or page.compression not in _PILLOW_COMPRESSIONS
        or "GDAL_NODATA" in page.tags
        or is_map(page)
        or _mask_of(page) is not None
    )


def raster_size(page: "TiffPage") -> Size:
    return turned_size((page.imagewidth, page.imagelength), _orientation(page))


def read_raster(page: "TiffPage", side: int, max_megapixels: float) -> Frame:
    check_size(raster_size(page), max_megapixels)
    step = sampling_step((page.imagelength, page.imagewidth), side)
    shown, alpha_band = colour_bands(page), _alpha_band(page)
    samples = _sampled(page, shown + alpha_band, step)
    colours = samples[..., : len(shown)]

    alpha = np.where(_is_nodata(page, colours), np.uint8(0), np.uint8(255))
    if page.dtype == np.uint8 and np.mean(alpha == 0) < MIN_BLANK:
        alpha[:] = 255  # Glints and shadows that happen to have the nodata value
    if mask := _mask_of(page):
        alpha[_sampled(mask, [0], step)[..., 0] == 0] = 0
    if alpha_band:
        opacity = as_bytes(samples[..., -1], white_level(samples[..., -1]))
        if _PREMULTIPLIED in page.extrasamples:
            colours = (colours * (255 / opacity.clip(min=1))[..., None]).astype(colours.dtype)
        if is_transparency(np.bincount(opacity.ravel(), minlength=256).tolist()):
            alpha = np.minimum(alpha, opacity)

    if page.bitspersample % 8 or (page.iccprofile and colours.dtype.kind == "u"):
        white = 2.0**page.bitspersample - 1
    else:
        white = white_level(colours[alpha > 0], measured=is_map(page))
    image = reduced(as_image(colours, white, alpha), "RGBa", _orientation(page), side)
    to_srgb = page.iccprofile and profile_conversion(page.iccprofile, "RGB" if shown[1:] else "L")
    usual_bands = [0] if page.photometric == _GREY else [0, 1, 2]
    is_usual = (
        page.dtype == np.uint8 and shown == usual_bands and page.samplesperpixel == len(shown)
    )
    return Frame(image, to_srgb or None, reinterpreted=not is_usual)


def _orientation(page: "TiffPage") -> int:
    return page.tags.valueof("Orientation", 1)


def is_map(page: "TiffPage") -> bool:
    return any(tag in page.tags for tag in _GEO_TAGS)


def _mask_of(page: "TiffPage") -> "TiffPage | None":
    """GDAL's mask of valid pixels, which follows the image."""
    for other in page.parent.pages[1:2]:
        if (mask := other.aspage()).is_mask and mask.shaped[2:4] == page.shaped[2:4]:
            return mask
    return None


def _alpha_band(page: "TiffPage") -> list[int]:
    first = page.samplesperpixel - len(page.extrasamples)
    kinds = enumerate(page.extrasamples, first)
    return [band for band, kind in kinds if kind in (_PREMULTIPLIED, _ALPHA)][:1]


def colour_bands(page: "TiffPage") -> list[int]:
    """The bands named red, green and blue; else the first three; else the first, as grey."""
    names = _BAND_NAME.findall(page.tags.valueof("GDAL_METADATA", ""))
    named = {name.lower(): int(band) for band, name in names}
    if {"red", "green", "blue"} <= named.keys():
        return [named["red"], named["green"], named["blue"]]
    return [0, 1, 2] if page.samplesperpixel - len(_alpha_band(page)) >= 3 else [0]


def _sampled(page: "TiffPage", bands: list[int], step: int) -> np.ndarray:
    """`pixels[::step, ::step, bands]`, read a strip or a tile at a time."""
    ends = np.add(page.dataoffsets, page.databytecounts)
    if ends.max() > page.parent.filehandle.size:
        raise UnreadableImageError("image file is truncated")
    height, width = -(-page.imagelength // step), -(-page.imagewidth // step)
    samples = np.full((height, width, len(bands)), page.nodata, page.dtype)
    for segment, (plane, depth, top, left, _), _ in page.segments(maxworkers=1, buffersize=1 << 24):
        if segment is None or depth:
            continue
        row, column = -(-top // step), -(-left // step)
        # Tiles overhang the image.
        part = segment[0, -top % step :: step, -left % step :: step][
            : height - row, : width - column
        ]
        target = samples[row : row + part.shape[0], column : column + part.shape[1]]
        for position, band in enumerate(bands):
            if 0 <= band - plane < part.shape[2]:
                target[..., position] = part[..., band - plane]
    return samples


def _is_nodata(page: "TiffPage", colours: np.ndarray) -> np.ndarray:
    missing = ~np.isfinite(colours).all(axis=-1)
    if (declared := page.tags.valueof("GDAL_NODATA")) is not None:
        # The tag is text, often with fewer digits than a float has.
        tolerance = 1e-5 if colours.dtype.kind == "f" else 0
        value = float(declared.replace(",", "."))
        return missing | np.isclose(colours, np.float64(value), tolerance, 0).all(axis=-1)
    if is_map(page):  # Warping leaves zeros around a scene, and no tag unless it is asked for.
        return missing | _touching_the_edge(np.count_nonzero(colours, axis=-1) == 0)
    return missing


def _touching_the_edge(mask: np.ndarray) -> np.ndarray:
    framed = np.pad(mask, 1, constant_values=True).astype(np.uint8)
    _, regions = cv2.connectedComponents(framed, connectivity=4)
    return regions[1:-1, 1:-1] == regions[0, 0]
