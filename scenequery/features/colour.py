"""Colour features of patches."""

import cv2
import numpy as np

from scenequery.features.grid import patch_histograms, pool


def colour_histograms(pixels: np.ndarray, grid: int) -> np.ndarray:
    """col64: a 4x4x4 RGB histogram of each patch, shape (grid * grid, 64)."""
    red, green, blue = cv2.split(pixels >> 6)
    return patch_histograms(red * 16 + green * 4 + blue, 64, grid)


def colour_moments(pixels: np.ndarray, grid: int) -> np.ndarray:
    """Mean, deviation and upward change of luma and both chromas, shape (grid * grid, 9)."""
    planes = np.array(cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)), np.float32)
    halves = pool(planes, 2 * grid).reshape(3, grid, 2, grid, 2).mean(axis=4)
    upper, lower = (halves[:, :, half].reshape(3, -1) for half in (0, 1))
    mean = (upper + lower) / 2
    deviation = np.sqrt((pool(planes * planes, grid) - mean * mean).clip(min=0))
    return np.concatenate([mean, np.log1p(deviation), upper - lower]).T
