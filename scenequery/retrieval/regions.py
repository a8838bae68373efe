"""The parts of the frame that a query can name."""

from functools import cache
from math import isqrt

import numpy as np

# From and to, down the frame and then across it. Models store their calibration in this order.
REGIONS = {
    "top half": ((0, 1 / 2), (0, 1)),
    "bottom half": ((1 / 2, 1), (0, 1)),
    "left half": ((0, 1), (0, 1 / 2)),
    "right half": ((0, 1), (1 / 2, 1)),
    "top third": ((0, 1 / 3), (0, 1)),
    "bottom third": ((2 / 3, 1), (0, 1)),
    "left third": ((0, 1), (0, 1 / 3)),
    "right third": ((0, 1), (2 / 3, 1)),
    "centre": ((1 / 4, 3 / 4), (1 / 4, 3 / 4)),
}


@cache
def patch_weights(region: str | None, patches: int) -> np.ndarray:
    """Each patch's share of a region, or of the whole frame. A patch on its edge counts in part."""
    edges = np.linspace(0, 1, isqrt(patches) + 1)
    down, across = (np.diff(edges.clip(*span)) for span in REGIONS.get(region or "", [(0, 1)] * 2))
    return np.outer(down / down.sum(), across / across.sum()).ravel().astype(np.float32)
