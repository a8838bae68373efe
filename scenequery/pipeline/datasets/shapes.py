"""Polygons and run-length codes as boolean masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from scenequery.errors import SceneQueryError
from scenequery.pipeline.datasets.source import Size

CANVAS_SIDE = 1024
"""Outlines are drawn this large whatever the image's size; only shares of area are kept."""

FARTHEST_OUTSIDE = 10


def fill_polygons(polygons: Sequence[np.ndarray], labels: Path, canvas: Size) -> np.ndarray:
    """The union of polygons, each of shape (corners, 2) in fractions of width and height."""
    if not all((np.abs(polygon) <= FARTHEST_OUTSIDE).all() for polygon in polygons):
        raise SceneQueryError(f"{labels} has a polygon that lies far outside its image.")
    width, height = canvas
    outlines = [(polygon * canvas).ravel().tolist() for polygon in polygons if len(polygon) >= 3]
    if not outlines:
        return np.zeros((height, width), bool)
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(outlines, height, width))).view(
        bool
    )


def canvas_for(size: Size) -> Size:
    scale = CANVAS_SIDE / max(size)
    return max(round(size[0] * scale), 64), max(round(size[1] * scale), 64)


def decode_runs(counts: str | list[int], size: Size, labels: Path) -> np.ndarray:
    """COCO's run-length code, compressed or not. Runs go down the columns, starting with 0s."""
    width, height = size
    if isinstance(counts, str):
        code: Any = {"counts": counts, "size": [height, width]}
        try:
            mask = coco_mask.decode(code)
            # A code that stops short leaves the rest of the mask unwritten.
            if mask.sum() == coco_mask.area(code):
                return mask.view(bool)
        except ValueError:
            pass
    elif sum(counts) == width * height:
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T
    raise SceneQueryError(f"{labels} has a run-length code that does not fit {width}x{height}.")


def resized(mask: np.ndarray, canvas: Size) -> np.ndarray:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(mask.shape, canvas[::-1], strict=True)
    )
    return mask[rows][:, columns]
