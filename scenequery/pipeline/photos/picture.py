"""What a network is shown of an image, and which part of that is blank."""

from dataclasses import dataclass
from math import isqrt

import cv2
import numpy as np
from PIL import Image

from scenequery.pipeline.photos.borders import black_border
from scenequery.pipeline.photos.frames import MIN_BLANK, Conversion, Frame


@dataclass(frozen=True, eq=False)
class CloseUp:
    """The scene inside bars, stretched to the square as if it had been saved without them.

    `rows` and `columns` are where it starts and ends, in shares of the frame.
    """

    pixels: np.ndarray
    rows: tuple[float, float]
    columns: tuple[float, float]

    def to_frame(self, patches: np.ndarray) -> np.ndarray:
        """Move (grid * grid, channels) values of the close-up onto the frame's patches, by area."""
        grid = isqrt(len(patches))
        return np.kron(_overlaps(*self.rows, grid), _overlaps(*self.columns, grid)) @ patches


@dataclass(frozen=True, eq=False)
class Picture:
    """A whole image stretched to a square, so that shares of area are kept.

    `pixels` is (side, side, 3), uint8. `blank` is None for an ordinary photo, else (side, side),
    float32: the share of each pixel that is transparent, nodata or a black border. Blank pixels
    mirror the scene, since a network takes any plain colour for sky or snow. Where the scene is a
    rectangle, describing `close_up` is more faithful still.
    """

    pixels: np.ndarray
    blank: np.ndarray | None = None
    close_up: CloseUp | None = None


def picture_of(frame: Frame, side: int) -> Picture:
    pixels, blank = _square(frame.image, frame.to_srgb, side)
    if blank is not None:
        # Too faint a pixel has lost its colour.
        pixels = _mirrored_into(pixels, blank > 0.75)
    if blank is None or blank.mean() < MIN_BLANK:
        blank = black_border(pixels)
        if blank is None or blank.mean() < MIN_BLANK:
            return Picture(pixels)
        # The pixels along a border are darkened by it.
        holes = cv2.dilate((blank > 0.5).astype(np.uint8), np.ones((3, 3), np.uint8))
        pixels = _mirrored_into(pixels, holes > 0)
    return Picture(pixels, blank, _close_up(frame, blank))


def colours_and_alpha(
    image: Image.Image, to_srgb: Conversion | None
) -> tuple[Image.Image, Image.Image | None]:
    """A frame's image, once shrunk, as sRGB and, if it has one, its opacity."""
    alpha = None
    if image.mode == "RGBa":
        straight = image.convert("RGBA")
        image, alpha = straight.convert("RGB"), straight.getchannel("A")
    return to_srgb(image) if to_srgb else image, alpha


def _square(
    image: Image.Image, to_srgb: Conversion | None, side: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The sRGB pixels and, if there is an alpha band, their transparency."""
    if min(image.size) < side:
        pixels = np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
    else:
        pixels = cv2.resize(np.asarray(image), (side, side), interpolation=cv2.INTER_AREA)
    if image.mode == "RGB" and not to_srgb:
        return pixels, None
    small = Image.frombytes(image.mode, (side, side), pixels.tobytes())
    colours, alpha = colours_and_alpha(small, to_srgb)
    return np.asarray(colours), None if alpha is None else 1 - np.asarray(alpha, np.float32) / 255


def _mirrored_into(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Each hole takes the colour of its mirror image in the nearest edge of the scene."""
    if not holes.any():
        return pixels
    if holes.all():
        return np.full_like(pixels, 255)
    _, labels = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.argwhere(~holes)[labels[holes] - 1]
    mirrored = (2 * nearest - np.argwhere(holes)).clip(0, len(holes) - 1)
    sources = np.where(holes[tuple(mirrored.T)][:, None], nearest, mirrored)
    result = pixels.copy()
    result[holes] = pixels[tuple(sources.T)]
    return result


def _close_up(frame: Frame, blank: np.ndarray) -> CloseUp | None:
    side, clear = len(blank), blank < 0.1
    left, top, width, height = cv2.boundingRect(clear.astype(np.uint8))
    if min(width, height) < side / 4 or clear.sum() < width * height:
        return None
    rows, columns = (top / side, (top + height) / side), (left / side, (left + width) / side)
    (x0, x1), (y0, y1) = np.rint(np.multiply([columns, rows], np.c_[list(frame.image.size)]))
    if x0 == x1 or y0 == y1:
        return None
    pixels, _ = _square(frame.image.crop((x0, y0, x1, y1)), frame.to_srgb, side)
    return CloseUp(pixels, rows, columns)


def _overlaps(start: float, end: float, grid: int) -> np.ndarray:
    """The weight of each of a close-up's patches in each of the frame's, along one axis."""
    inner, outer = np.linspace(start, end, grid + 1), np.linspace(0, 1, grid + 1)[:, None]
    # A patch that is wholly blank takes after its mirror image, to be a fair neighbour.
    centres = (outer[:-1] + outer[1:]) / 2
    mirrored = (2 * centres.clip(start, end) - centres).clip(start, end)
    fallback = np.eye(grid)[np.abs(mirrored - (inner[:-1] + inner[1:]) / 2).argmin(axis=1)]
    shared = (np.minimum(outer[1:], inner[1:]) - np.maximum(outer[:-1], inner[:-1])).clip(min=0)
    weights = np.where(shared.sum(axis=1, keepdims=True) > 1e-6, shared, fallback)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
