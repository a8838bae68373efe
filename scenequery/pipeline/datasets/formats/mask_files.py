"""Mask files: index, palette, colour and 16-bit images, and Stanford's grids of numbers."""

import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import read_text
from scenequery.pipeline.datasets.regions import Region, Size, by_value
from scenequery.pipeline.photos.decoding import opened, upright
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES

TEXT_SUFFIX = ".regions.txt"
SUFFIXES = (*IMAGE_SUFFIXES, TEXT_SUFFIX)
GREY = 0x010101

LONGEST_SIDE = 2048
"""A larger mask is sampled down to this."""

_ONE_LARGE_MASK = threading.Lock()


@dataclass(frozen=True)
class Mask:
    """Where each of a mask's values is. Those of a palette or RGB mask each have a colour."""

    path: Path
    size: Size
    regions: dict[int, Region]
    colours: dict[int, int]
    palette: list[int]

    @property
    def greys(self) -> dict[int, int] | None:
        """Each value as a grey level, if the mask is drawn in grey alone."""
        if not self.colours:
            return {value: value for value in self.regions}
        shades = self.palette or list(self.colours.values())
        if any(shade % GREY for shade in shades) or (self.palette and not any(shades)):
            return None
        return {value: colour // GREY for value, colour in self.colours.items()}


def load_mask(path: Path) -> Mask:
    if path.name.lower().endswith(TEXT_SUFFIX):
        ids = _read_numbers(path)
        return Mask(path, (ids.shape[1], ids.shape[0]), dict(by_value(ids)), {}, [])
    image, size = _read_picture(path)
    if image.mode == "P":
        palette = _packed(np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))).tolist()
        regions = dict(by_value(np.asarray(image)))
        colours = {value: palette[value] if value < len(palette) else 0 for value in regions}
        return Mask(path, size, regions, colours, palette)
    if Image.getmodebase(image.mode) != "L":
        regions = dict(by_value(_packed(np.asarray(image.convert("RGB")))))
        return Mask(path, size, regions, {value: value for value in regions}, [])
    grey = image if image.mode.startswith(("I", "F")) else image.convert("L")
    return Mask(path, size, dict(by_value(np.nan_to_num(np.asarray(grey), nan=-1))), {}, [])


def _read_picture(path: Path) -> tuple[Image.Image, Size]:
    """The upright mask within LONGEST_SIDE, and its upright size before sampling."""
    try:
        with opened(path) as stored:
            step = -(-max(stored.size) // LONGEST_SIDE)
            if step == 1:
                image = upright(stored)
                return image, image.size
            # The whole picture is in memory only here, and is never turned or converted.
            with _ONE_LARGE_MASK, closing(stored):
                stored.load()
                width, height = stored.size
                small = -(-width // step), -(-height // step)
                sampled = stored.resize(small, Image.Resampling.NEAREST)
            image = upright(sampled)
            return image, (width, height) if image.size == small else (height, width)
    except UnreadableImageError as error:
        raise SceneQueryError(f"Cannot read the mask {path}: {error}.") from None


def _packed(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _read_numbers(path: Path) -> np.ndarray:
    rows = [line for line in read_text(path).splitlines() if line.split("#")[0].strip()]
    try:
        return np.loadtxt(rows or ["empty"], np.int32, ndmin=2).clip(min=-1)
    except ValueError as error:
        raise SceneQueryError(f"{path} is not a grid of whole numbers: {error}") from None
