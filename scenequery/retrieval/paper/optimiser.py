"""The paper's choice of a detector (Stage I) and of a system interval (Stage II)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import (
    Counts,
    Prediction,
    Rates,
    all_intervals,
    map_interval,
)

PaperMethod = Literal["interleaved", "serial", "stage1", "stage2", "mapping", "plain"]


@dataclass(frozen=True)
class Plan:
    """Which detector of a family to run and which counts to accept, with the prediction."""

    detector: int
    system: Counts
    precision: float | None
    recall: float | None


def nearness(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """The joint goal: minus the distance from perfect precision and recall."""
    return -np.hypot(1 - precision, 1 - recall)


def make_plan(
    method: PaperMethod,
    wanted: Counts,
    family: Sequence[Rates],
    distribution: np.ndarray,
    goal: Goal,
) -> Plan:
    """Plan a query. The methods that choose no detector use the family's first."""
    patches = len(distribution) - 1
    if method == "mapping":
        return Plan(0, map_interval(wanted, family[0], patches), None, None)

    detectors = range(1 if method in ("plain", "stage2") else len(family))
    predictions = {d: Prediction(wanted, family[d], distribution) for d in detectors}
    as_asked = (np.array([wanted.low]), np.array([wanted.high]))
    if not predictions[0].relevant:  # No training image was relevant: there is nothing to optimise.
        return Plan(
            0, map_interval(wanted, family[0], patches) if method != "plain" else wanted, None, None
        )
    if method in ("plain", "stage1"):
        return _best(predictions, as_asked, goal)
    if method == "serial":
        # The minimums apply to the end result, which Stage II has yet to improve.
        chosen = _best(predictions, as_asked, Goal()).detector
        predictions = {chosen: predictions[chosen]}
    return _best(predictions, all_intervals(patches), goal)


def _best(
    predictions: dict[int, Prediction], intervals: tuple[np.ndarray, np.ndarray], goal: Goal
) -> Plan:
    precision, recall = np.stack([predict(*intervals) for predict in predictions.values()], axis=1)
    merit = goal.merit(precision, recall, nearness(precision, recall))
    row, column = divmod(goal.choose(merit, precision, recall), precision.shape[1])
    system = Counts(int(intervals[0][column]), int(intervals[1][column]))
    figures = float(precision[row, column]), float(recall[row, column])
    return Plan(list(predictions)[row], system, *figures)
