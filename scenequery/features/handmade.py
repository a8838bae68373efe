"""Features that need no pretrained network.

Histograms are kept as square roots, under which Euclidean distance is Hellinger's and a small bin
is measured as precisely as a large one. `fits` are the image's MR-SAR features.
"""

from functools import cache

import numpy as np

from scenequery.features.basis import load_basis
from scenequery.features.colour import colour_histograms, colour_moments
from scenequery.features.gradients import gradient_histograms
from scenequery.features.grid import pool
from scenequery.features.texture import SITES, texture_axes, texture_histograms


def histogram_features(
    pixels: np.ndarray, fits: np.ndarray, edges: np.ndarray, grid: int
) -> tuple[np.ndarray, np.ndarray]:
    """coltex128 of each patch, shape (grid * grid, 128), and of the whole image."""
    parts = [colour_histograms(pixels, grid), texture_histograms(texture_axes(fits), edges, grid)]
    histograms = np.concatenate(parts, axis=1)
    return np.sqrt(histograms), np.sqrt(histograms.mean(axis=0)) - _typical_photo()


def classic_features(
    pixels: np.ndarray, fits: np.ndarray, edges: np.ndarray, grid: int
) -> tuple[np.ndarray, np.ndarray]:
    """Colour, MR-SAR and gradient features of each patch, and the image's coltex128."""
    histograms, embedding = histogram_features(pixels, fits, edges, grid)
    maps = fits.reshape(-1, SITES, SITES)
    mean = pool(maps, grid)
    deviation = np.sqrt((pool(maps * maps, grid) - mean * mean).clip(min=0))
    parts = [histograms[:, :64], colour_moments(pixels, grid), mean.T, deviation.T]
    parts.append(gradient_histograms(pixels, grid))
    return np.concatenate(parts, axis=1), embedding


@cache
def _typical_photo() -> np.ndarray:
    """Subtracting this leaves unrelated photos' embeddings at right angles, as a backbone's are."""
    return load_basis("coltex")["mean"]
