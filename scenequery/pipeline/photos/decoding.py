"""Image files of any common format, mode and orientation, read as upright 8-bit RGB."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS

ImageSource = str | os.PathLike[str] | IO[bytes]

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit is below ours and cannot be set per call; `opened` checks in its place.
Image.MAX_IMAGE_PIXELS = None


@contextmanager
def opened(source: ImageSource, max_megapixels: float = MAX_MEGAPIXELS) -> Iterator[Image.Image]:
    """Open an image from its header. Any failure to decode it becomes UnreadableImageError."""
    try:
        with Image.open(source, formats=FORMATS) as image:
            if image.width * image.height > max_megapixels * 1e6:
                raise UnreadableImageError(
                    f"{image.width}x{image.height} is over the limit of {max_megapixels:g} "
                    "megapixels; --max-megapixels raises it"
                )
            yield image
    except UnidentifiedImageError:
        raise UnreadableImageError("empty, or not an image in a supported format") from None
    except Exception as error:  # Decoders report damage with a dozen different types.
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def upright(image: Image.Image) -> Image.Image:
    """Decode an image and turn it as its EXIF orientation says."""
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def upright_size(source: ImageSource) -> tuple[int, int]:
    """The width and height of an image as it is shown."""
    with opened(source) as image:
        # Pillow turns a TIFF itself, and reports the turned size.
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size[::-1] if sideways and image.format != "TIFF" else image.size


def read_square(
    source: ImageSource, side: int, max_megapixels: float = MAX_MEGAPIXELS
) -> np.ndarray:
    """The whole image stretched to shape (side, side, 3), so that area shares are kept."""
    with opened(source, max_megapixels) as image:
        rgb = _read_rgb(image, side * 3 // 2)
        if min(rgb.size) < side:
            return np.asarray(rgb.resize((side, side), Image.Resampling.BICUBIC))
        if (excess := min(rgb.size) // (4 * side)) > 1:
            rgb = rgb.reduce(excess)
        return cv2.resize(np.asarray(rgb), (side, side), interpolation=cv2.INTER_AREA)


def thumbnail(source: ImageSource, longest: int, max_megapixels: float = MAX_MEGAPIXELS) -> bytes:
    """A JPEG of the image that is at most `longest` pixels each way, without its metadata."""
    with opened(source, max_megapixels) as image:
        rgb = _read_rgb(image, longest * min(image.size) // max(image.size) + 1)
        rgb.thumbnail((longest, longest))
        rgb.info.clear()
        rgb.save(jpeg := io.BytesIO(), "JPEG", quality=82)
        return jpeg.getvalue()


def _read_rgb(image: Image.Image, at_least: int) -> Image.Image:
    if image.format in ("JPEG", "MPO"):
        image.draft(None, (at_least, at_least))
    image = upright(image)
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to white. Floats run to 1, unless they clearly hold bytes.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else 1 if values.max() <= 2 else 255
        image = Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
