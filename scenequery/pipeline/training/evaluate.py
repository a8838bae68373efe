"""Measuring a model on held-out images: its detectors, its answers and its forecasts."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.pipeline.datasets.dataset import Dataset
from scenequery.pipeline.methods import (
    PAPER_METHODS,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.diagnosis import (
    Diagnosis,
    Suspect,
    diagnose,
    suspects_among,
    suspicions_of,
)
from scenequery.pipeline.training.held_out import (
    in_words_of,
    shared_concepts,
    without_training_images,
)
from scenequery.pipeline.training.trial import LEAST_RELEVANT, Outcome, Q, Trial, mean_of
from scenequery.retrieval.estimates import even_sample
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.lexicon import concept_name, unknown_concept
from scenequery.retrieval.query import All, Either, Interval, Not, Query, Term
from scenequery.retrieval.regions import REGIONS

STANDARD_INTERVALS = [
    Interval(*ends) for ends in ((10, 30), (20, 40), (30, 50), (40, 60), (50, 90))
]
WORD_INTERVALS = [Interval(5, 100), Interval(10, 30), Interval(30, 100)]
LEAST_RELEVANT_TO_A_WORD = 8
MOST_OF_A_KIND = 61
TWO_CONCEPTS = "calibrated, two concepts"
PROMISES = {"min-recall 0.9": Goal(min_recall=0.9), "min-precision 0.8": Goal(min_precision=0.8)}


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
            mean_of([outcome.f1 for outcome in outcomes]),
            mean_of([100 * abs(actual - forecast) for actual, forecast, _ in compared]),
            mean_of(100 * np.abs(actual - np.median(actual, axis=0)).ravel()) if compared else None,
            mean_of([low - 1e-6 <= actual <= high + 1e-6 for actual, (low, high) in ranged]),
            mean_of([100 * (high - low) for _, (low, high) in ranged]),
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
    suspects: list[Suspect]
    diagnosis: Diagnosis
    data: list[str]
    model: str = ""

    def under(self, method: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.method == method]

    @property
    def methods(self) -> dict[str, Scores]:
        names = dict.fromkeys(["calibrated", *(outcome.method for outcome in self.outcomes)])
        return {name: Scores.of(self.under(name)) for name in names}

    def as_dict(self) -> dict[str, Any]:
        content = asdict(self)
        content["confusion"] = content.pop("diagnosis")["confusion"]
        return content | {"methods": {n: asdict(s) for n, s in self.methods.items()}}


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
    unseen, notes = unseen_by(model, described)
    return evaluate_trial(Trial(unseen, model), concepts, len(described), notes)


def unseen_by(model: Model, described: Described) -> tuple[Described, list[str]]:
    """The images that can measure a model, under its names, with notes on the others."""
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
    return unseen, notes


def evaluate_trial(
    trial: Trial, concepts: Sequence[str], given: int, notes: list[str]
) -> Evaluation:
    model, dataset = trial.model, trial.dataset
    queries = trial.asked(terms_for(concepts, STANDARD_INTERVALS))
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
        len(dataset.images),
        given - len(dataset.images),
        trial.patch_accuracy(),
        {name: trial.detector_quality(name) for name in concepts},
        outcomes,
        {name: trial.promise(queries, goal) for name, goal in PROMISES.items()},
        notes,
        suspects_among(suspicions_of(dataset, trial.maps), dataset.images, dataset.concepts),
        diagnose(
            dataset.with_concepts(concepts),
            trial.maps[..., [*map(dataset.concepts.index, concepts)]],
        ),
        [reading.path for reading in dataset.readings],
    )


def terms_for(
    concepts: Sequence[str], intervals: Sequence[Interval], regions: Iterable[str | None] = (None,)
) -> list[Term]:
    return [Term((name,), *rest) for name in concepts for rest in product(intervals, regions)]


def _other_queries(trial: Trial, concepts: Sequence[str]) -> dict[str, Sequence[Query]]:
    def some(queries: list[Q]) -> list[Q]:
        return [queries[row] for row in even_sample(len(queries), MOST_OF_A_KIND)]

    halves = trial.asked(terms_for(concepts, WORD_INTERVALS[1:]))
    pairs = [(a, b) for a, b in combinations(halves, 2) if a.concepts != b.concepts]
    logical: list[Query] = [q for a, b in pairs for q in (Either((a, b)), All((a, Not(b))))]
    return {
        TWO_CONCEPTS: trial.asked(map(All, pairs)),
        "calibrated, word queries": trial.asked(
            terms_for(concepts, WORD_INTERVALS), LEAST_RELEVANT_TO_A_WORD
        ),
        "calibrated, regions": some(trial.asked(terms_for(concepts, STANDARD_INTERVALS, REGIONS))),
        "calibrated, or and not": some(trial.asked(logical)),
    }
