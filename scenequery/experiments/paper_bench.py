"""The images and detectors on which the paper's experiments are run again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenequery.detectors.families import Curves, positive_patches, tally
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.held_out import without_training_images
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.lexicon import unknown_concept
from scenequery.retrieval.paper.binomial import (
    Counts,
    Prediction,
    Rates,
    as_counts,
    complete_distribution,
    flip_labels,
    two_class_distribution,
    uniform_distribution,
)
from scenequery.retrieval.paper.optimiser import PaperMethod, Plan, make_plan
from scenequery.retrieval.query import Interval

FLIPPING_ROUNDS = 133
DISTRIBUTIONS = ("complete", "two-class", "uniform")

Figures = tuple[float, float]
"""Precision and recall."""


@dataclass(frozen=True)
class Tested:
    """A detector's rates, and the counts that it reported, of shape (rounds, images)."""

    rates: Rates
    reported: np.ndarray

    def __str__(self) -> str:
        return f"p={self.rates.p:.2f}, q={self.rates.q:.2f}"


class Bench:
    """With `flipped`, detectors are true labels falsified at random, as in the paper.

    Otherwise they are the model's own, run on held-out images and judged on true coverage.
    """

    def __init__(self, described: Described, model: Model, flipped: bool) -> None:
        self.model, self.flipped = model, flipped
        described = described.with_concepts(model.rated)
        self._held_out = without_training_images(described, model)[0]
        self.dataset = (described if flipped else self._held_out).dataset
        self._truth, self._counts = (
            self.dataset.truth,
            positive_patches(self.dataset.present, self.dataset.known),
        )
        self._random = np.random.default_rng(0)

    def column(self, concept: str) -> int:
        if concept not in self.model.rated:
            raise unknown_concept(concept, self.model.rated)
        return self.model.rated.index(concept)

    def distribution(self, concept: str, kind: str = "complete") -> np.ndarray:
        column, patches = self.column(concept), self.model.patches
        complete = self.model.distributions[column]
        if self.flipped:
            complete = complete_distribution(self._counts[:, column], patches)
        if kind == "two-class":
            return two_class_distribution(1 - complete[0], patches)
        return complete if kind == "complete" else uniform_distribution(patches)

    def family(self, concept: str) -> list[Tested]:
        """The 13 detectors on the concept's envelope, from high recall to high precision."""
        column, families = self.column(concept), self.model.families
        rates = map(Rates, families.p[column].tolist(), families.q[column].tolist())
        reported = self.model.family_counts(concept, self._held_out.features)
        tested = [
            self._flipping(concept, r) if self.flipped else Tested(r, reported[None, :, member])
            for member, r in enumerate(rates)
        ]
        return tested[1:]

    def detector(self, concept: str, p: float, q: float) -> Tested:
        """A detector with these rates, or the real one that comes nearest."""
        if self.flipped:
            return self._flipping(concept, Rates(p, q))
        return min(self.family(concept), key=lambda d: np.hypot(d.rates.p - p, d.rates.q - q))

    def ladder(self, concept: str, accuracies: Sequence[float]) -> list[Tested]:
        """A detector with p = q for each accuracy, or as many real ones along the envelope."""
        if self.flipped:
            return [self.detector(concept, accuracy, accuracy) for accuracy in accuracies]
        family = self.family(concept)
        return [family[round(m)] for m in np.linspace(1, len(family) - 2, len(accuracies))]

    def voice_curves(self) -> Curves:
        examples, levels = (
            self._held_out.examples,
            self.model.voices(self._held_out.features, self.model.rated),
        )
        return Curves.of(tally(levels.transpose(0, 3, 2, 1), examples.present, examples.known))

    def query(self, concept: str, low: float, high: float) -> "Query":
        interval, column = Interval(low, high), self.column(concept)
        wanted = as_counts(interval, self.model.patches)
        relevant = (
            wanted.holds(self._counts[:, column])
            if self.flipped
            else interval.holds(self._truth[:, column])
        )
        return Query(self, concept, interval, wanted, relevant)

    def _flipping(self, concept: str, rates: Rates) -> Tested:
        counts = np.tile(self._counts[:, self.column(concept)], (FLIPPING_ROUNDS, 1))
        return Tested(rates, flip_labels(counts, rates, self.model.patches, self._random))


@dataclass(frozen=True)
class Query:
    bench: Bench
    concept: str
    interval: Interval
    wanted: Counts
    relevant: np.ndarray

    def __str__(self) -> str:
        return f"{self.concept} {self.interval}"

    def prediction(self, detector: Tested, distribution: str = "complete") -> Prediction:
        return Prediction(
            self.wanted, detector.rates, self.bench.distribution(self.concept, distribution)
        )

    def plan(
        self,
        detectors: Sequence[Tested],
        method: PaperMethod = "stage2",
        distribution: str = "complete",
        goal: Goal | None = None,
    ) -> Plan:
        shares = self.bench.distribution(self.concept, distribution)
        return make_plan(method, self.wanted, [d.rates for d in detectors], shares, goal or Goal())

    def retrieve(self, detector: Tested, system: Counts) -> Figures:
        """The mean over the rounds; an empty result counts as a precision of 0."""
        selected = system.holds(detector.reported)
        hits = (selected & self.relevant).sum(axis=1)
        precision = hits / selected.sum(axis=1).clip(min=1)
        return float(precision.mean()), float(hits.mean() / max(self.relevant.sum(), 1))
