"""Samples of any type and range, such as a sensor's or a satellite's, scaled to bytes."""

import math

import numpy as np
from PIL import Image

from scenequery.pipeline.photos.frames import OVERSAMPLING

MAX_SENSOR_BITS = 14
"""Whole numbers that need more bits than this are taken to fill their type."""
OUTLIERS = 0.001


def sampling_step(shape: tuple[int, int], side: int) -> int:
    """Taking one row and column in this many leaves 64 samples or more for each pixel wanted."""
    return max(1, min(shape) // (2 * OVERSAMPLING * side))


def is_dim(image: Image.Image) -> bool:
    """Whether an image read from 16 bits is so dark that it may use only the low ones."""
    counts = np.reshape(image.histogram(), (-1, 256))[:3].sum(axis=0)
    counts[[0, -1]] = 0  # Gaps and hot pixels
    return bool(counts[1 << (MAX_SENSOR_BITS - 8) :].sum() <= OUTLIERS * counts.sum())


def white_level(values: np.ndarray, measured: bool = False) -> float:
    """The value that stands for white, for a file that does not say: a power of two.

    A photo's brightest value decides it. Floats and `measured` values, such as reflectances, have
    no ceiling, so their outliers are left out.
    """
    is_float = values.dtype.kind == "f"
    if values.dtype.itemsize == 1:
        return np.iinfo(values.dtype).max
    if not is_float:  # Hot pixels, and gaps that no tag declares
        values = values[values < np.iinfo(values.dtype).max]
    if not values.size or values.max() <= 0:
        return 1 if is_float else 65535
    top = float(np.quantile(values, 1 - OUTLIERS) if measured or is_float else values.max())
    if is_float and top <= 2:
        return min(1, 2.0 ** math.ceil(math.log2(top))) if measured and top > 0 else 1
    bits = max(8, int(top).bit_length())
    return 2 ** (bits if measured or bits <= MAX_SENSOR_BITS else max(16, bits)) - 1


def as_image(colours: np.ndarray, white: float, alpha: np.ndarray | None = None) -> Image.Image:
    """An RGB or RGBA image from (height, width, 1 or 3) samples and (height, width) bytes."""
    bands = [Image.fromarray(band) for band in np.moveaxis(as_bytes(colours, white), -1, 0)]
    image = Image.merge("RGB", bands * (3 // len(bands)))
    if alpha is not None:
        image.putalpha(Image.fromarray(alpha))
    return image


def as_bytes(values: np.ndarray, white: float) -> np.ndarray:
    if values.dtype == np.uint8 and white == 255:
        return values
    levels = np.nan_to_num(values.clip(0, None).astype(np.float32), posinf=white).clip(max=white)
    return np.rint(levels * (255 / white)).astype(np.uint8)
