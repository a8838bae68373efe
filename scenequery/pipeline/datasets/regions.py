"""Parts of an image as runs of pixels, so that the work follows their outline, not their area."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.features.grid import overlap_weights

Size = tuple[int, int]
"""Width and height."""

CANVAS_SIDE = 1024
"""Outlines are drawn this large whatever the image's size; only shares of area are kept."""

FARTHEST_OUTSIDE = 10
POLYGON_BATCH = 256


@dataclass(frozen=True)
class Region:
    """Pixels are numbered down the columns, as in COCO. `edges` are each run's start and end."""

    edges: np.ndarray
    canvas: Size

    @property
    def share(self) -> float:
        return int((self.edges[1::2] - self.edges[::2]).sum()) / (self.canvas[0] * self.canvas[1])

    def complement(self) -> "Region":
        pixels = self.canvas[0] * self.canvas[1]
        return Region(np.concatenate([[0], self.edges, [pixels]]), self.canvas)

    def without(self, other: "Region") -> "Region":
        return union([self.complement(), other]).complement()

    def pooled(self, down: int, across: int | None = None) -> np.ndarray:
        """The share of each patch, row by row. A straddling pixel counts by its area."""
        across = across or down
        if not len(self.edges):
            return np.zeros(down * across, np.float32)
        width, height = self.canvas
        first, last = int(self.edges[0]) // height, min(int(self.edges[-1]) // height + 1, width)
        # How much of the region comes before each edge, and so before each border of a patch.
        before_edges = np.zeros(len(self.edges))
        before_edges[1::2] = self.edges[1::2] - self.edges[::2]
        borders = np.arange(first * down, last * down + 1) * (height / down)
        before = np.interp(borders, self.edges, before_edges.cumsum())
        filled = (before[1:] - before[:-1]).reshape(-1, down) * (down / height)
        shares = overlap_weights(width, across)[:, first:last] @ filled.astype(np.float32)
        return np.minimum(shares.T.ravel(), 1)

    def resized(self, canvas: Size) -> "Region":
        if canvas == self.canvas:
            return self
        columns, rows = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for old, new in zip(self.canvas, canvas, strict=True)
        )
        nearest = columns * self.canvas[1] + rows[:, None]
        return from_mask(np.searchsorted(self.edges, nearest, "right") % 2 == 1)


def union(regions: Sequence[Region]) -> Region:
    """The pixels of any of one or more regions that share a canvas."""
    if len(regions) == 1:
        return regions[0]
    edges = np.concatenate([region.edges for region in regions])
    starts, ends = np.sort(edges[::2]), np.sort(edges[1::2])
    apart = np.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    runs = np.column_stack([starts[apart[:-1]], ends[apart[1:]]])
    return Region(runs[runs[:, 0] < runs[:, 1]].ravel(), regions[0].canvas)


def from_mask(mask: np.ndarray) -> Region:
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False, append=False))
    return Region(edges, (mask.shape[1], mask.shape[0]))


def by_value(pixels: np.ndarray) -> Iterator[tuple[int, Region]]:
    """Each value of a map of shape (height, width), in rising order, with where it is."""
    flat = pixels.T.ravel()
    bounds = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    order = np.argsort(flat[bounds[:-1]], kind="stable")
    values, firsts = np.unique(flat[bounds[order]], return_index=True)
    runs = np.column_stack([bounds[order], bounds[order + 1]])
    for value, own in zip(values.tolist(), np.split(runs, firsts[1:]), strict=True):
        yield value, Region(own.ravel(), (pixels.shape[1], pixels.shape[0]))


def canvas_for(size: Size) -> Size:
    scale = CANVAS_SIDE / max(size)
    return max(round(size[0] * scale), 64), max(round(size[1] * scale), 64)


def from_polygons(polygons: Sequence[np.ndarray], labels: Path, canvas: Size) -> list[Region]:
    """Each has shape (corners, 2), in fractions of the width and height."""
    batches = (polygons[i : i + POLYGON_BATCH] for i in range(0, len(polygons), POLYGON_BATCH))
    return [region for batch in batches for region in _filled(batch, labels, canvas)]


def _filled(polygons: Sequence[np.ndarray], labels: Path, canvas: Size) -> list[Region]:
    """A run starts or ends wherever a side crosses the middle of a column."""
    width, height = canvas
    corners = np.concatenate(polygons)
    if not (np.abs(corners) <= FARTHEST_OUTSIDE).all():
        raise SceneQueryError(f"{labels} has a polygon that lies far outside its image.")
    sizes = np.array([len(polygon) for polygon in polygons])
    owners = np.arange(len(polygons)).repeat(sizes)
    firsts = (sizes.cumsum() - sizes)[owners]
    following = firsts + (np.arange(len(corners)) - firsts + 1) % sizes[owners]

    x, y = (corners * canvas - 0.5).T
    next_column = np.ceil(x).clip(0, width).astype(np.int64)
    crossed = np.abs(next_column[following] - next_column)
    leftmost = np.minimum(next_column[following], next_column)
    slopes = (y[following] - y) / np.where(crossed, x[following] - x, 1)

    columns = np.arange(crossed.sum()) + (leftmost - crossed.cumsum() + crossed).repeat(crossed)
    rows = y.repeat(crossed) + slopes.repeat(crossed) * (columns - x.repeat(crossed))
    edges = columns * height + np.ceil(rows).clip(0, height).astype(np.int64)
    ends = np.bincount(owners, crossed, len(polygons)).cumsum().astype(int).tolist()
    return [Region(np.sort(edges[start:end]), canvas) for start, end in pairwise([0, *ends])]


def from_code(counts: str | list[int], size: Size, labels: Path) -> Region:
    """COCO's run-length code, compressed or not. Runs lie outside and inside by turns."""
    lengths = _decompressed(counts.encode()) if isinstance(counts, str) else np.array(counts, int)
    pixels = size[0] * size[1]
    if lengths.sum() != pixels or not 0 <= lengths.min() <= lengths.max() <= pixels:
        raise SceneQueryError(
            f"{labels} has a run-length code that does not fit {size[0]}x{size[1]}."
        )
    return Region(lengths[: len(lengths) // 2 * 2].cumsum(), size)


def _decompressed(code: bytes) -> np.ndarray:
    """The lengths in COCO's compressed code, which pycocotools only turns into whole bitmaps.

    A character holds five bits of a signed number, lowest first, and a sixth if more follow.
    From the fourth on, a number is the difference from the length two places before.
    """
    digits = np.frombuffer(code, np.uint8).astype(np.int64) - ord("0")
    lasts = (digits < 32).nonzero()[0]
    numbers = (digits[lasts] ^ 16) - 16
    unfinished, back = (digits[lasts - 1] >= 32).nonzero()[0], 1
    while len(unfinished) and back < 8:
        numbers[unfinished] = numbers[unfinished] * 32 + digits[lasts[unfinished] - back] - 32
        back += 1
        unfinished = unfinished[digits[(lasts[unfinished] - back) % len(digits)] >= 32]
    numbers[1::2] = numbers[1::2].cumsum()
    numbers[2::2] = numbers[2::2].cumsum()
    return numbers
