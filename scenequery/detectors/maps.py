"""Patch probabilities as bytes, and detectors that have few enough concepts to store them all."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

LEVELS = 255
PLAIN_LEVEL = 128


def as_levels(scores: np.ndarray) -> np.ndarray:
    """Probabilities rounded to bytes, the form in which they are stored and thresholded."""
    return (scores * LEVELS + 0.5).astype(np.uint8)


def without_blank(levels: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """Lower (images, ..., patches) levels in place, since what is blank holds no concept."""
    rows = np.flatnonzero(blank.any(axis=1))
    kept = np.expand_dims(1 - blank[rows] / LEVELS, tuple(range(1, levels.ndim - 1)))
    levels[rows] = np.rint(levels[rows] * kept)
    return levels


class StoredAsMaps(ABC):
    @abstractmethod
    def encode(self, features: np.ndarray, embeddings: np.ndarray) -> list[bytes]:
        """What the index keeps of each image."""

    def stored(self, probabilities: np.ndarray) -> list[bytes]:
        """Codes for maps of shape (images, patches, concepts)."""
        return [zlib.compress(image.T.tobytes(), 1) for image in as_levels(probabilities)]

    def decode(self, codes: Sequence[bytes], columns: Sequence[int], patches: int) -> np.ndarray:
        """Levels of shape (images, columns, patches)."""
        needed = (max(columns) + 1) * patches
        maps = b"".join([zlib.decompressobj().decompress(code, needed) for code in codes])
        return np.frombuffer(maps, np.uint8).reshape(len(codes), -1, patches)[:, list(columns)]


class PatchScorer(StoredAsMaps):
    """A detector that needs only patch features. The index keeps its first voice."""

    @abstractmethod
    def scores(self, features: np.ndarray) -> np.ndarray:
        """Probabilities of shape (images, patches, voices, concepts)."""

    def encode(self, features: np.ndarray, embeddings: np.ndarray) -> list[bytes]:
        return self.stored(self.scores(features)[:, :, 0])
