"""Each image's chance of meeting a query's conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from scenequery.retrieval.calibrated.belief import Belief, error_scores
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.drift import Risk
from scenequery.retrieval.calibrated.groups import MOST_GROUPS
from scenequery.retrieval.calibrated.normal import bell, normal_score
from scenequery.retrieval.query import Interval

HARD_TO_JUDGE = 3
"""Within so many points of a bound, people cannot tell on which side a share lies."""


@dataclass(frozen=True, eq=False)
class Condition:
    belief: Belief
    interval: Interval

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.belief.bounds(self.interval)

    def near_a_bound(self, rows: np.ndarray) -> np.ndarray:
        """The chance that each image's true share is hard to judge. Traces are easy to see."""
        places = self.belief.places[rows]
        some = replace(self.belief, cells=self.belief.cells.subset(places))
        ends = [end for end in self.interval if HARD_TO_JUDGE < end < 100 - HARD_TO_JUDGE]
        near = (some.below(end + HARD_TO_JUDGE) - some.below(end - HARD_TO_JUDGE) for end in ends)
        return sum(near, np.zeros(len(rows)))


def joint_chance(conditions: Sequence[Condition]) -> np.ndarray:
    """Each image's chance of meeting every condition, under a Gaussian copula to first order."""
    places, bounds = [c.belief.places for c in conditions], [c.bounds for c in conditions]
    tables = [(high - low).clip(0, 1).astype(np.float32) for low, high in bounds]
    chances = [table.take(cell) for table, cell in zip(tables, places, strict=True)]
    if len(chances) == 1:
        return chances[0]

    def mean_score(term: int) -> np.ndarray:
        low, high = (bell(normal_score(bound)) for bound in bounds[term])
        table = (low - high) / np.sqrt(2 * np.pi) / tables[term].clip(min=1e-6)
        return table.astype(np.float32).take(places[term])

    correlation = _error_correlation([condition.belief for condition in conditions])
    means = {term: mean_score(term) for term in {term for pair in correlation for term in pair}}
    lift = 1 + sum(strength * means[a] * means[b] for (a, b), strength in correlation.items())
    return (np.prod(chances, axis=0) * lift).clip(0, np.min(chances, axis=0))


def shortfall(conditions: Sequence[Condition], rows: np.ndarray | slice) -> np.ndarray:
    """How each image would fail: 1 if by too little coverage, -1 if by too much, or between."""
    under, over = np.float32(0), np.float32(0)
    for condition in conditions:
        (low, high), places = condition.bounds, condition.belief.places[rows]
        under, over = under + low.take(places), over + (1 - high).take(places)
    return np.asarray((under - over) / (under + over + np.float32(1e-9)))


def risk_of(conditions: Sequence[Condition]) -> Risk:
    """A query is as unsure as the least sure of its conditions."""
    beliefs = [condition.belief for condition in conditions]
    shifts = [belief.shift for belief in beliefs if belief.shift]
    return Risk(
        min(condition.belief.support(condition.interval) for condition in conditions),
        max((shift.lean for shift in shifts), default=0),
        np.max([belief.strangeness for belief in beliefs], axis=0),
        shifts[0].cohesion if shifts else np.zeros(MOST_GROUPS),
    )


def _error_correlation(beliefs: Sequence[Belief]) -> dict[tuple[int, int], float]:
    """How the terms' errors go together: what is wrongly called sky is often missed as water."""
    records, correlation = [belief.record for belief in beliefs], {}
    for (a, first), (b, second) in combinations(enumerate(records), 2):
        if first and second and first.shares_images_with(second):
            products = error_scores(first) * error_scores(second)
            shrunk = np.nansum(products) / (np.isfinite(products).sum() + LEAST_IMAGES)
            correlation[a, b] = float(np.clip(shrunk, -0.9, 0.9))
    return correlation
