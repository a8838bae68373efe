"""Image files of any common format, mode and orientation, read as upright 8-bit sRGB."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.colour import conversion_of
from scenequery.pipeline.photos.formats.dispatch import frame_size, read_frame
from scenequery.pipeline.photos.formats.windows import FULL_SIZE, read_tile
from scenequery.pipeline.photos.frames import Frame
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.pipeline.photos.opening import ImageSource, open_header, opened, reading, upright
from scenequery.pipeline.photos.picture import Picture, colours_and_alpha, picture_of
from scenequery.pipeline.photos.tiles import split_tile

__all__ = [
    "ImageSource",
    "Picture",
    "opened",
    "read_picture",
    "read_square",
    "save_tile",
    "thumbnail",
    "upright",
    "upright_size",
    "was_misread",
]

_CHECKED_SIDE = 160


def read_picture(source: ImageSource, side: int, max_megapixels: float = MAX_MEGAPIXELS) -> Picture:
    if frame := _tile_frame(source, side, max_megapixels):
        return picture_of(frame, side)
    with reading(source) as file:
        return picture_of(read_frame(file, side, max_megapixels), side)


def read_square(
    source: ImageSource, side: int, max_megapixels: float = MAX_MEGAPIXELS
) -> np.ndarray:
    """The pixels of `read_picture`."""
    return read_picture(source, side, max_megapixels).pixels


def thumbnail(source: ImageSource, longest: int, max_megapixels: float = MAX_MEGAPIXELS) -> bytes:
    """A JPEG of the image that is at most `longest` pixels each way, without its metadata."""
    if (frame := _tile_frame(source, longest, max_megapixels)) is None:
        with reading(source) as file:
            size = frame_size(file, max_megapixels)
            # Readers keep half as much again as they are asked for, which is not needed here.
            frame = read_frame(file, longest * min(size) // max(size) * 2 // 3 + 2, max_megapixels)
    frame.image.thumbnail((longest, longest))
    image, alpha = colours_and_alpha(frame.image, frame.to_srgb)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info.clear()
    image.save(jpeg := io.BytesIO(), "JPEG", quality=82)
    return jpeg.getvalue()


def save_tile(tile: str, target: Path) -> None:
    """As a PNG of its own."""
    if frame := _tile_frame(tile, FULL_SIZE, np.inf):
        image, alpha = colours_and_alpha(frame.image, frame.to_srgb)
        if alpha is not None:
            image.putalpha(alpha)
        image.save(target, "PNG")


def _tile_frame(source: ImageSource, side: int, max_megapixels: float) -> Frame | None:
    path, box = split_tile(source) if isinstance(source, str | os.PathLike) else ("", None)
    return read_tile(path, box, side, max_megapixels) if box else None


def upright_size(source: ImageSource) -> tuple[int, int]:
    """The width and height of an image as it is shown."""
    with reading(source) as file:
        return frame_size(file, MAX_MEGAPIXELS)


def was_misread(path: str | os.PathLike[str]) -> bool:
    """Whether version 0.1, which took Pillow's pixels as they came, saw this file otherwise.

    True as well for a file that cannot be read now, so that reading it again reports why.
    """
    try:
        with reading(path) as file:
            # Its size was within the limit that it was indexed under.
            if conversion_of(open_header(file, np.inf), file):
                return True
            frame = read_frame(file, _CHECKED_SIDE, np.inf)
            return frame.reinterpreted or picture_of(frame, _CHECKED_SIDE).blank is not None
    except UnreadableImageError:
        return True
