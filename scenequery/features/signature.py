"""A perceptual signature, by which a re-saved or rescaled copy of a photo is recognised."""

import cv2
import numpy as np

MOST_DIFFERING_BITS = 32
MOST_COLOUR_GAP = 4


def signature(pixels: np.ndarray) -> np.ndarray:
    """The mean colour, then the signs of the 16x16 lowest frequencies as 256 bits."""
    small = cv2.resize(pixels, (40, 40), interpolation=cv2.INTER_AREA).astype(np.float32)
    frequencies = cv2.dct(small.mean(axis=2))[:16, :16]
    colour = small.mean(axis=(0, 1)).round().astype(np.uint8)
    return np.concatenate([colour, np.packbits(frequencies > 0.5)])


def has_copy(signatures: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each row of `signatures`, whether `among` holds the same picture."""
    colours, bits = among[:, :3].astype(int), among[:, 3:]
    copied = np.zeros(len(signatures), bool)
    for row, one in enumerate(signatures):
        alike = bits[(np.abs(colours - one[:3]) <= MOST_COLOUR_GAP).all(axis=1)]
        copied[row] = (np.bitwise_count(alike ^ one[3:]).sum(axis=1) <= MOST_DIFFERING_BITS).any()
    return copied
