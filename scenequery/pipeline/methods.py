"""Selecting images for a query, by the calibrated method or by one of the paper's.

Search and evaluation both come through here, so what is measured is what users get.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from scenequery.errors import SceneQueryError, UnreachableMinimumError
from scenequery.pipeline.model import Model
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import NO_REPLIES, Forecast, Outlook, look_ahead
from scenequery.retrieval.calibrated.ranking import Replies
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import Rates, as_counts
from scenequery.retrieval.paper.optimiser import PaperMethod, make_plan
from scenequery.retrieval.query import Interval

Method = Literal["calibrated", PaperMethod]
PAPER_METHODS: tuple[PaperMethod, ...] = get_args(PaperMethod)
METHODS: tuple[Method, ...] = ("calibrated", *PAPER_METHODS)

Named = TypeVar("Named", bound=str)

CALIBRATE_HINT = "Label some of these images and run `scenequery calibrate`."


@dataclass(frozen=True)
class Selection:
    """Rows, best first. Only the calibrated method has an `outlook`."""

    rows: np.ndarray
    forecast: Forecast
    plan: dict[str, Any] = field(default_factory=dict)
    outlook: Outlook | None = None
    questions: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    obstacle: str | None = None
    """What the calibrated method lacks for a forecast."""


def select_calibrated(
    inquiry: Inquiry,
    goal: Goal,
    top: int | Callable[[np.ndarray], int] | None = None,
    hint: str = CALIBRATE_HINT,
    replies: Replies = NO_REPLIES,
    ask: int = 0,
) -> Selection:
    """`top` takes the best so many images, whatever the goal; it may be a function of the order.

    `ask` is for so many questions.
    """
    outlook = look_ahead(inquiry, replies)
    top = top(outlook.ranking.order) if callable(top) else top
    questions = outlook.questions(ask) if ask else replies.rows[:0]
    obstacle = inquiry.obstacle
    if obstacle is None or len(replies.rows) >= min(LEAST_IMAGES, outlook.cuts[-1]):
        rows = outlook.ranking.order[: outlook.choose(goal) if top is None else top]
        return Selection(rows, outlook.forecast(len(rows)), {}, outlook, questions)
    reason = f"No forecast: {obstacle}. {hint} Or answer {LEAST_IMAGES} questions from --ask."
    if goal.min_precision or goal.min_recall:
        raise UnreachableMinimumError(f"A minimum cannot be promised. {reason}")
    rows = outlook.ranking.order[: outlook.guess(goal) if top is None else top]
    return Selection(rows, Forecast(None, None, reason=reason), {}, None, questions, obstacle)


def select_by_paper(
    method: PaperMethod,
    model: Model,
    concept: str,
    counts: np.ndarray,
    interval: Interval,
    goal: Goal,
    distribution: np.ndarray | None = None,
) -> Selection:
    """`counts` is (images, members): the patches that each of the concept's detectors accepts."""
    families, column = model.families, model.family(concept)
    distribution = model.distributions[column] if distribution is None else distribution
    rates = zip(families.p[column].tolist(), families.q[column].tolist(), strict=True)
    family = [Rates(*pair) for pair in rates]
    plan = make_plan(method, as_counts(interval, model.patches), family, distribution, goal)

    reported = counts[:, plan.detector].astype(np.int16)
    rows = np.flatnonzero(plan.system.holds(reported))
    rows = rows[np.argsort(np.abs(2 * reported[rows] - sum(plan.system)), kind="stable")]
    forecast = Forecast(plan.precision if len(rows) else None, plan.recall)
    if method == "mapping":
        forecast = Forecast(None, None, reason="Query mapping makes no forecast.")
    elif plan.recall is None or model.calibration.concepts([column]).labelled[0] < LEAST_IMAGES:
        forecast = Forecast(None, None, reason="No forecast: too few training images would match.")
    if forecast.reason and (goal.min_precision or goal.min_recall):
        raise UnreachableMinimumError(f"A minimum cannot be promised. {forecast.reason}")
    member = (column, plan.detector)
    detector = {
        "features": model.detector.voices[families.voice[member]],
        "threshold": round(int(families.level[member]) / 255, 3),
        "p": family[plan.detector].p,
        "q": family[plan.detector].q,
    }
    return Selection(
        rows, forecast, {"system": plan.system.percent(model.patches), "detector": detector}
    )


def as_method(name: str, among: Sequence[Named]) -> Named:
    for method in among:
        if method == name.lower():
            return method
    raise SceneQueryError(f"Unknown method {name!r}. Methods: {', '.join(among)}.")
