"""Each image's chance of matching a query, and what every cut of that ranking should give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from scenequery.probability import log_odds
from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.normal import bell, normal_score
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.query import Interval

MOST_CUTS = 1024
SETTLED = 0.002
"""An image whose chance is this near 0 or 1 is not worth a second look."""


@dataclass(frozen=True, eq=False)
class Condition:
    belief: Belief
    interval: Interval

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.belief.bounds(self.interval)


@dataclass(frozen=True)
class Ranking:
    """Rows in `order`, likeliest first. `found` is the matches expected up to each of `cuts`."""

    probability: np.ndarray
    order: np.ndarray
    cuts: np.ndarray
    found: np.ndarray

    @property
    def matches(self) -> float:
        return float(self.found[-1])

    @property
    def precision(self) -> np.ndarray:
        return self.found / self.cuts

    @property
    def recall(self) -> np.ndarray:
        return self.found / self.matches if self.matches else np.ones(len(self.found))

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.found / (self.cuts + self.matches)

    def undecided(self, selected: int, most: int) -> np.ndarray:
        """Up to `most` rows that could most easily end on the other side of a cut."""
        start = max(selected - most, 0)
        near = self.order[start : selected + most]
        chances = self.probability[near]
        at_cut = chances[min(selected - start, len(near) - 1)].clip(0.2, 0.8)
        nearest = np.abs(log_odds(chances) - log_odds(at_cut)).argsort(kind="stable")[:most]
        return np.sort(near[nearest][np.abs(chances[nearest] - 0.5) < 0.5 - SETTLED])


def rank(probability: np.ndarray) -> Ranking:
    # Sixteen-bit keys get NumPy's radix sort, several times faster than comparing floats.
    unlikeliness = (FULL * (1 - probability)).astype(np.uint16)
    order = np.argsort(unlikeliness, kind="stable")
    return Ranking(probability, order, *_strata(unlikeliness, probability, order))


def joint_chance(conditions: Sequence[Condition], correlation: np.ndarray) -> np.ndarray:
    """Each image's chance of meeting every condition, under a Gaussian copula to first order."""
    cells, bounds = [c.belief.cells for c in conditions], [c.bounds for c in conditions]
    tables = [(high - low).clip(0, 1).astype(np.float32) for low, high in bounds]
    chances = [table.take(cell) for table, cell in zip(tables, cells, strict=True)]
    if len(chances) == 1:
        return chances[0]

    def mean_score(term: int) -> np.ndarray:
        low, high = (bell(normal_score(bound)) for bound in bounds[term])
        table = (low - high) / np.sqrt(2 * np.pi) / tables[term].clip(min=1e-6)
        return table.astype(np.float32).take(cells[term])

    pairs = [pair for pair in combinations(range(len(cells)), 2) if correlation[pair]]
    means = {term: mean_score(term) for term in {term for pair in pairs for term in pair}}
    lift = 1 + sum(float(correlation[a, b]) * means[a] * means[b] for a, b in pairs)
    return (np.prod(chances, axis=0) * lift).clip(0, np.min(chances, axis=0))


def error_correlation(beliefs: Sequence[Belief]) -> np.ndarray:
    """How the terms' errors go together: what is wrongly called sky is often missed as water."""
    correlation = np.eye(len(beliefs))
    for a, b in combinations(range(len(beliefs)), 2):
        if beliefs[a].record.shares_images_with(beliefs[b].record):
            products = beliefs[a].error_scores() * beliefs[b].error_scores()
            shrunk = np.nansum(products) / (np.isfinite(products).sum() + LEAST_IMAGES)
            correlation[a, b] = correlation[b, a] = np.clip(shrunk, -0.9, 0.9)
    return correlation


def _strata(
    unlikeliness: np.ndarray, probability: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split the ranking into runs, shorter where matches are likely.

    Returns where each run ends, and the expected number of matches up to there.
    """
    count = len(order)
    if count <= MOST_CUTS:
        return np.arange(1, count + 1), probability[order].cumsum(dtype=np.float64)
    tied = np.bincount(unlikeliness)
    keys = np.flatnonzero(tied)
    chance, tied = (1 - (keys + 0.5) / FULL).clip(min=0), tied[keys]
    images, matches, importance = (
        np.append(0, (tied * value).cumsum()) for value in (1, chance, np.sqrt(chance + 1e-5))
    )
    ends = np.interp(np.linspace(0, importance[-1], MOST_CUTS + 1)[1:], importance, images)
    cuts = np.unique(ends.round().clip(1, count).astype(int))
    return cuts, np.interp(cuts, images, matches)
