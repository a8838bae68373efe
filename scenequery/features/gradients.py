"""Which way the edges in a patch run, which tells built things from grown ones."""

import cv2
import numpy as np

from scenequery.features.grid import patch_sums

ORIENTATIONS = 8
SCALES = 3
# The mean gradient of a flat, noisy patch. Below it, orientations fade out.
QUIET = 4


def gradient_histograms(pixels: np.ndarray, grid: int) -> np.ndarray:
    """At each scale, a histogram of orientations and the log of the mean gradient.

    Returns shape (grid * grid, SCALES * (ORIENTATIONS + 1)).
    """
    grey: np.ndarray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    parts = []
    for _ in range(SCALES):
        strength, angle = cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
        orientation = (angle * (ORIENTATIONS / np.pi) + 0.5).astype(np.uint8) & (ORIENTATIONS - 1)
        energy = patch_sums(orientation, ORIENTATIONS, grid, strength) * (grid / len(grey)) ** 2
        total = energy.sum(axis=1, keepdims=True)
        parts += [np.sqrt(energy / (total + QUIET)), np.log1p(total)]
        grey = cv2.pyrDown(grey)
    return np.concatenate(parts, axis=1)
