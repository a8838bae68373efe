"""The calibrated method: rank images by their chance of matching, and forecast every cut.

Ranges come from simulated worlds. In each, every image draws its true coverage from its belief,
through a normal score that is part its own, part shared with images that look like it, and part
shared by the whole collection. The shared parts do not average out, so they set the width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from scenequery.errors import UnreachableMinimumError
from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.normal import bell, normal_score
from scenequery.retrieval.estimates import FULL, directions
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.query import Interval

WORLDS = 400
STAND_INS = 1024
"""A larger collection is simulated through this many images, each standing for its neighbours."""

LEAST_CHANCE = 0.05
"""If not even the best image is this likely to match, the joint goal selects nothing."""

# Shares of a score's variance, and the variance of the log of its scale. Each grows with the
# smallness of the calibration set, the collection's squared shift or near-duplicates,
# or an image's vagueness.
ALIKE, ALIKE_BY_SHIFT, ALIKE_BY_REPETITION = 0.25, 0.7, 0.6
BIAS_BY_SAMPLING, BIAS_BY_SHIFT, BIAS_BY_VAGUENESS = 1.2, 0.4, 0.12
SCALE_BY_SAMPLING, SCALE_BY_SHIFT = 0.3, 0.35

Range = tuple[float, float]
Condition = tuple[Belief, Interval]


@dataclass(frozen=True)
class Forecast:
    """Expected precision and recall, with 90% ranges. A figure that is not given is None."""

    precision: float | None
    recall: float | None
    precision_interval: Range | None = None
    recall_interval: Range | None = None
    reason: str | None = None
    """Why there are no figures, if there are none."""


class Outlook:
    """A query's ranking of a collection, and the forecast for stopping at each of `cuts`."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        bounds = [belief.bounds(interval) for belief, interval in conditions]
        correlation = _error_correlation([belief for belief, _ in conditions])
        self.probability = _joint_chance(conditions, bounds, correlation)
        # Sixteen-bit keys get NumPy's radix sort, several times faster than comparing floats.
        unlikeliness = (FULL * (1 - self.probability)).astype(np.uint16)
        self.order = np.argsort(unlikeliness, kind="stable")
        self.cuts, found = _strata(unlikeliness, self.probability, self.order)

        self.matches = float(found[-1])
        self.precision = found / self.cuts
        self.recall = found / self.matches if self.matches else np.ones(len(found))
        self.f1 = 2 * found / (self.cuts + self.matches)

        sizes = np.diff(self.cuts, prepend=0)
        stand_ins = self.order[self.cuts - (sizes + 1) // 2]
        relevant = _simulate(conditions, bounds, correlation, stand_ins)
        hits = np.cumsum(relevant * sizes[:, None].astype(np.float32), axis=0)
        # A world without a match misses nothing.
        recall = np.where(hits[-1] > 0, hits / hits[-1].clip(min=1), 1)
        self._precisions = _quantiles(hits / self.cuts[:, None].astype(np.float32))
        self._recalls = _quantiles(recall)

    def choose(self, goal: Goal) -> int:
        """How many images to select. The minimums must hold in nine worlds of ten."""
        merit = goal.merit(self.precision, self.recall, self.f1)
        best_chance = self.probability[self.order[0]]
        nothing_is_best = best_chance < LEAST_CHANCE or np.exp(-self.matches) > self.f1.max()
        if nothing_is_best and goal.min_precision is None and goal.min_recall is None:
            return 0
        try:
            return int(self.cuts[goal.choose(merit, self._precisions[1], self._recalls[1])])
        except UnreachableMinimumError as error:
            raise UnreachableMinimumError(
                f"{error} A minimum must hold nine times in ten."
            ) from None

    def guess(self, goal: Goal) -> int:
        """How many images to select when the ranges cannot be trusted."""
        if goal.aim == "joint":
            return self.choose(goal)
        merit = goal.merit(self.precision, self.recall, self.f1)
        allowed = goal.allowed(self.precision, self.recall)
        return int(self.cuts[np.where(allowed, merit, self.f1 - 1).argmax()])

    def forecast(self, selected: int) -> Forecast:
        """The forecast for the best `selected` images, taken at the nearest of `cuts`."""
        if selected == 0:
            return Forecast(None, 0.0, None, (0.0, 0.0))
        cut = np.abs(self.cuts - selected).argmin()
        precision, recall = float(self.precision[cut]), float(self.recall[cut])

        def around(value: float, quantiles: np.ndarray) -> Range:
            return min(float(quantiles[0, cut]), value), max(float(quantiles[2, cut]), value)

        return Forecast(
            precision, recall, around(precision, self._precisions), around(recall, self._recalls)
        )


def _joint_chance(
    conditions: Sequence[Condition],
    bounds: list[tuple[np.ndarray, np.ndarray]],
    correlation: np.ndarray,
) -> np.ndarray:
    """Each image's chance of meeting every condition, under a Gaussian copula to first order."""
    cells = [belief.cells for belief, _ in conditions]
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


def _error_correlation(beliefs: Sequence[Belief]) -> np.ndarray:
    """How the terms' errors go together: what is wrongly called sky is often missed as water."""
    correlation = np.eye(len(beliefs))
    for a, b in combinations(range(len(beliefs)), 2):
        if beliefs[a].calibration is beliefs[b].calibration:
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
    if count <= STAND_INS:
        return np.arange(1, count + 1), probability[order].cumsum(dtype=np.float64)
    tied = np.bincount(unlikeliness)
    keys = np.flatnonzero(tied)
    chance, tied = (1 - (keys + 0.5) / FULL).clip(min=0), tied[keys]
    images, matches, importance = (
        np.append(0, (tied * value).cumsum()) for value in (1, chance, np.sqrt(chance + 1e-5))
    )
    ends = np.interp(np.linspace(0, importance[-1], STAND_INS + 1)[1:], importance, images)
    cuts = np.unique(ends.round().clip(1, count).astype(int))
    return cuts, np.interp(cuts, images, matches)


def _simulate(
    conditions: Sequence[Condition],
    bounds: list[tuple[np.ndarray, np.ndarray]],
    correlation: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Whether each of `rows` is relevant in each world, shape (rows, WORLDS)."""
    looks = directions(conditions[0][0].images.embeddings[rows])
    draws = [_draws(term, looks.shape[1]) for term in range(len(conditions))]
    spread, axes = np.linalg.eigh(correlation)
    mixing = axes * np.sqrt(spread.clip(min=0)) @ axes.T
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)

    relevant = np.ones((len(rows), WORLDS), bool)
    for (belief, interval), (low, high), mix in zip(conditions, bounds, mixing, strict=True):
        mixed = sum(np.float32(share) * draw for share, draw in zip(mix, draws, strict=True))
        scores = _scores(belief, interval, rows, looks, np.asarray(mixed))
        cells = belief.cells[rows, None]
        relevant &= (scores >= normal_score(low[cells])) & (scores <= normal_score(high[cells]))
    return relevant


def _scores(
    belief: Belief, interval: Interval, rows: np.ndarray, looks: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Normal scores of shape (rows, WORLDS): where in its belief each image's truth lies."""
    (bias, scale), field, own = np.split(draws, [2, 2 + looks.shape[1]])
    sampling, shift = 1 / (belief.support(interval) + 3), belief.shift**2
    whole = BIAS_BY_SAMPLING * sampling + BIAS_BY_SHIFT * shift
    whole = np.minimum(whole + BIAS_BY_VAGUENESS * belief.vagueness(rows)[:, None], 0.9)
    alike = (1 - whole) * min(
        ALIKE + ALIKE_BY_SHIFT * shift + ALIKE_BY_REPETITION * belief.repetition, 0.95
    )
    whole, alike, alone = np.sqrt([whole, alike, 1 - whole - alike], dtype=np.float32)
    # Calibration has already averaged over what its own images have in common.
    shared = directions(looks - belief.centre) @ field
    scores = whole * bias + alike * shared + alone * own[: len(rows)]
    spread = (SCALE_BY_SAMPLING * sampling + SCALE_BY_SHIFT * shift) ** 0.5
    return scores * np.exp(spread * scale - spread**2 / 2)


@lru_cache(maxsize=4)
def _draws(term: int, embedding_size: int) -> np.ndarray:
    """The same draws for every query, so that an answer never changes between runs."""
    shape = (2 + embedding_size + STAND_INS, WORLDS)
    return np.random.default_rng(term).standard_normal(shape, np.float32)


def _quantiles(figures: np.ndarray) -> np.ndarray:
    """The 5%, 10% and 95% points over the worlds, shape (3, cuts)."""
    return np.sort(figures, axis=1)[:, [WORLDS // 20 - 1, WORLDS // 10 - 1, -(WORLDS // 20)]].T
