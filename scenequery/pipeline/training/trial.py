"""A model's detections on labelled images, and what becomes of a query on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from scenequery.detectors.families import Curves, tally
from scenequery.detectors.maps import PLAIN_LEVEL
from scenequery.errors import UnreachableMinimumError
from scenequery.pipeline.methods import (
    Selection,
    select_by_paper,
    select_calibrated,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.held_out import (
    opinion_of,
)
from scenequery.retrieval.calibrated.belief import Belief, belief_from
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import Forecast
from scenequery.retrieval.decisions import diagram_of
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.query import All, Either, Not, Query, Term, printed, terms_of
from scenequery.retrieval.regions import REGIONS

LEAST_RELEVANT = 10

Q = TypeVar("Q", bound=Query)


@dataclass(frozen=True)
class Outcome:
    """One query under one method. An empty result counts as a precision of 0."""

    query: str
    method: str
    relevant: int
    selected: int
    precision: float
    recall: float
    forecast: Forecast

    @property
    def f1(self) -> float:
        return 2 * self.recall * self.relevant / (self.selected + self.relevant)

    def comparisons(self) -> list[tuple[float, float, tuple[float, float] | None]]:
        """The actual value, forecast and range of each figure that was forecast."""
        forecast = self.forecast
        if forecast.recall is None:
            return []
        return [
            (self.precision, forecast.precision or 0.0, forecast.precision_interval),
            (self.recall, forecast.recall, forecast.recall_interval),
        ]


class Trial:
    """A model's detections on labelled images. Each query sees only the images that measure it."""

    def __init__(self, described: Described, model: Model) -> None:
        self.model, self.dataset, self.truth = model, described.dataset, described.dataset.truth
        self.features, self.opinion = described.features, opinion_of(described, model)
        self.maps = self.opinion.maps.swapaxes(1, 2)
        self._regional = self.opinion.regional(self.dataset)
        self._counts = cache(lambda name: model.family_counts(name, self.features))
        self._beliefs: dict[tuple[str, bytes], Belief] = {}

    def relevant(self, query: Query) -> np.ndarray:
        """Among the images that measure the query."""
        return self._holds(query)[self._measured(query)]

    def asked(self, queries: Iterable[Q], least: int = LEAST_RELEVANT) -> list[Q]:
        return [query for query in queries if self.relevant(query).sum() >= least]

    def verdicts(self, query: Query) -> np.ndarray:
        """Whether each image is relevant, and whether the joint goal selects it: (2, images)."""
        measured, selected = self._measured(query), np.zeros(len(self.truth), bool)
        selected[np.flatnonzero(measured)[self._selection(query, Goal()).rows]] = True
        return np.array([self._holds(query) & measured, selected])

    def calibrated(self, query: Query, goal: Goal, method: str = "calibrated") -> Outcome:
        return self._outcome(query, method, self._selection(query, goal))

    def _selection(self, query: Query, goal: Goal) -> Selection:
        measured = self._measured(query)
        beliefs = {term.quantity: self._belief(term, measured) for term in terms_of(query)}
        inquiry = Inquiry(diagram_of(query), int(measured.sum()), beliefs)
        return select_calibrated(inquiry, goal)

    def by_paper(self, method: Any, term: Term) -> Outcome:
        counts = self._counts(term.name)[self._measured(term)]
        selection = select_by_paper(method, self.model, term.name, counts, term.interval, Goal())
        return self._outcome(term, method, selection)

    def promise(self, queries: list[Term], goal: Goal) -> dict[str, float | None]:
        """How often a minimum is accepted, how often it is then met, and at what cost."""
        accepted = []
        for term in queries:
            try:
                accepted.append(self.calibrated(term, goal))
            except UnreachableMinimumError:
                continue
        precision, recall = np.reshape([(o.precision, o.recall) for o in accepted], (-1, 2)).T
        return {
            "accepted": len(accepted) / len(queries) if queries else None,
            "met": mean_of(goal.allowed(precision, recall)),
            "precision": mean_of(precision),
            "recall": mean_of(recall),
        }

    def patch_accuracy(self) -> float | None:
        """Among patches whose largest known class is a concept: is it also the likeliest?"""
        present, known = self.dataset.present, self.dataset.known
        largest, labelled = present.max(axis=2), known.max(axis=2)
        judged = (labelled >= 0.5) & (largest >= labelled - present.sum(axis=2)) & (largest > 0)
        if (
            len(self.dataset.concepts) == 1
        ):  # With nothing to choose between, the question is yes or no.
            right = (self.maps[..., 0] >= PLAIN_LEVEL) == judged
            return mean_of(right[labelled >= 0.5])
        guess = self.maps.argmax(axis=2)[..., None]
        return mean_of((np.take_along_axis(present, guess, axis=2)[..., 0] == largest)[judged])

    def detector_quality(self, name: str) -> dict[str, float | None]:
        column = self.dataset.concepts.index(name)
        one = np.s_[..., column : column + 1]
        counts = tally(
            self.maps[one][:, :, None], self.dataset.present[one], self.dataset.known[one]
        )
        curves, shown = Curves.of(counts), counts[0, 0, 1].any()
        errors = np.abs(self.opinion.estimates(column).coverage / FULL - self.truth[:, column])
        return {
            "p": float(curves.p[0, 0, PLAIN_LEVEL]) if shown else None,
            "q": float(curves.q[0, 0, PLAIN_LEVEL]) if counts[0, 0, 0].any() else None,
            "patch_f1": (f1 := float(curves.plain_f1[0]) if shown else None),
            "iou": f1 and f1 / (2 - f1),
            "coverage_error": mean_of(100 * errors[np.isfinite(errors)]),
        }

    def _truth(self, term: Term) -> np.ndarray:
        column = self.dataset.concepts.index(term.concepts[0])
        if term.region is None:
            return self.truth[:, column]
        return self._regional[:, column, 0, list(REGIONS).index(term.region)].astype(float)

    def _holds(self, query: Query) -> np.ndarray:
        if isinstance(query, Not):
            return ~self._holds(query.part)
        if isinstance(query, All | Either):
            combine = np.all if isinstance(query, All) else np.any
            return np.asarray(combine([self._holds(part) for part in query.parts], axis=0))
        [term] = terms_of(query)
        return term.interval.holds(self._truth(term))

    def _measured(self, query: Query) -> np.ndarray:
        return np.isfinite(sum(self._truth(term) for term in terms_of(query)))

    def _belief(self, term: Term, measured: np.ndarray) -> Belief:
        if (key := (term.name, measured.tobytes())) not in self._beliefs:
            column, record = (
                self.dataset.concepts.index(term.concepts[0]),
                self.model.record(term.concepts),
            )
            images = self.opinion.estimates(column, term.region).subset(measured)
            self._beliefs[key] = belief_from([record and record.in_region(term.region)], [images])
        return self._beliefs[key]

    def _outcome(self, query: Query, method: str, selection: Selection) -> Outcome:
        relevant = self.relevant(query)
        total, selected = int(relevant.sum()), len(selection.rows)
        hits = int(relevant[selection.rows].sum())
        figures = hits / max(selected, 1), hits / total
        return Outcome(printed(query), method, total, selected, *figures, selection.forecast)


def mean_of(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
