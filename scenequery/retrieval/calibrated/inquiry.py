"""A query together with what is known of each image, and so each image's chance of matching."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import combinations

import numpy as np

from scenequery.retrieval.calibrated.belief import Belief, error_scores
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.drift import Drift, Risk
from scenequery.retrieval.calibrated.error_model import FITTED
from scenequery.retrieval.decisions import (
    Decision,
    Diagram,
    Subject,
    decisions,
    diagram_of,
    weighted_sum,
)
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.facts import Fact
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.normal import density, normal_score
from scenequery.retrieval.query import Interval, Quantity, Term

HARD_TO_JUDGE = 3
"""Within so many points of a bound, people cannot tell on which side a share lies."""
MOST_CORRELATIONS = 3
SPECK = 0.002 * FULL


@dataclass(frozen=True, eq=False)
class Inquiry:
    """`beliefs` and `verdicts` are about the same `size` images."""

    diagram: Diagram
    size: int
    beliefs: Mapping[Quantity, Belief]
    verdicts: Mapping[Fact, np.ndarray] = field(default_factory=dict)

    @classmethod
    def within(cls, belief: Belief, interval: Interval) -> "Inquiry":
        term = Term(("it",), interval)
        return cls(diagram_of(term), len(belief.images), {term.quantity: belief})

    @property
    def obstacle(self) -> str | None:
        return next(filter(None, (belief.obstacle for belief in self._beliefs)), None)

    @property
    def groups(self) -> np.ndarray:
        return self._beliefs[0].images.groups if self._beliefs else np.zeros(self.size, np.uint8)

    @cached_property
    def chance(self) -> np.ndarray:
        """Errors go together by a Gaussian copula, to first order."""
        chance = weighted_sum(self.diagram, self._weight) + np.zeros(self.size, np.float32)
        if not (correlations := self._correlations()):
            return chance.clip(0, 1, out=chance)
        change = 0
        for pair, strength in correlations:
            change += strength * weighted_sum(self.diagram, partial(self._weight, moved=pair), pair)
        # Far in the tails the first order says too much.
        room = np.minimum(chance, 1 - chance)
        return (chance + np.minimum(np.maximum(change, -0.9 * room), room)).clip(0, 1)

    def shortfall(self, rows: np.ndarray | slice) -> np.ndarray:
        """1 where more coverage than was estimated would help an image, and -1 where less would."""
        signed, total = np.zeros((2, len(self.groups[rows])), np.float32)
        for quantity, signs in self._signs.items():
            below = np.array([self._below[quantity][edge] for edge in signs])
            doubt = (below * (1 - below)).clip(min=1e-9)
            places = self.beliefs[quantity].places[rows]
            signed += (np.array([*signs.values()], np.float32) @ doubt).take(places)
            total += doubt.sum(axis=0).take(places)
        return signed / total.clip(min=1e-9)

    def purity(self) -> np.ndarray | None:
        """How likely each image is to show not even a speck of what the query wants none of."""
        unwanted = [
            q for q, signs in self._signs.items() if min(signs) <= 1 and signs[min(signs)] < 0
        ]
        if not unwanted:
            return None
        specks = sum(self.beliefs[q].images.coverage.astype(np.float32) for q in unwanted)
        return np.asarray(SPECK / (SPECK + specks))

    def near_a_bound(self, rows: np.ndarray) -> np.ndarray:
        """The chance that each image's true share is hard to judge. Traces are easy to see."""
        near = np.zeros(len(rows))
        for quantity, edges in self._signs.items():
            belief = self.beliefs[quantity]
            some = replace(belief, cells=belief.cells.subset(belief.places[rows]))
            for edge in (edge for edge in edges if HARD_TO_JUDGE < edge < 100 - HARD_TO_JUDGE):
                near += some.below(edge + HARD_TO_JUDGE) - some.below(edge - HARD_TO_JUDGE)
        return near

    def risk(self) -> Risk:
        """A query is as unsure as the least sure of its quantities."""
        shifts, nothing = [b.shift for b in self._beliefs if b.shift], np.zeros(MOST_GROUPS)
        supports = (
            self.beliefs[quantity].support(Interval(min(e), max(e) if len(e) > 1 else 100))
            for quantity, e in self._signs.items()
        )
        return Risk(
            min(supports, default=np.inf),
            max((shift.lean for shift in shifts), default=0),
            np.max([nothing, *(belief.strangeness for belief in self._beliefs)], axis=0),
            shifts[0].cohesion if shifts else nothing,
        )

    def drift(self) -> Drift:
        errors = self._beliefs[0].errors if self._beliefs else FITTED
        return Drift.expected(errors.shared, self.risk())

    @cached_property
    def _beliefs(self) -> list[Belief]:
        return [self.beliefs[quantity] for quantity in self._signs]

    @cached_property
    def _signs(self) -> dict[Quantity, dict[float, float]]:
        """For each edge of each quantity, 1 if crossing it upwards helps and -1 if it harms."""
        promise = cache(lambda node: weighted_sum(node, lambda node, _: 1 / len(node.outcomes)))
        gains: dict[Quantity, dict[float, float]] = {}
        for node in decisions(self.diagram):
            if isinstance(node.subject, Quantity):
                own, steps = gains.setdefault(node.subject, {}), [*map(promise, node.outcomes)]
                for edge, gain in zip(node.edges, np.diff(np.array(steps, float)), strict=True):
                    own[edge] = own.get(edge, 0) + gain
        return {q: {edge: np.sign(gain) for edge, gain in own.items()} for q, own in gains.items()}

    @cached_property
    def _below(self) -> dict[Quantity, dict[float, np.ndarray]]:
        return {
            quantity: {
                edge: self.beliefs[quantity].below(edge).astype(np.float32) for edge in edges
            }
            for quantity, edges in self._signs.items()
        }

    def _weight(self, node: Decision, place: int, moved: frozenset = frozenset()) -> np.ndarray:
        """Each image's chance of an outcome, or its slope as the subject's error is `moved` up."""
        if not isinstance(node.subject, Quantity):
            return self.verdicts[node.subject] == place
        below = [self._below[node.subject][edge] for edge in node.edges]
        low, high = [0 * below[0], *below, 0 * below[0] + 1][place : place + 2]
        table = high - low
        if node.subject in moved:
            table = (density(normal_score(low)) - density(normal_score(high))).astype(np.float32)
        return table.take(self.beliefs[node.subject].places)

    def _correlations(self) -> list[tuple[frozenset[Subject], float]]:
        """The strongest. What is wrongly called sky is often missed as water."""
        found: list[tuple[frozenset[Subject], float]] = []
        for pair in combinations(self._signs, 2):
            first, second = (self.beliefs[quantity].record for quantity in pair)
            if first and second and first.shares_images_with(second):
                products = error_scores(first) * error_scores(second)
                shrunk = np.nansum(products) / (np.isfinite(products).sum() + LEAST_IMAGES)
                found.append((frozenset(pair), float(np.arcsin(np.clip(shrunk, -0.95, 0.95)))))
        # The arcsine makes the first order exact where two chances are even.
        found.sort(key=lambda entry: -abs(entry[1]))
        return [entry for entry in found[:MOST_CORRELATIONS] if abs(entry[1]) > 0.05]
