"""What a network is shown in place of blank pixels, so that it reads the rest as it should."""

import cv2
import numpy as np


def filled(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Each hole takes the colour of its mirror image in the nearest edge of the scene."""
    if holes.all() or not holes.any():
        return pixels
    _, labels = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    places = np.argwhere(holes)
    nearest = np.argwhere(~holes)[labels[holes] - 1]
    mirrored = (2 * nearest - places).clip(0, np.array(holes.shape) - 1)
    sources = np.where(holes[tuple(mirrored.T)][:, None], nearest, mirrored)
    result = pixels.copy()
    result[holes] = pixels[tuple(sources.T)]
    return result
