"""The paper's equations alone, for any detector whose p and q are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.methods import PAPER_METHODS, as_method
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.grammar import parse_interval
from scenequery.retrieval.paper.binomial import (
    Prediction,
    Rates,
    as_counts,
    two_class_distribution,
    uniform_distribution,
)
from scenequery.retrieval.paper.optimiser import make_plan

PATCHES = 100

DistributionLike = StrPath | np.ndarray

_MINIMUMS = ("minimum precision", "minimum recall")
_UNUSED = {
    "system": ("A given system interval is only judged", ("method", "goal", *_MINIMUMS)),
    "mapping": ("The method mapping predicts no figures", ("distribution", "goal", *_MINIMUMS)),
    "plain": ("The method plain keeps the user interval", ("goal",)),
    "stage1": ("With one detector, stage1 keeps the user interval", ("goal",)),
}
"""For each way of getting the system interval, the arguments that could have no effect."""


@dataclass(frozen=True)
class Predicted:
    system: list[float]
    precision: float | None
    recall: float | None


def predict(
    interval: str,
    p: float,
    q: float,
    *,
    distribution: DistributionLike = "uniform",
    system: str | None = None,
    method: str = "stage2",
    goal: Aim = "joint",
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> Predicted:
    """The best system interval for a user interval such as "10-30", or a given one's figures."""
    chosen_method = as_method(method, PAPER_METHODS)
    given = {
        "method": chosen_method != "stage2",
        "goal": goal != "joint",
        "minimum precision": min_precision is not None,
        "minimum recall": min_recall is not None,
        "distribution": not isinstance(distribution, str) or distribution.lower() != "uniform",
    }
    _refuse_unused("system" if system is not None else chosen_method, given)
    wanted, rates = as_counts(parse_interval(interval), PATCHES), Rates(p, q)
    shares, aim = as_distribution(distribution, PATCHES), Goal(goal, min_precision, min_recall)
    if not shares[wanted.low : wanted.high + 1].any():
        raise SceneQueryError(f"The distribution has no image in {interval}.")
    if system is not None:
        chosen = as_counts(parse_interval(system), PATCHES)
        precision, recall = Prediction(wanted, rates, shares)(*chosen)
        return Predicted(chosen.percent(PATCHES), float(precision) or None, float(recall))
    plan = make_plan(chosen_method, wanted, [rates], shares, aim)
    return Predicted(plan.system.percent(PATCHES), plan.precision, plan.recall)


def _refuse_unused(way: str, given: dict[str, bool]) -> None:
    reason, unused = _UNUSED.get(way, ("", ()))
    if ignored := [name for name in unused if given[name]]:
        raise SceneQueryError(f"{reason}, so it takes no {' or '.join(ignored)}.")


def as_distribution(
    given: DistributionLike, patches: int, complete: np.ndarray | None = None
) -> np.ndarray:
    """Read `uniform`, `two-class:SHARE`, a file, or an array of weights for 0 to `patches`.

    Where a `complete` distribution is known, `complete` and a bare `two-class` refer to it.
    """
    if isinstance(given, np.ndarray):
        return _normalised(given, patches, "The distribution")
    name, _, share = str(given).lower().partition(":")
    if name == "uniform" and not share:
        return uniform_distribution(patches)
    if complete is not None and name in ("complete", "two-class") and not share:
        return complete if name == "complete" else two_class_distribution(1 - complete[0], patches)
    if name == "two-class":
        try:
            return two_class_distribution(float(share), patches)
        except ValueError:
            raise SceneQueryError(
                "Give the share of images that show the concept, as in two-class:0.4."
            ) from None
    if not Path(given).is_file():
        raise SceneQueryError(
            f"The distribution {given} is not uniform, two-class:SHARE or a file."
        )
    from scenequery.pipeline.datasets.distribution import read_distribution

    return _normalised(read_distribution(Path(given), patches), patches, str(given))


def _normalised(weights: np.ndarray, patches: int, source: str) -> np.ndarray:
    if weights.shape != (patches + 1,) or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise SceneQueryError(
            f"{source} must give {patches + 1} weights, for 0 to {patches} patches, none negative."
        )
    return weights / weights.sum()
