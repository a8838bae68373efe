"""A decoded image of any mode and size, brought upright and down to a few megapixels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenequery.pipeline.photos.opening import turned, turned_size

Conversion = Callable[[Image.Image], Image.Image]

OVERSAMPLING = 4
"""A frame keeps at least this many pixels, each way, for each one that is wanted of it."""
MIN_BLANK = 0.005
"""A smaller share of the frame, such as a screenshot's rounded corners, is not worth telling."""
STRIP_PIXELS = 16_000_000


@dataclass(frozen=True)
class Frame:
    """`image` is in mode RGB, RGBa (premultiplied) or, if `to_srgb` wants that, CMYK.

    `to_srgb` is left for later because it costs least on the smallest image. `reinterpreted`
    tells that the pixels are not those that Pillow alone gives for the file.
    """

    image: Image.Image
    to_srgb: Conversion | None = None
    reinterpreted: bool = False


def reduced(image: Image.Image, mode: str, orientation: int, side: int) -> Image.Image:
    """The image upright, in `mode`, and reduced by a whole factor if it is far above `side`.

    A large one goes strip by strip, so that it is never in memory twice.
    """
    factor = max(1, min(image.size) // (OVERSAMPLING * side))

    def reduce(part: Image.Image) -> Image.Image:
        part = _converted(turned(part, orientation), mode)
        return part.reduce(factor) if factor > 1 else part

    width, height = turned_size(image.size, orientation)
    if width * height <= STRIP_PIXELS:
        return reduce(image)
    whole = Image.new(mode, (-(-width // factor), -(-height // factor)))
    rows = factor * max(1, STRIP_PIXELS // (width * factor))
    for top in range(0, height, rows):
        strip = _stored_rows(image, orientation, top, min(top + rows, height))
        whole.paste(reduce(strip), (0, top // factor))
    return whole


def is_transparency(histogram: list[int]) -> bool:
    """Whether a band that a TIFF calls alpha is one, going by its 256 counts.

    GDAL calls any fourth band alpha, near infrared too. A real one is opaque over a good part of
    what it shows, or the same throughout.
    """
    shown = histogram[1:]
    return shown[-1] >= sum(shown) / 5 or max(shown) == sum(shown)


def _stored_rows(image: Image.Image, orientation: int, top: int, bottom: int) -> Image.Image:
    """The part of the stored image that becomes these rows of the upright one."""
    if orientation in (3, 4, 7, 8):
        height = turned_size(image.size, orientation)[1]
        top, bottom = height - bottom, height - top
    if orientation in (5, 6, 7, 8):
        return image.crop((top, 0, bottom, image.height))
    return image.crop((0, top, image.width, bottom))


def _converted(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip these to white.
        levels = np.rint(np.asarray(image, np.float32) * (255 / 65535))
        image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    if mode == "RGBa" and image.mode != "RGBA":
        image = image.convert("RGBA")
    return image if image.mode == mode else image.convert(mode)
