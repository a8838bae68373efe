"""Opening image files, and telling a bad file from a bad moment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO

import cv2
import pi_heif
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from scenequery.errors import UnavailableImageError, UnreadableImageError
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS

ImageSource = str | os.PathLike[str] | IO[bytes]
Size = tuple[int, int]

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

pi_heif.register_heif_opener()
# Pillow's own limit is below ours and cannot be set per call; `check_size` stands in its place.
Image.MAX_IMAGE_PIXELS = None


@contextmanager
def reading(source: ImageSource) -> Iterator[IO[bytes]]:
    """The source as a file. Any failure while it is open becomes UnreadableImageError."""
    try:
        with (
            open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source)
        ) as file:
            yield file
    except UnreadableImageError:
        raise
    except Exception as error:  # Decoders report damage with a dozen different types.
        raise _explained(error) from error


@contextmanager
def opened(source: ImageSource, max_megapixels: float = MAX_MEGAPIXELS) -> Iterator[Image.Image]:
    """Open an image from its header, with its values as they are stored."""
    with reading(source) as file:
        yield open_header(file, max_megapixels)


def open_header(file: IO[bytes], max_megapixels: float) -> ImageFile.ImageFile:
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        # The HEIF plugin reads the whole file, and passes off a failed read as an unknown format.
        if first_bytes(file, 8).endswith(b"ftyp"):
            while file.read(1 << 20):
                pass
        raise
    check_size(image.size, max_megapixels)
    return image


def first_bytes(file: IO[bytes], count: int) -> bytes:
    file.seek(0)
    head = file.read(count)
    file.seek(0)
    return head


def check_size(size: Size, max_megapixels: float) -> None:
    if size[0] * size[1] > max_megapixels * 1e6:
        raise UnreadableImageError(
            f"{size[0]}x{size[1]} is over the limit of {max_megapixels:g} "
            "megapixels; --max-megapixels raises it"
        )


def upright(image: Image.Image) -> Image.Image:
    """Decode an image and turn it as its EXIF orientation says."""
    image.load()
    return turned(image, orientation_of(image))


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation. Pillow turns a TIFF itself, and reports the turned size."""
    return 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation, 1)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def turned_size(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in (5, 6, 7, 8) else size


def _explained(error: Exception) -> UnreadableImageError:
    if isinstance(error, UnidentifiedImageError):
        return UnreadableImageError("empty, or not an image in a supported format")
    if isinstance(error, OSError) and error.errno:
        return UnavailableImageError(error.strerror or os.strerror(error.errno))
    if _is_out_of_memory(error):
        return UnavailableImageError("not enough memory to decode it")
    return UnreadableImageError(str(error).strip() or f"damaged ({type(error).__name__})")


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem
    # Pillow's codecs, libavif and libheif have only words for it.
    words = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in words or "bad_alloc" in words
