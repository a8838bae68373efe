"""The stored form of features. Detectors train on it, so they meet the same rounding in use.

Each channel of each image is rounded to 16 levels between its own least and greatest value, which
needs no training and so suits any kind of image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

EMBEDDING_SCALE = 127
_RANGE_BYTES = 4


@dataclass(frozen=True)
class Features:
    """One row for each image. `blank` is the blank share of each patch, from 0 to 255."""

    packed: np.ndarray
    embeddings: np.ndarray
    blank: np.ndarray

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.packed[rows], self.embeddings[rows], self.blank[rows])

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def batches(self, size: int = 32) -> list["Features"]:
        """Few enough images at a time for their unpacked patches to stay in the cache."""
        return [self[start : start + size] for start in range(0, len(self), size)]

    def patches(self) -> np.ndarray:
        """Shape (images, patches, channels)."""
        return unpack_patches(self.packed, isqrt(self.blank.shape[1]))


def pack_patches(patches: np.ndarray) -> np.ndarray:
    """(images, patches, channels) floats to (images, bytes) uint8; channels must be even."""
    images, _, channels = patches.shape
    low = patches.min(axis=1, keepdims=True)
    step = (patches.max(axis=1, keepdims=True) - low) / 15
    levels = patches - low
    levels *= 1 / np.maximum(step, 1e-12)
    codes = np.rint(levels, out=levels).astype(np.uint8)
    nibbles = codes[..., : channels // 2] * 16 + codes[..., channels // 2 :]
    ranges = np.concatenate([low, step], axis=1).astype("<f2").view(np.uint8)
    return np.concatenate([ranges.reshape(images, -1), nibbles.reshape(images, -1)], axis=1)


def unpack_patches(packed: np.ndarray, grid: int) -> np.ndarray:
    """The inverse of `pack_patches`, giving (images, grid * grid, channels) float32."""
    images, size = packed.shape
    channels = 2 * size // (2 * _RANGE_BYTES + grid * grid)
    ranges = packed[:, : _RANGE_BYTES * channels].copy().view("<f2").astype(np.float32)
    nibbles = packed[:, _RANGE_BYTES * channels :].reshape(images, grid * grid, channels // 2)
    patches = np.concatenate([nibbles >> 4, nibbles & 15], axis=2).astype(np.float32)
    patches *= ranges[:, None, channels:]
    patches += ranges[:, None, :channels]
    return patches


def pack_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Scale each row to length EMBEDDING_SCALE and round it to int8."""
    lengths = np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-9)
    return np.rint(embeddings / lengths * EMBEDDING_SCALE).astype(np.int8)
