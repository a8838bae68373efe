"""Multi-resolution simultaneous autoregressive (MR-SAR) texture, after Mao and Jain (1992).

At each resolution a pixel is modelled as a constant, plus a weighted sum of four symmetric pairs
of neighbours, plus noise. The weights are fitted by least squares in a window round each site.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import cv2
import numpy as np

from scenequery.features.grid import patch_histograms

NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""The row and column offset of one pixel of each pair: across, down and both diagonals."""

SITES = 40
WINDOWS = (3, 3, 5)
"""For each resolution, finest first, the width of the fitting window in sites."""

# The variance of rounding and sensor noise, in grey levels. It keeps flat windows solvable.
NOISE_FLOOR = 0.25

_TERMS = len(NEIGHBOURS) + 1
_PAIRS = list(combinations_with_replacement(range(_TERMS), 2))


def mrsar_features(images: Sequence[np.ndarray]) -> np.ndarray:
    """The fits at three resolutions, each half the last. Shape (images, 5, 3, SITES, SITES).

    A fit is the four weights, then the log of the noise's deviation. All the images are solved
    together: many small operations would queue for the GIL.
    """
    covariances = np.empty((len(_PAIRS), len(images), len(WINDOWS), SITES, SITES), np.float32)
    for number, pixels in enumerate(images):
        grey: np.ndarray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        for level, window in enumerate(WINDOWS):
            covariances[:, number, level] = _local_covariances(grey, SITES, window)
            grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return _solve(covariances).swapaxes(0, 1)


def texture_axes(features: np.ndarray) -> np.ndarray:
    """Roughness, coarseness and direction at each site of one image, shape (3, SITES, SITES)."""
    across, down, _, _, noise = features
    return np.stack([noise.mean(axis=0), noise[-1] - noise[0], (across - down).mean(axis=0)])


def learn_bin_edges(axes: np.ndarray) -> np.ndarray:
    """The quartiles of each axis over `axes` of shape (images, 3, ...), shape (3, 3)."""
    return np.quantile(axes.swapaxes(0, 1).reshape(3, -1), [0.25, 0.5, 0.75], axis=1).T


def texture_histograms(axes: np.ndarray, edges: np.ndarray, grid: int) -> np.ndarray:
    """tex64: a 4x4x4 histogram of the three axes in each patch, shape (grid * grid, 64)."""
    rough, coarse, direction = (axes[:, None] > edges[:, :, None, None]).sum(axis=1, dtype=np.uint8)
    return patch_histograms(rough * 16 + coarse * 4 + direction, 64, grid)


def _local_covariances(grey: np.ndarray, sites: int, window: int) -> np.ndarray:
    """The covariance of each of _PAIRS of terms in each window, shape (15, sites, sites)."""
    side = len(grey)
    padded = cv2.copyMakeBorder(grey - grey.mean(), 1, 1, 1, 1, cv2.BORDER_REFLECT)

    def shifted(rows: int, columns: int) -> np.ndarray:
        return padded[1 + rows : 1 + rows + side, 1 + columns : 1 + columns + side]

    maps = np.empty((_TERMS + len(_PAIRS), side, side), np.float32)
    for term, (rows, columns) in enumerate(NEIGHBOURS):
        np.add(shifted(rows, columns), shifted(-rows, -columns), out=maps[term])
    maps[_TERMS - 1] = shifted(0, 0)
    row = _TERMS
    for term in range(_TERMS):
        np.multiply(maps[term], maps[term:_TERMS], out=maps[row : row + _TERMS - term])
        row += _TERMS - term

    stacked: np.ndarray = maps.reshape(-1, side)
    while stacked.shape[1] > sites:  # Halving is the one case that OpenCV vectorises.
        stacked = cv2.resize(stacked, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    average = _window_weights(sites, window)
    moments = average @ (stacked @ average.T).reshape(-1, sites, sites)
    first, second = np.transpose(_PAIRS)
    return moments[_TERMS:] - moments[first] * moments[second]


@lru_cache
def _window_weights(sites: int, window: int) -> np.ndarray:
    near = np.abs(np.subtract.outer(np.arange(sites), np.arange(sites))) <= window // 2
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32)


def _solve(covariances: np.ndarray) -> np.ndarray:
    """Solve every window's normal equations at once, by Gaussian elimination.

    np.linalg.solve calls LAPACK once a window, which costs far more than the arithmetic.
    """
    target = _TERMS - 1
    system = {pair: covariances[row] for row, pair in enumerate(_PAIRS)}
    for pivot in range(target):
        system[pivot, pivot] = np.maximum(system[pivot, pivot], 0) + NOISE_FLOOR
        for row in range(pivot + 1, _TERMS):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, _TERMS):
                system[row, column] -= factor * system[pivot, column]

    fit = np.empty((_TERMS, *covariances.shape[1:]), np.float32)
    for row in reversed(range(target)):
        explained = sum(system[row, later] * fit[later] for later in range(row + 1, target))
        fit[row] = (system[row, target] - explained) / system[row, row]
    fit[target] = np.log(np.maximum(system[target, target], 0) + NOISE_FLOOR) / 2
    return fit
