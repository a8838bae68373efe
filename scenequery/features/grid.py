"""The regular grid of patches. Patches are numbered row by row."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=64)
def overlap_weights(cells: int, grid: int) -> np.ndarray:
    """The share of each of `grid` equal spans that each of `cells` equal spans fills.

    Returns shape (grid, cells); every row sums to 1.
    """
    cell_edges = np.linspace(0, grid, cells + 1)
    starts = np.arange(grid)[:, None]
    overlap = np.minimum(cell_edges[1:], starts + 1) - np.maximum(cell_edges[:-1], starts)
    return overlap.clip(min=0).astype(np.float32)


def resample(maps: np.ndarray, grid: int) -> np.ndarray:
    """Square maps (channels, cells, cells) as patch vectors, shape (grid * grid, channels).

    A finer map is averaged, and a coarser one interpolated.
    """
    vectors, cells = maps.reshape(len(maps), -1).T, maps.shape[-1]
    return vectors if cells == grid else _resampling_matrix(cells, grid) @ vectors


@lru_cache(maxsize=16)
def _resampling_matrix(cells: int, grid: int) -> np.ndarray:
    if cells >= grid:
        weights = overlap_weights(cells, grid)
    else:
        centres = ((np.arange(grid) + 0.5) * cells / grid - 0.5).clip(0, cells - 1)
        weights = (1 - np.abs(centres[:, None] - np.arange(cells))).clip(min=0)
    return np.kron(weights, weights).astype(np.float32)


def pool(maps: np.ndarray, grid: int) -> np.ndarray:
    """Average maps of shape (..., height, width) over patches, giving (..., grid * grid).

    A pixel that straddles two patches counts for each by its area.
    """
    height, width = maps.shape[-2:]
    if (height, width) != (grid, grid):
        maps = overlap_weights(height, grid) @ (maps @ overlap_weights(width, grid).T)
    return maps.reshape(*maps.shape[:-2], grid * grid)


def patch_sums(
    codes: np.ndarray, bins: int, grid: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """The weight, or count, of each code in each patch of a square map: (grid * grid, bins)."""
    slots = (_patch_numbers(len(codes), grid) * bins + codes).ravel()
    sums = np.bincount(slots, None if weights is None else weights.ravel(), grid * grid * bins)
    return sums.reshape(-1, bins).astype(np.float32)


def patch_histograms(codes: np.ndarray, bins: int, grid: int) -> np.ndarray:
    """The share of each code in each patch of a square map, shape (grid * grid, bins)."""
    counts = patch_sums(codes, bins, grid)
    return counts / counts.sum(axis=1, keepdims=True)


@lru_cache(maxsize=8)
def _patch_numbers(side: int, grid: int) -> np.ndarray:
    span = np.arange(side) * grid // side
    return span[:, None] * grid + span
