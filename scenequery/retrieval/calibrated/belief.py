"""What is known of a concept's true coverage in each image, given estimates and a track record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, TrackRecord, record_of_sum
from scenequery.retrieval.calibrated.cells import Cells, Distributions, sort_into_cells
from scenequery.retrieval.calibrated.error_model import FITTED, ErrorModel
from scenequery.retrieval.calibrated.error_table import TELLING, angle_of, errors_of
from scenequery.retrieval.calibrated.shift import Shift, measure_shift
from scenequery.retrieval.estimates import NOVELTY_STEPS, Estimates, summed
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.normal import bell, normal_score
from scenequery.retrieval.query import Interval

FOREIGN_MARGIN = 0.05 * NOVELTY_STEPS
UNKNOWN_STRANGENESS = 4.0
"""Assumed where too few images were labelled, so that a user's answers soon take over."""


@dataclass(frozen=True, eq=False)
class Belief:
    """About one concept, or one sum. Without a `record`, its coverage was counted and is exact.

    `places` has each image's cell.
    """

    record: TrackRecord | None
    images: Estimates
    shift: Shift | None
    cells: Cells
    places: np.ndarray
    errors: ErrorModel = FITTED

    @cached_property
    def distributions(self) -> Distributions:
        return Distributions(self.cells, self.errors.image)

    @property
    def obstacle(self) -> str | None:
        """Why no honest forecast can be made, if that is so."""
        if self.record and (labelled := self.record.labelled) < LEAST_IMAGES:
            return f"it needs {LEAST_IMAGES} distinct labelled images and has {labelled}"
        if self.record and self.record.whole_frames:
            return "this model is from before errors were measured by region"
        if self.shift and self.shift.foreign:
            return "these images are unlike any on which the model's errors were measured"
        return None

    @cached_property
    def strangeness(self) -> np.ndarray:
        """Of each group."""
        if self.record and self.record.labelled < LEAST_IMAGES:
            return np.full(MOST_GROUPS, UNKNOWN_STRANGENESS)
        groups = self.cells.group
        total = np.bincount(groups, self.distributions.strangeness, MOST_GROUPS)
        return (total / np.bincount(groups, minlength=MOST_GROUPS).clip(min=1)).clip(min=0)

    def foreign(self) -> np.ndarray:
        """The images that lie clearly farther from the training images than any on record."""
        if self.record is None or self.shift is None or self.shift.foreign:
            return np.full(len(self.images), self.record is not None)
        return self.images.novelty > int(self.record.own.novelty.max(initial=0)) + FOREIGN_MARGIN

    def below(self, percent: float) -> np.ndarray:
        """For each cell, the chance of lying below a coverage."""
        return self.distributions.below(angle_of(percent / 100))

    def coverage_range(self) -> np.ndarray:
        """Each image's 90% range of true coverage in percent, shape (2, images)."""
        low = np.zeros((2, len(self.cells)), np.float32)
        for end, share in zip(low, (0.05, 0.95), strict=True):
            for step in np.pi / 2 ** np.arange(2, 11):
                end += step * (self.distributions.below(end + step) < share)
        return 100 * np.sin(low + np.array([[0], [step]]))[:, self.places] ** 2

    def support(self, interval: Interval) -> float:
        """How many independent images measured this concept, with an estimate near the interval."""
        if self.record is None or self.record.borrowed:
            return 0 if self.record else np.inf
        low, high = angle_of(np.array(interval) / 100)
        [angles], _ = errors_of(self.record.own)
        gap = np.maximum(low - angles, angles - high).clip(min=0)
        return float((self.record.own.weight * bell(gap / 0.1))[self.record.measured].sum())


def error_scores(record: TrackRecord) -> np.ndarray:
    """The normal score of each calibration image's error; NaN where little was detected."""
    [angles], [errors] = errors_of(record.own)
    telling = record.measured & (angles > TELLING)
    ranks = errors[telling].argsort().argsort()
    scores = np.full(len(telling), np.nan)
    scores[telling] = normal_score((ranks + 0.5) / max(len(ranks), 1))
    return scores


def belief_from(records: Sequence[TrackRecord | None], parts: Sequence[Estimates]) -> Belief:
    """About the sum of concepts that share no pixel. One without a record does not err."""
    images, erring = summed(parts), [record for record in records if record]
    record = record_of_sum(erring) if erring else None
    shift = measure_shift(record, images) if record else None
    return Belief(record, images, shift, *sort_into_cells(record, images, shift))


def revised(belief: Belief, rows: np.ndarray, record: TrackRecord, seen: Estimates) -> Belief:
    """The belief once a better detector has seen some rows. Its cells join the first one's."""
    shift, first = measure_shift(record, seen), belief.images
    if belief.shift:  # The rows were chosen for being alike, which says nothing of the collection.
        shift = replace(shift, lean=belief.shift.lean, frequency=belief.shift.frequency)
    cells, new_places = sort_into_cells(record, seen, shift)
    places, coverage, doubt = belief.places.copy(), first.coverage.copy(), first.doubt.copy()
    places[rows] = new_places + len(belief.cells)
    coverage[rows], doubt[rows] = seen.coverage, seen.doubt
    images = replace(first, coverage=coverage, doubt=doubt)
    return replace(belief, images=images, cells=Cells.joined([belief.cells, cells]), places=places)
