"""Tiles of large images. A tile goes by its file's path with its box appended."""

import os
import re
from itertools import pairwise, product
from typing import NamedTuple

from scenequery.errors import SceneQueryError

LEAST_TILE, MOST_TILES = 32, 1_000_000
# Padded and with the row first, so that tiles sort in the order in which they are stored.
_BOX = re.compile(r"#y=(\d{7}),x=(\d{7}),h=(\d+),w=(\d+)\Z")
FIRST_TILE = "#y=0000000,x=0000000,"


class Box(NamedTuple):
    """In pixels of the upright image, from its top left."""

    x: int
    y: int
    width: int
    height: int


def checked_tile(tile: int | None) -> int | None:
    """None for whole images, which 0 also asks for."""
    if tile and tile < LEAST_TILE:
        raise SceneQueryError(f"A tile is at least {LEAST_TILE} pixels, or 0 for whole images.")
    return tile or None


def tile_counts(size: tuple[int, int], tile: int) -> tuple[int, int]:
    """Across and down. Tiles are equal and as near `tile` as that allows, so none is a sliver."""
    across, down = (max(1, int(side / tile + 0.5)) for side in size)
    if across * down > MOST_TILES:
        raise SceneQueryError(f"An image may have {MOST_TILES:,} tiles, and not {across * down:,}.")
    return across, down


def tiles_of(path: str, size: tuple[int, int], tile: int) -> list[str]:
    """Row by row. An image that is one tile keeps its own name."""
    columns, rows = (
        list(pairwise(side * step // count for step in range(count + 1)))
        for side, count in zip(size, tile_counts(size, tile), strict=True)
    )
    if len(columns) == len(rows) == 1:
        return [path]
    return [
        f"{path}#y={top:07},x={left:07},h={bottom - top},w={right - left}"
        for (top, bottom), (left, right) in product(rows, columns)
    ]


def split_tile(path: str | os.PathLike[str]) -> tuple[str, Box | None]:
    """The file, and the box if the path is a tile's. No image file's name ends as a tile's does."""
    text = os.fspath(path)
    if not text[-1:].isdigit() or not (found := _BOX.search(text)):
        return text, None
    y, x, height, width = map(int, found.groups())
    return text[: found.start()], Box(x, y, width, height)
