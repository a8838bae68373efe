"""Image files of any common format, mode and orientation, read as upright 8-bit sRGB."""

import io
import os
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.borders import black_border
from scenequery.pipeline.photos.colour import conversion_of
from scenequery.pipeline.photos.filling import filled
from scenequery.pipeline.photos.formats.dispatch import frame_size, read_frame
from scenequery.pipeline.photos.frames import Frame
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.pipeline.photos.opening import ImageSource, open_header, opened, reading, upright

__all__ = [
    "ImageSource",
    "Picture",
    "opened",
    "read_picture",
    "read_square",
    "thumbnail",
    "upright",
    "upright_size",
    "was_misread",
]

MIN_BLANK = 0.005
"""A smaller share of the frame, such as a screenshot's rounded corners, is not worth telling."""
_CHECKED_SIDE = 160


@dataclass(frozen=True, eq=False)
class Picture:
    """A whole image stretched to a square, so that shares of area are kept.

    `pixels` is (side, side, 3), uint8. `blank` is None for an ordinary photo, else (side, side),
    float32: the share of each pixel that is transparent, nodata or a black border. Blank pixels
    hold a stand-in for the network's sake, not what the file shows.
    """

    pixels: np.ndarray
    blank: np.ndarray | None = None


def read_picture(source: ImageSource, side: int, max_megapixels: float = MAX_MEGAPIXELS) -> Picture:
    with reading(source) as file:
        return _picture(read_frame(file, side, max_megapixels), side)


def read_square(
    source: ImageSource, side: int, max_megapixels: float = MAX_MEGAPIXELS
) -> np.ndarray:
    """The pixels of `read_picture`."""
    return read_picture(source, side, max_megapixels).pixels


def thumbnail(source: ImageSource, longest: int, max_megapixels: float = MAX_MEGAPIXELS) -> bytes:
    """A JPEG of the image that is at most `longest` pixels each way, without its metadata."""
    with reading(source) as file:
        size = frame_size(file, max_megapixels)
        # Readers keep half as much again as they are asked for, which a thumbnail can do without.
        frame = read_frame(file, longest * min(size) // max(size) * 2 // 3 + 2, max_megapixels)
        frame.image.thumbnail((longest, longest))
        image, alpha = _colours_and_alpha(frame.image, frame)
        if alpha is not None:
            image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
        image.info.clear()
        image.save(jpeg := io.BytesIO(), "JPEG", quality=82)
        return jpeg.getvalue()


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
            return frame.reinterpreted or _picture(frame, _CHECKED_SIDE).blank is not None
    except UnreadableImageError:
        return True


def _picture(frame: Frame, side: int) -> Picture:
    pixels, blank = _square(frame.image, side), None
    if frame.to_srgb or frame.image.mode != "RGB":
        small = Image.frombytes(frame.image.mode, (side, side), pixels.tobytes())
        colours, alpha = _colours_and_alpha(small, frame)
        pixels = np.asarray(colours)
        if alpha is not None:
            blank = 1 - np.asarray(alpha, np.float32) / 255
            pixels = filled(pixels, blank > 0.75)
    if blank is not None and blank.mean() >= MIN_BLANK:
        return Picture(pixels, blank)
    blank = black_border(pixels)
    if blank is None or blank.mean() < MIN_BLANK:
        return Picture(pixels)
    # The pixels along a border are darkened by it.
    holes = cv2.dilate(np.uint8(blank > 0.5), np.ones((3, 3), np.uint8)) > 0
    return Picture(filled(pixels, holes), blank)


def _square(image: Image.Image, side: int) -> np.ndarray:
    if min(image.size) < side:
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
    return cv2.resize(np.asarray(image), (side, side), interpolation=cv2.INTER_AREA)


def _colours_and_alpha(small: Image.Image, frame: Frame) -> tuple[Image.Image, Image.Image | None]:
    """A shrunk copy of the frame's image, as sRGB and, if it has one, its opacity."""
    alpha = None
    if small.mode == "RGBa":
        straight = small.convert("RGBA")
        small, alpha = straight.convert("RGB"), straight.getchannel("A")
    return frame.to_srgb(small) if frame.to_srgb else small, alpha
