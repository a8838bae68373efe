"""The stored form of features. Detectors train on it, so they meet the same rounding in use.

Each channel of each image is rounded to 16 levels between its own least and greatest value, which
needs no training and so suits any kind of image.
"""

import numpy as np

EMBEDDING_SCALE = 127
_RANGE_BYTES = 4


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
