"""The formats that Pillow decodes."""

from typing import IO

import cv2
import numpy as np
from PIL import Image

from scenequery.pipeline.photos.colour import conversion_of
from scenequery.pipeline.photos.formats.jpeg import with_ending
from scenequery.pipeline.photos.formats.samples import (
    as_bytes,
    as_image,
    sampling_step,
    white_level,
)
from scenequery.pipeline.photos.frames import Frame, is_transparency, reduced
from scenequery.pipeline.photos.opening import first_bytes, open_header, orientation_of


def read_bitmap(
    file: IO[bytes], side: int, max_megapixels: float, orientation: int | None = None
) -> Frame:
    """`orientation`, if given, overrides the file's own."""
    header = open_header(file, max_megapixels)
    to_srgb = conversion_of(header, file)
    image = _loaded(header, file, side)
    orientation = orientation or orientation_of(image)
    is_infrared = (
        image.format == "TIFF"
        and image.mode == "RGBA"
        and not is_transparency(image.histogram()[-256:])
    )
    if image.has_transparency_data and not is_infrared:
        mode = "RGBa"
    else:
        mode = "CMYK" if image.mode == "CMYK" and to_srgb else "RGB"
    is_mended = image is not header
    return Frame(reduced(image, mode, orientation, side), to_srgb, is_infrared or is_mended)


def is_deep_png(file: IO[bytes]) -> bool:
    head = first_bytes(file, 25)
    return head[12:16] == b"IHDR" and head[-1] == 16


def read_deep_png(file: IO[bytes], side: int, max_megapixels: float) -> Frame | None:
    """A 16-bit PNG scaled by the bits that it uses. None if it is meant to be as dark as it is."""
    header = open_header(file, max_megapixels)
    if {"icc_profile", "srgb"} & header.info.keys() or conversion_of(header, file):
        return None
    file.seek(0)
    decoded = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        return None
    step = sampling_step(header.size, side)
    samples = np.atleast_3d(decoded[::step, ::step])
    colours = samples[..., :3][..., ::-1]
    if (white := white_level(colours)) == 65535:
        return None
    alpha = as_bytes(samples[..., 3], 65535) if samples.shape[2] == 4 else None
    image = reduced(as_image(colours, white, alpha), "RGBa", orientation_of(header), side)
    return Frame(image, reinterpreted=True)


def _loaded(image: Image.Image, file: IO[bytes], side: int) -> Image.Image:
    if image.format not in ("JPEG", "MPO"):
        image.load()
        return image
    try:
        return _drafted(image, side)
    except OSError as error:
        if "truncated" not in str(error):
            raise
    file.seek(0)
    return _drafted(with_ending(file.read()), side)


def _drafted(jpeg: Image.Image, side: int) -> Image.Image:
    jpeg.draft(None, (side * 3 // 2, side * 3 // 2))
    jpeg.load()
    return jpeg
