"""A detector's opinion of each image, in a form small enough to scan by the million."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenequery.retrieval.regions import patch_weights

FULL = 65535
"""A stored share of 1."""
NOVELTY_STEPS = 200
"""Stored steps in a cosine distance of 1."""


@dataclass(frozen=True)
class Estimates:
    """One concept in each of some images.

    With patch probabilities s, `coverage` is mean(s) and `doubt` is mean(s(1 - s)), both uint16.
    `novelty` is the cosine distance from the nearest training image, as uint8.
    `groups` says which look alike.
    """

    coverage: np.ndarray
    doubt: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray
    groups: np.ndarray
    origins: np.ndarray | None = None
    """In a subset, each image's row of `embeddings`, which are too large to copy."""

    def __len__(self) -> int:
        return len(self.novelty)

    @property
    def looks(self) -> np.ndarray:
        return self.embeddings if self.origins is None else self.embeddings[self.origins]

    def subset(self, rows: np.ndarray) -> "Estimates":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        origins = rows if self.origins is None else self.origins[rows]
        own = self.coverage[rows], self.doubt[rows], self.novelty[rows]
        return Estimates(*own, self.embeddings, self.groups[rows], origins)


def summed(parts: Sequence[Estimates]) -> Estimates:
    """Several concepts that share no pixel, as one."""
    if len(parts) == 1:
        return parts[0]
    coverage, doubt = stored_sum([p.coverage for p in parts]), stored_sum([p.doubt for p in parts])
    return replace(parts[0], coverage=coverage, doubt=doubt)


def stored_sum(shares: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return np.sum(shares, axis=0, dtype=np.uint32).clip(max=FULL).astype(np.uint16)


def summarise(maps: np.ndarray, region: str | None = None) -> np.ndarray:
    """Patch probabilities as bytes, (..., patches), to coverage and doubt, (2, ...)."""
    probabilities = maps.reshape(-1, maps.shape[-1]) * np.float32(1 / 255)
    mean = FULL * patch_weights(region, maps.shape[-1])
    shares = [probabilities @ mean, (probabilities * (1 - probabilities)) @ mean]
    return np.rint(shares).clip(0, FULL).astype(np.uint16).reshape(2, *maps.shape[:-1])


def directions(embeddings: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, as float32."""
    rows = embeddings.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)


def novelty(embeddings: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Each embedding's distance from the nearest of the unit-length `landmarks`, as stored."""
    distance = 1 - (directions(embeddings) @ landmarks.T).max(axis=1)
    return np.rint(distance * NOVELTY_STEPS).clip(0, 255).astype(np.uint8)


def even_sample(count: int, most: int) -> np.ndarray:
    """Up to `most` row numbers, spread evenly over `count` rows."""
    size = min(count, most)
    return np.arange(size) * count // max(size, 1)
