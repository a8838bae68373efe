"""Simulated truths about a collection, from which a forecast's ranges come.

Each world has its own drift. That does not average out over the images, so it sets the width.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scenequery.retrieval.calibrated.drift import CAUSES
from scenequery.retrieval.calibrated.ranking import MOST_CUTS

WORLDS = 400


@dataclass(frozen=True, eq=False)
class Worlds:
    """`hits` counts the matches up to each of a ranking's `cuts`, shape (cuts, WORLDS)."""

    cuts: np.ndarray
    hits: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.cuts[:, None].astype(np.float32)

    @property
    def recall(self) -> np.ndarray:
        """A world without a match misses nothing."""
        return np.where(self.hits[-1] > 0, self.hits / self.hits[-1].clip(min=1), 1)


def simulate(cuts: np.ndarray, chances: np.ndarray) -> Worlds:
    """`chances` is that of each run's stand-in in each world, shape (cuts, WORLDS)."""
    sizes = np.diff(cuts, prepend=0).astype(np.float32)[:, None]
    # Rounding at random is a coin's toss for a run of one, and keeps the mean of a longer one.
    return Worlds(cuts, np.floor(sizes * chances + _luck()[: len(cuts)]).cumsum(axis=0))


@cache
def cause_draws() -> np.ndarray:
    """The same for every query, so that an answer never changes between runs."""
    half = np.random.default_rng(0).standard_normal((CAUSES, WORLDS // 2))
    return np.hstack([half, -half]) / half.std(axis=1, keepdims=True)


@cache
def _luck() -> np.ndarray:
    return np.random.default_rng(1).random((MOST_CUTS, WORLDS), np.float32) * np.float32(0.9999)
