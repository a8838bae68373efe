"""The paper's equations alone, for any detector whose p and q are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.methods import PAPER_METHODS, as_method
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.paper.binomial import (
    Prediction,
    Rates,
    as_counts,
    two_class_distribution,
    uniform_distribution,
)
from scenequery.retrieval.paper.optimiser import make_plan
from scenequery.retrieval.query import parse_interval

PATCHES = 100

DistributionLike = StrPath | np.ndarray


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
    wanted, rates = as_counts(parse_interval(interval), PATCHES), Rates(p, q)
    shares, aim = as_distribution(distribution, PATCHES), Goal(goal, min_precision, min_recall)
    if not shares[wanted.low : wanted.high + 1].any():
        raise SceneQueryError(f"The distribution has no image in {interval}.")
    if system is not None:
        chosen = as_counts(parse_interval(system), PATCHES)
        precision, recall = Prediction(wanted, rates, shares)(*chosen)
        return Predicted(chosen.percent(PATCHES), float(precision) or None, float(recall))
    plan = make_plan(as_method(method, PAPER_METHODS), wanted, [rates], shares, aim)
    return Predicted(plan.system.percent(PATCHES), plan.precision, plan.recall)


def as_distribution(
    given: DistributionLike, patches: int, complete: np.ndarray | None = None
) -> np.ndarray:
    """Read `uniform`, `two-class:SHARE`, a file, or an array of weights for 0 to `patches`.

    Where a `complete` distribution is known, `complete` and a bare `two-class` refer to it.
    """
    if isinstance(given, np.ndarray):
        return _normalised(given, patches, "The distribution")
    name, _, share = str(given).lower().partition(":")
    if name == "uniform":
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
    return _read_distribution(Path(given), patches)


def _read_distribution(path: Path, patches: int) -> np.ndarray:
    """One weight for each count, or rows of count and weight, or one coverage for each image."""
    from scenequery.pipeline.datasets.tables import read_numbers

    headings, table = read_numbers(path)
    named = [
        i for i, name in enumerate(headings) if name.startswith(("count", "coverage", "patch"))
    ]
    weighted = table.shape[1] == 2
    if not weighted and 1 not in table.shape:
        raise SceneQueryError(f"{path} must have one column, or two: count and weight.")
    if not weighted and not named and table.size == patches + 1:
        return _normalised(table.ravel(), patches, str(path))
    if weighted and named == [1]:
        table = table[:, ::-1]
    percents, weights = table.T if weighted else (table.ravel(), None)
    fractions = percents.max() <= 1 and (percents % 1).any()
    if fractions or not ((percents >= 0) & (percents <= 100)).all():
        raise SceneQueryError(
            f"{path} must give {patches + 1} weights, or coverages in percent from 0 to 100."
        )
    counts = np.rint(percents * patches / 100).astype(int)
    return _normalised(np.bincount(counts, weights, patches + 1), patches, str(path))


def _normalised(weights: np.ndarray, patches: int, source: str) -> np.ndarray:
    if weights.shape != (patches + 1,) or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise SceneQueryError(
            f"{source} must give {patches + 1} weights, for 0 to {patches} patches, none negative."
        )
    return weights / weights.sum()
