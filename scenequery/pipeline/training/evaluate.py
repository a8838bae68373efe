"""Measuring a model on held-out images: its detectors, its answers and its forecasts."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import combinations, product
from typing import Any, TypeVar

import numpy as np

from scenequery.detectors.families import Curves, tally
from scenequery.detectors.maps import PLAIN_LEVEL
from scenequery.errors import SceneQueryError, UnreachableMinimumError
from scenequery.pipeline.datasets.dataset import Dataset, read_datasets
from scenequery.pipeline.methods import (
    PAPER_METHODS,
    Selection,
    select_by_paper,
    select_calibrated,
)
from scenequery.pipeline.model import Model, ModelLike, as_model
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.training.held_out import (
    in_words_of,
    opinion_of,
    shared_concepts,
    without_training_images,
)
from scenequery.pipeline.training.train import Datasets
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.belief import Belief, belief_from
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import Forecast
from scenequery.retrieval.decisions import diagram_of
from scenequery.retrieval.estimates import FULL, even_sample
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.lexicon import concept_name, unknown_concept
from scenequery.retrieval.query import All, Either, Interval, Not, Query, Term, printed, terms_of
from scenequery.retrieval.regions import REGIONS

STANDARD_INTERVALS = [
    Interval(*ends) for ends in ((10, 30), (20, 40), (30, 50), (40, 60), (50, 90))
]
LEAST_RELEVANT = 10
WORD_INTERVALS = [Interval(5, 100), Interval(10, 30), Interval(30, 100)]
LEAST_RELEVANT_TO_A_WORD = 8
MOST_OF_A_KIND = 61
TWO_CONCEPTS = "calibrated, two concepts"
PROMISES = {"min-recall 0.9": Goal(min_recall=0.9), "min-precision 0.8": Goal(min_precision=0.8)}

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


@dataclass(frozen=True)
class Scores:
    """Means over queries. Errors and widths are in points; the rest run from 0 to 1.

    `constant_error` is that of the best constant forecast of precision and of recall.
    """

    queries: int
    f1: float | None
    forecast_error: float | None
    constant_error: float | None
    inside: float | None
    width: float | None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Scores":
        compared = [entry for outcome in outcomes for entry in outcome.comparisons()]
        ranged = [(actual, ends) for actual, _, ends in compared if ends]
        actual = np.reshape([entry[0] for entry in compared], (-1, 2))
        return cls(
            len(outcomes),
            _mean([outcome.f1 for outcome in outcomes]),
            _mean([100 * abs(actual - forecast) for actual, forecast, _ in compared]),
            _mean(100 * np.abs(actual - np.median(actual, axis=0)).ravel()) if compared else None,
            _mean([low - 1e-6 <= actual <= high + 1e-6 for actual, (low, high) in ranged]),
            _mean([100 * (high - low) for _, (low, high) in ranged]),
        )


@dataclass(frozen=True)
class Evaluation:
    images: int
    left_out: int
    patch_accuracy: float | None
    concepts: dict[str, dict[str, float | None]]
    outcomes: list[Outcome]
    promises: dict[str, dict[str, float | None]]
    notes: list[str]

    def under(self, method: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.method == method]

    @property
    def methods(self) -> dict[str, Scores]:
        names = dict.fromkeys(["calibrated", *(outcome.method for outcome in self.outcomes)])
        return {name: Scores.of(self.under(name)) for name in names}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"methods": {n: asdict(s) for n, s in self.methods.items()}}


def evaluate_datasets(
    datasets: Datasets,
    model: ModelLike = None,
    concepts: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Run the standard queries under every method. Commas separate concepts given as one text."""
    names = concepts.split(",") if isinstance(concepts, str) else concepts
    if names is not None and not any(map(concept_name, names)):
        raise SceneQueryError("The list of concepts is empty. Leave it out to evaluate them all.")
    model = as_model(model)
    dataset = read_datasets(datasets, model.extractor.grid, model.meanings, progress)
    chosen = chosen_concepts(dataset, model, names)
    return evaluate_on(describe(dataset, model.extractor, progress), model, chosen)


def chosen_concepts(dataset: Dataset, model: Model, names: Sequence[str] | None) -> list[str]:
    shared, given = (
        list(shared_concepts(dataset, model)),
        filter(None, map(concept_name, names or ())),
    )
    chosen = list(dict.fromkeys(model.lexicon.meaning(name) or name for name in given))
    for name in set(chosen) - set(shared):
        raise unknown_concept(name, shared)
    return chosen or shared


def evaluate_on(described: Described, model: Model, concepts: Sequence[str]) -> Evaluation:
    unseen, notes = without_training_images(in_words_of(described, model), model)
    calibrated_on = {row.tobytes() for row in model.calibration.embeddings}
    if (
        used := np.array([row.tobytes() in calibrated_on for row in unseen.features.embeddings])
    ).any():
        if used.all():
            raise SceneQueryError("The model was calibrated on all these images. Use other ones.")
        unseen = unseen.subset(~used)
        notes.append(f"{used.sum()} images were used by `calibrate`, and are left out.")
    notes += [f"Skipped {problem.path}: {problem.reason}" for problem in unseen.skipped]
    trial = _Trial(unseen, model)
    queries = trial.asked(_terms(concepts, STANDARD_INTERVALS))
    if not queries:
        notes.append(f"No standard query has {LEAST_RELEVANT} relevant images.")
    outcomes = [trial.calibrated(term, Goal()) for term in queries]
    notes += sorted({outcome.forecast.reason for outcome in outcomes if outcome.forecast.reason})
    if model.patches >= 10:
        rated = [term for term in queries if term.name in model.rated]
        outcomes += [trial.by_paper(method, term) for method in PAPER_METHODS for term in rated]
    for kind, others in _other_queries(trial, concepts).items():
        outcomes += [trial.calibrated(query, Goal(), kind) for query in others]
    return Evaluation(
        len(unseen),
        len(described) - len(unseen),
        trial.patch_accuracy(),
        {name: trial.detector_quality(name) for name in concepts},
        outcomes,
        {name: trial.promise(queries, goal) for name, goal in PROMISES.items()},
        notes,
    )


def _terms(
    concepts: Sequence[str], intervals: Sequence[Interval], regions: Iterable[str | None] = (None,)
) -> list[Term]:
    return [Term((name,), *rest) for name in concepts for rest in product(intervals, regions)]


def _other_queries(trial: "_Trial", concepts: Sequence[str]) -> dict[str, Sequence[Query]]:
    def some(queries: list[Q]) -> list[Q]:
        return [queries[row] for row in even_sample(len(queries), MOST_OF_A_KIND)]

    halves = trial.asked(_terms(concepts, WORD_INTERVALS[1:]))
    pairs = [(a, b) for a, b in combinations(halves, 2) if a.concepts != b.concepts]
    logical: list[Query] = [q for a, b in pairs for q in (Either((a, b)), All((a, Not(b))))]
    return {
        TWO_CONCEPTS: trial.asked(map(All, pairs)),
        "calibrated, word queries": trial.asked(
            _terms(concepts, WORD_INTERVALS), LEAST_RELEVANT_TO_A_WORD
        ),
        "calibrated, regions": some(trial.asked(_terms(concepts, STANDARD_INTERVALS, REGIONS))),
        "calibrated, or and not": some(trial.asked(logical)),
    }


class _Trial:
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

    def calibrated(self, query: Query, goal: Goal, method: str = "calibrated") -> Outcome:
        measured = self._measured(query)
        beliefs = {term.quantity: self._belief(term, measured) for term in terms_of(query)}
        inquiry = Inquiry(diagram_of(query), int(measured.sum()), beliefs)
        return self._outcome(query, method, select_calibrated(inquiry, goal))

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
            "met": _mean(goal.allowed(precision, recall)),
            "precision": _mean(precision),
            "recall": _mean(recall),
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
            return _mean(right[labelled >= 0.5])
        guess = self.maps.argmax(axis=2)[..., None]
        return _mean((np.take_along_axis(present, guess, axis=2)[..., 0] == largest)[judged])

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
            "patch_f1": float(curves.plain_f1[0]) if shown else None,
            "coverage_error": _mean(100 * errors[np.isfinite(errors)]),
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


def _mean(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
