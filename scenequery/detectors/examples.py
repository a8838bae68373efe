"""What a detector learns from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Examples:
    """Labelled images. Features stay packed until a batch is needed, which bounds memory.

    `present` and `known` have shape (images, patches, concepts): the share of each patch's pixels
    that shows the concept, and the share that is labelled either way.
    """

    packed: np.ndarray
    unpack: Callable[[np.ndarray], np.ndarray]
    present: np.ndarray
    known: np.ndarray

    def __len__(self) -> int:
        return len(self.packed)

    def features(self, rows: np.ndarray | slice) -> np.ndarray:
        """Shape (rows, patches, channels)."""
        return self.unpack(self.packed[rows])

    def subset(self, rows: np.ndarray) -> "Examples":
        return replace(
            self, packed=self.packed[rows], present=self.present[rows], known=self.known[rows]
        )

    def weighting_absence(self, weights: np.ndarray) -> "Examples":
        """Count each image that lacks a concept so many times, for that concept."""
        shown = self.present.any(axis=1, keepdims=True)
        return replace(self, known=self.known * np.where(shown, 1, weights).astype(np.float32))

    def joined(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.packed, other.packed]),
            self.unpack,
            np.concatenate([self.present, other.present]),
            np.concatenate([self.known, other.known]),
        )

    def batches(self, size: int = 64) -> list[slice]:
        return [slice(start, start + size) for start in range(0, len(self), size)]
