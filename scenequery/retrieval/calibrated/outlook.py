"""From a query's conditions to a ranking, where to cut it for a goal, and that cut's forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenequery.errors import UnreachableMinimumError
from scenequery.retrieval.calibrated.cells import distinct
from scenequery.retrieval.calibrated.drift import SLIP, Cases, Drift, heeding
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.ranking import Ranking, Replies, rank
from scenequery.retrieval.calibrated.worlds import WORLDS, Worlds, cause_draws, simulate
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.normal import normal_share

LEAST_CHANCE = 0.05
"""If not even the best image is this likely to match, the joint goal selects nothing."""
KINDS = 400, 11, MOST_GROUPS
"""Into how many steps chances and shortfalls are rounded, for revising a million at once."""
QUESTION_FOCUS = 2
NO_REPLIES = Replies()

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
    replies: Replies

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
        """How many images to select. A minimum must hold in nine worlds of ten.

        For recall it is nineteen of twenty, since what was missed is the harder to foresee.
        """
        ranking, cuts = self.ranking, self._open_cuts
        best_chance = ranking.probability[ranking.order[0]]
        nothing_is_best = best_chance < LEAST_CHANCE or np.exp(-ranking.matches) > ranking.f1.max()
        promised = goal.min_precision is not None or goal.min_recall is not None
        if not cuts.any() or (nothing_is_best and not promised and not self.replies.said.any()):
            return 0
        merit = goal.merit(self.precision, self.recall, ranking.f1)[cuts]
        try:
            best = goal.choose(merit, self._precisions[2, cuts], self._recalls[0, cuts])
        except UnreachableMinimumError as error:
            raise UnreachableMinimumError(
                f"{error} A minimum must hold nine times in ten."
            ) from None
        return int(self.cuts[cuts][best])

    def guess(self, goal: Goal) -> int:
        """How many images to select when the ranges cannot be trusted."""
        if goal.aim == "joint" or not self._open_cuts.any():
            return self.choose(Goal())
        merit = goal.merit(self.precision, self.recall, self.ranking.f1)
        merit = np.where(goal.allowed(self.precision, self.recall), merit, self.ranking.f1 - 1)
        return int(self.cuts[np.where(self._open_cuts, merit, -2).argmax()])

    def forecast(self, selected: int) -> Forecast:
        """The forecast for the best `selected` images, taken at the nearest of `cuts`."""
        if selected == 0:
            return Forecast(None, 0.0, None, (0.0, 0.0))
        cut = np.abs(self.cuts - selected).argmin()
        precision, recall = float(self.precision[cut]), float(self.recall[cut])

        def around(value: float, quantiles: np.ndarray) -> Range:
            return min(float(quantiles[0, cut]), value), max(float(quantiles[1, cut]), value)

        return Forecast(
            precision, recall, around(precision, self._precisions), around(recall, self._recalls)
        )

    def questions(self, count: int) -> np.ndarray:
        """Rows worth asking about: spread along the ranking, most where doubt is greatest."""
        said, order = self.replies.said, self.ranking.order
        unasked = order[said.sum() : len(order) - (~said).sum()]
        if count >= len(unasked):
            return unasked
        chance = self.ranking.probability.take(unasked)
        doubt = chance * (1 - chance) + np.float32(1e-9)
        stops = _systematic(doubt**QUESTION_FOCUS, count)
        return unasked[stops[np.argsort(-doubt[stops], kind="stable")]]

    @cached_property
    def _open_cuts(self) -> np.ndarray:
        """Those that select every yes and no no."""
        said = self.replies.said
        return (self.cuts >= said.sum()) & (self.cuts <= self.cuts[-1] - (~said).sum())


def look_ahead(inquiry: Inquiry, replies: Replies = NO_REPLIES) -> Outlook:
    chance, groups, drift, (rows, said) = inquiry.chance, inquiry.groups, inquiry.drift(), replies

    def cases(rows: np.ndarray) -> Cases:
        return Cases.of(chance[rows], inquiry.shortfall(rows), groups[rows])

    probability, slips = chance, np.full(len(rows), SLIP)
    if len(rows):
        slips = (slips + inquiry.near_a_bound(rows) / 4).clip(max=0.3)
        drift = drift.given(cases(rows), said, slips)
        probability = _revised(chance, inquiry.shortfall(np.s_[:]), groups, drift)
        probability[rows] = heeding(probability[rows], said, slips)
    ranking = rank(probability, replies, inquiry.purity())
    stand_ins = ranking.stand_ins
    chances = normal_share(drift.scores(cases(stand_ins), cause_draws()))
    _, places, replied = np.intersect1d(stand_ins, rows, return_indices=True)
    chances[places] = heeding(chances[places], said[replied, None], slips[replied, None])
    return Outlook(ranking, simulate(ranking.cuts, chances), replies)


def _revised(
    chance: np.ndarray, shortfalls: np.ndarray, groups: np.ndarray, drift: Drift
) -> np.ndarray:
    # Steps in the fourth root, which are fine among the many small chances.
    steps = (np.sqrt(np.sqrt(chance)) * (KINDS[0] - 0.001)).astype(np.int32)
    sides = ((shortfalls + 1) * (KINDS[1] // 2) + 0.5).astype(np.int32)
    used, places = distinct((steps * KINDS[1] + sides) * KINDS[2] + groups, int(np.prod(KINDS)))
    step, side, group = np.unravel_index(used, KINDS)
    kinds = Cases.of(((step + 0.5) / KINDS[0]) ** 4, side / (KINDS[1] // 2) - 1, group)
    return drift.chances(kinds).take(places)


def _systematic(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` different places, at even steps of the running weight. The heaviest are certain."""
    shares = weights.astype(np.float64)
    for _ in range(count):
        shares *= count / shares.sum()
        if shares.max() < 1.01:
            break
        shares.clip(max=1, out=shares)
    stops = np.searchsorted(shares.cumsum(), (np.arange(count) + 0.5) * shares.sum() / count)
    steps = np.arange(count)
    return np.minimum(np.maximum.accumulate(stops - steps), len(shares) - count) + steps


def _quantiles(figures: np.ndarray) -> np.ndarray:
    """The 5%, 95% and 10% points over the worlds, shape (3, cuts)."""
    return np.sort(figures, axis=1)[:, [WORLDS // 20 - 1, -(WORLDS // 20), WORLDS // 10 - 1]].T
