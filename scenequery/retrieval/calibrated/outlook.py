"""Where to cut a ranking for a goal, and the forecast for that cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenequery.errors import UnreachableMinimumError
from scenequery.retrieval.calibrated.ranking import (
    Condition,
    Ranking,
    error_correlation,
    joint_chance,
    rank,
)
from scenequery.retrieval.calibrated.worlds import WORLDS, Worlds, simulate
from scenequery.retrieval.goals import Goal

LEAST_CHANCE = 0.05
"""If not even the best image is this likely to match, the joint goal selects nothing."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Forecast:
    """Expected precision and recall, with 90% ranges. A figure that is not given is None."""

    precision: float | None
    recall: float | None
    precision_interval: Range | None = None
    recall_interval: Range | None = None
    reason: str | None = None
    """Why there are no figures, if there are none."""


@dataclass(frozen=True, eq=False)
class Outlook:
    """A query's ranking of a collection, and the forecast for stopping at each of `cuts`."""

    ranking: Ranking
    worlds: Worlds

    @property
    def cuts(self) -> np.ndarray:
        return self.ranking.cuts

    @property
    def precision(self) -> np.ndarray:
        return self.ranking.precision

    @property
    def recall(self) -> np.ndarray:
        return self.ranking.recall

    @cached_property
    def _precisions(self) -> np.ndarray:
        return _quantiles(self.worlds.precision)

    @cached_property
    def _recalls(self) -> np.ndarray:
        return _quantiles(self.worlds.recall)

    def choose(self, goal: Goal) -> int:
        """How many images to select. The minimums must hold in nine worlds of ten."""
        ranking = self.ranking
        merit = goal.merit(self.precision, self.recall, ranking.f1)
        best_chance = ranking.probability[ranking.order[0]]
        nothing_is_best = best_chance < LEAST_CHANCE or np.exp(-ranking.matches) > ranking.f1.max()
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
        merit = goal.merit(self.precision, self.recall, self.ranking.f1)
        allowed = goal.allowed(self.precision, self.recall)
        return int(self.cuts[np.where(allowed, merit, self.ranking.f1 - 1).argmax()])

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


def look_ahead(conditions: Sequence[Condition]) -> Outlook:
    correlation = error_correlation([condition.belief for condition in conditions])
    ranking = rank(joint_chance(conditions, correlation))
    return Outlook(ranking, simulate(conditions, correlation, ranking))


def _quantiles(figures: np.ndarray) -> np.ndarray:
    """The 5%, 10% and 95% points over the worlds, shape (3, cuts)."""
    return np.sort(figures, axis=1)[:, [WORLDS // 20 - 1, WORLDS // 10 - 1, -(WORLDS // 20)]].T
