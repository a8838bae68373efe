"""A detector's opinion of each image, in a form small enough to scan by the million."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FULL = 65535
"""A stored share of 1."""
NOVELTY_STEPS = 200
"""Stored steps in a cosine distance of 1."""


@dataclass(frozen=True)
class Estimates:
    """`coverage` and `doubt` have one uint16 row per concept, so a query reads only its own.

    With patch probabilities s, coverage is mean(s) and doubt is mean(s(1 - s)). `novelty` is each
    image's cosine distance from the nearest training image, as uint8. `embeddings` is int8.
    """

    coverage: np.ndarray
    doubt: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray

    def __len__(self) -> int:
        return len(self.novelty)

    def subset(self, rows: np.ndarray) -> "Estimates":
        columns = self.coverage[:, rows], self.doubt[:, rows]
        return Estimates(*columns, self.novelty[rows], self.embeddings[rows])

    def summed(self, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The coverage and doubt of several concepts together."""
        if len(columns) == 1:
            return self.coverage[columns[0]], self.doubt[columns[0]]
        coverage, doubt = (
            np.sum([rows[c] for c in columns], axis=0, dtype=np.uint32).clip(max=FULL)
            for rows in (self.coverage, self.doubt)
        )
        return coverage, doubt


def summarise(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coverage and doubt from (images, patches, concepts), each of shape (concepts, images)."""
    mean = np.full(probabilities.shape[1], FULL / probabilities.shape[1], np.float32)
    coverage, doubt = mean @ probabilities, mean @ (probabilities * (1 - probabilities))
    return np.rint(coverage.T).clip(0, FULL).astype(np.uint16), np.rint(doubt.T).astype(np.uint16)


def directions(embeddings: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, as float32."""
    rows = embeddings.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)


def novelty(embeddings: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Each embedding's distance from the nearest of the unit-length `landmarks`, as stored."""
    distance = 1 - (directions(embeddings) @ landmarks.T).max(axis=1)
    return np.rint(distance * NOVELTY_STEPS).clip(0, 255).astype(np.uint8)
