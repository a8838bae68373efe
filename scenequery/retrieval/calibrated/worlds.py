"""Simulated truths about a collection, from which a forecast's ranges come.

In each world, every image draws its true coverage from its belief, through a normal score that is
part its own, part shared with images that look like it, and part shared by the whole collection.
The shared parts do not average out, so they set the width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scenequery.retrieval.calibrated.normal import normal_score
from scenequery.retrieval.calibrated.ranking import MOST_CUTS, Condition, Ranking
from scenequery.retrieval.estimates import directions

WORLDS = 400

# Shares of a score's variance, and the variance of the log of its scale. Each grows with the
# smallness of the calibration set, the collection's squared shift or near-duplicates,
# or an image's vagueness.
ALIKE, ALIKE_BY_SHIFT, ALIKE_BY_REPETITION = 0.25, 0.7, 0.6
BIAS_BY_SAMPLING, BIAS_BY_SHIFT, BIAS_BY_VAGUENESS = 1.2, 0.4, 0.12
SCALE_BY_SAMPLING, SCALE_BY_SHIFT = 0.3, 0.35


@dataclass(frozen=True, eq=False)
class Worlds:
    """One image stands in for each run of a ranking, from one of its `cuts` to the next.

    `relevant` says whether it matches in each world, shape (cuts, WORLDS).
    """

    stand_ins: np.ndarray
    cuts: np.ndarray
    relevant: np.ndarray

    @cached_property
    def hits(self) -> np.ndarray:
        sizes = np.diff(self.cuts, prepend=0).astype(np.float32)
        return np.cumsum(self.relevant * sizes[:, None], axis=0)

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.cuts[:, None].astype(np.float32)

    @property
    def recall(self) -> np.ndarray:
        """A world without a match misses nothing."""
        return np.where(self.hits[-1] > 0, self.hits / self.hits[-1].clip(min=1), 1)


def simulate(conditions: Sequence[Condition], correlation: np.ndarray, ranking: Ranking) -> Worlds:
    rows = ranking.order[ranking.cuts - (np.diff(ranking.cuts, prepend=0) + 1) // 2]
    looks = directions(conditions[0].belief.images.embeddings[rows])
    draws = [_draws(term, looks.shape[1]) for term in range(len(conditions))]
    spread, axes = np.linalg.eigh(correlation)
    mixing = axes * np.sqrt(spread.clip(min=0)) @ axes.T
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)

    relevant = np.ones((len(rows), WORLDS), bool)
    for condition, mix in zip(conditions, mixing, strict=True):
        mixed = sum(np.float32(share) * draw for share, draw in zip(mix, draws, strict=True))
        scores = _scores(condition, rows, looks, np.asarray(mixed))
        cells = condition.belief.cells[rows, None]
        low, high = (normal_score(bound[cells]) for bound in condition.bounds)
        relevant &= (scores >= low) & (scores <= high)
    return Worlds(rows, ranking.cuts, relevant)


def _scores(
    condition: Condition, rows: np.ndarray, looks: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Normal scores of shape (rows, WORLDS): where in its belief each image's truth lies."""
    (bias, scale), field, own = np.split(draws, [2, 2 + looks.shape[1]])
    belief = condition.belief
    sampling, shift = 1 / (belief.support(condition.interval) + 3), belief.shift.distance**2
    whole = BIAS_BY_SAMPLING * sampling + BIAS_BY_SHIFT * shift
    whole = np.minimum(whole + BIAS_BY_VAGUENESS * belief.vagueness_of(rows)[:, None], 0.9)
    alike = (1 - whole) * min(
        ALIKE + ALIKE_BY_SHIFT * shift + ALIKE_BY_REPETITION * belief.shift.repetition, 0.95
    )
    whole, alike, alone = np.sqrt([whole, alike, 1 - whole - alike], dtype=np.float32)
    # Calibration has already averaged over what its own images have in common.
    shared = directions(looks - belief.shift.centre) @ field
    scores = whole * bias + alike * shared + alone * own[: len(rows)]
    spread = (SCALE_BY_SAMPLING * sampling + SCALE_BY_SHIFT * shift) ** 0.5
    return scores * np.exp(spread * scale - spread**2 / 2)


@lru_cache(maxsize=4)
def _draws(term: int, embedding_size: int) -> np.ndarray:
    """The same draws for every query, so that an answer never changes between runs."""
    shape = (2 + embedding_size + MOST_CUTS, WORLDS)
    return np.random.default_rng(term).standard_normal(shape, np.float32)
