"""The distribution of each image's true coverage, given its estimate and a track record.

Errors are measured on the angle arcsin(sqrt(coverage)), on which they are about equally large at
every coverage, and in units of the image's ambiguity. An image borrows the errors of calibration
images that had a similar estimate and novelty. The stranger it is, the more of its belief goes to a
vague distribution under which the detector may be plain wrong.

Beliefs are tabulated over cells of (novelty, estimate, ambiguity), so an image costs one look-up.
The constants were chosen on shifts between training sets: see docs/forecasts.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from scenequery.probability import sigmoid
from scenequery.retrieval.calibrated.calibration import (
    LEAST_IMAGES,
    Calibration,
    TrackRecord,
    record_of_sum,
)
from scenequery.retrieval.calibrated.normal import bell, normal_score
from scenequery.retrieval.calibrated.shift import Shift, measure_shift
from scenequery.retrieval.estimates import FULL, Estimates, summed
from scenequery.retrieval.query import Interval

# The axes of the table. Excess is novelty beyond that of the typical calibration image.
EXCESSES = np.linspace(-0.15, 0.48, 10, dtype=np.float32)
ANGLES = np.linspace(0, np.pi / 2, 400, dtype=np.float32)
AMBIGUITIES = np.geomspace(0.15, 0.75, 16, dtype=np.float32)
CELLS_AN_EXCESS = len(ANGLES) * len(AMBIGUITIES)
CELLS = len(EXCESSES) * CELLS_AN_EXCESS

# Errors are collected at coarser angles, and smoothed over their neighbours.
ANCHORS = np.linspace(0, np.pi / 2, 50, dtype=np.float32)
ERRORS = np.linspace(-4, 4, 401, dtype=np.float32)
ANGLE_BANDWIDTHS = 0.02 + 0.1 * np.sin(2 * ANCHORS)
NOVELTY_BANDWIDTH = 0.12
ERROR_BANDWIDTH = 0.02
PEER_WEIGHT = 0.05
PRIOR_IMAGES, PRIOR_SCALE = 0.3, 0.15

VAGUENESS_BY_STRANGENESS, VAGUENESS_BY_SHIFT, MOST_VAGUENESS = 1.8, 0.15, 0.8
# Strangeness matters more when the detector is also less sure of itself than in calibration.
VAGUENESS_BY_HESITANCY = 8
CLEAR_SHIFT = 0.4
VAGUE_ABSENT, VAGUE_SLOPE = 0.5, 0.73
VAGUE_SCALES = 0.18 + 0.1 * ANGLES


@dataclass(frozen=True, eq=False)
class Belief:
    """About one concept, or one sum, in each image of a collection."""

    record: TrackRecord
    images: Estimates
    shift: Shift
    cells: np.ndarray
    error_shares: np.ndarray
    """The distribution function of errors, shape (EXCESSES, ANCHORS * ERRORS)."""
    vagueness: np.ndarray
    """The share of the belief that is vague, for each of EXCESSES."""

    @property
    def obstacle(self) -> str | None:
        """Why no honest forecast can be made, if that is so."""
        if (labelled := self.record.labelled) < LEAST_IMAGES:
            return f"it needs {LEAST_IMAGES} distinct labelled images and has {labelled}"
        if self.shift.foreign:
            return "these images are unlike any on which the model's errors were measured"
        return None

    def vagueness_of(self, rows: np.ndarray) -> np.ndarray:
        return self.vagueness[self.cells[rows] // CELLS_AN_EXCESS]

    def bounds(self, interval: Interval) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the chances of lying below the interval's low end and its high end."""
        never = np.zeros(len(self.vagueness) * CELLS_AN_EXCESS, np.float32)
        low = self._share_below(interval.low) if interval.low > 0 else never
        # Coverage cannot be negative, so what falls below zero belongs to zero itself.
        return low, self._share_below(interval.high) if interval.high < 100 else 1 - never

    def coverage_range(self) -> np.ndarray:
        """Each image's 90% range of true coverage in percent, shape (2, images)."""
        percents = 100 * np.sin(np.linspace(0, np.pi / 2, 158)) ** 2
        passed = np.zeros((2, len(self.vagueness) * CELLS_AN_EXCESS), int)
        for percent in percents[:-1]:
            passed += self._share_below(percent) < [[0.05], [0.95]]
        passed[0] = (passed[0] - 1).clip(min=0)
        return percents[passed][:, self.cells]

    def support(self, interval: Interval) -> float:
        """How many independent calibration images had an estimate in or near the interval."""
        low, high = _angle(np.array(interval) / 100)
        [angles], _ = _errors(self.record.own)
        gap = np.maximum(low - angles, angles - high).clip(min=0)
        return float((self.record.own.weight * bell(gap / 0.1))[self.record.measured].sum())

    def error_scores(self) -> np.ndarray:
        """The normal score of each calibration image's error; NaN where little was detected."""
        [angles], [errors] = _errors(self.record.own)
        telling = self.record.measured & (angles > 0.15)
        ranks = errors[telling].argsort().argsort()
        scores = np.full(len(telling), np.nan)
        scores[telling] = normal_score((ranks + 0.5) / max(len(ranks), 1))
        return scores

    def _share_below(self, percent: float) -> np.ndarray:
        angle = _angle(np.float32(percent / 100))
        errors = (angle - ANGLES[:, None]) / AMBIGUITIES
        position = ((errors - ERRORS[0]) / (ERRORS[1] - ERRORS[0])).clip(0, len(ERRORS) - 1.001)
        slots = _nearest(ANGLES, ANCHORS)[:, None] * len(ERRORS) + position.astype(int)
        below, above = (self.error_shares.take(slots + more, axis=1) for more in (0, 1))
        learned = below + (above - below) * (position % 1)
        present = sigmoid((angle - VAGUE_SLOPE * ANGLES) / VAGUE_SCALES)[:, None]
        vague = VAGUE_ABSENT + (1 - VAGUE_ABSENT) * present
        return (learned + self.vagueness[:, None, None] * (vague - learned)).ravel()


def belief_from(records: Sequence[TrackRecord | None], parts: Sequence[Estimates]) -> Belief:
    """About the sum of concepts that share no pixel. One without a record does not err."""
    images, erring = summed(parts), [record for record in records if record]
    return form_belief(record_of_sum(erring), images) if erring else _certain_belief(images)


def form_belief(record: TrackRecord, images: Estimates, shift: Shift | None = None) -> Belief:
    shift = shift or measure_shift(record, images)
    # A handful of images cannot say what is strange, and must not outweigh the prior.
    vagueness = _tabulate_vagueness(shift) * (record.labelled >= LEAST_IMAGES)
    prior_images = PRIOR_IMAGES + max(LEAST_IMAGES - record.labelled, 0)
    errors = _tabulate_errors(record, shift, prior_images)
    return Belief(record, images, shift, _cells(images, shift), errors, vagueness)


def revised(belief: Belief, rows: np.ndarray, record: TrackRecord, seen: Estimates) -> Belief:
    """The belief once a better detector has seen some rows. Its table joins the first one's."""
    # The rows were chosen for being alike, so only the whole collection says how far it leans.
    shift = replace(measure_shift(record, seen), distance=belief.shift.distance)
    second, first = form_belief(record, seen, shift), belief.images
    cells, coverage, doubt = (
        belief.cells.astype(np.uint32),
        first.coverage.copy(),
        first.doubt.copy(),
    )
    cells[rows] = second.cells.astype(np.uint32) + CELLS
    coverage[rows], doubt[rows] = seen.coverage, seen.doubt
    return replace(
        belief,
        images=replace(first, coverage=coverage, doubt=doubt),
        cells=cells,
        error_shares=np.vstack([belief.error_shares, second.error_shares]),
        vagueness=np.append(belief.vagueness, second.vagueness),
    )


def _certain_belief(images: Estimates) -> Belief:
    """For a coverage that was counted and not estimated."""
    count, shift = LEAST_IMAGES, Shift(np.zeros(images.embeddings.shape[1], np.float32))
    some = images.subset(np.zeros(count, int))
    shares = (some.coverage[None] / FULL, some.coverage[None], some.doubt[None])
    exact = Calibration(
        *shares, some.novelty, some.embeddings, np.ones(count), np.ones(count, bool)
    )
    errors = np.tile(sigmoid(ERRORS / ERROR_BANDWIDTH * 4), (len(EXCESSES), len(ANCHORS)))
    cells = _cells(replace(images, doubt=np.zeros_like(images.doubt)), shift)
    return Belief(TrackRecord(exact, exact), images, shift, cells, errors, 0 * EXCESSES)


def _cells(images: Estimates, shift: Shift) -> np.ndarray:
    angle_cells, ambiguity_cells = _cell_tables()
    excess_cells = _nearest(shift.excess(np.arange(256)), EXCESSES) * CELLS_AN_EXCESS
    cells = excess_cells.astype(np.uint16).take(images.novelty)
    cells += angle_cells.take(images.coverage)
    cells += ambiguity_cells.take(images.doubt)
    return cells


def _tabulate_vagueness(shift: Shift) -> np.ndarray:
    # The odd strange image in a familiar collection is one that calibration already counts.
    unaccounted = 0.3 + 0.7 * min(shift.distance / CLEAR_SHIFT, 1)
    strangeness = (EXCESSES - shift.strange_from).clip(min=0) * unaccounted
    hazard = VAGUENESS_BY_STRANGENESS * strangeness + VAGUENESS_BY_SHIFT * shift.distance**2
    hazard *= np.exp(VAGUENESS_BY_HESITANCY * shift.hesitancy)
    return (MOST_VAGUENESS * (1 - np.exp(-hazard))).astype(np.float32)


def _tabulate_errors(record: TrackRecord, shift: Shift, prior_images: float) -> np.ndarray:
    # Peers count a little, which steadies a concept that has few large examples.
    shape = (len(EXCESSES), len(ANCHORS), len(ERRORS))
    slots, weights = map(
        np.append, _tally(record.own, shift, 1), _tally(record.peers, shift, PEER_WEIGHT)
    )
    counts = np.bincount(slots, weights, np.prod(shape)).astype(np.float32).reshape(shape)

    across_novelty, across_angles, up_to_error = _smoothers()
    counts = across_angles @ np.tensordot(across_novelty, counts, 1)
    below = (counts.reshape(-1, len(ERRORS)) @ up_to_error).reshape(shape)
    below += prior_images * sigmoid(ERRORS / PRIOR_SCALE)
    below /= counts.sum(axis=2, keepdims=True) + prior_images
    return below.reshape(len(EXCESSES), -1)


def _tally(calibration: Calibration, shift: Shift, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """The slot of each measured error among (EXCESSES, ANCHORS, ERRORS), and its weight."""
    angles, errors = _errors(calibration)
    excesses, weights = (
        np.broadcast_to(values, errors.shape)
        for values in (shift.excess(calibration.novelty), weight * calibration.weight)
    )
    used, places = np.isfinite(errors), [(excesses, EXCESSES), (angles, ANCHORS), (errors, ERRORS)]
    slots = [_nearest(values[used], axis) for values, axis in places]
    return np.ravel_multi_index(slots, [len(axis) for _, axis in places]), weights[used]


def _errors(calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Each estimate as an angle, and its error in units of ambiguity."""
    angles = _angle(calibration.coverage / FULL)
    return angles, (_angle(calibration.truth) - angles) / _ambiguity(calibration.doubt)


def _angle(share: np.ndarray | np.float32) -> np.ndarray:
    return np.arcsin(np.sqrt(share))


def _ambiguity(doubt: np.ndarray) -> np.ndarray:
    return np.sqrt(4.6 * (doubt / FULL + 0.005))


def _nearest(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The index of the nearest of evenly spaced steps."""
    return np.rint((values - steps[0]) / (steps[1] - steps[0])).clip(0, len(steps) - 1).astype(int)


@cache
def _smoothers() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    novelty = bell((EXCESSES[:, None] - EXCESSES) / NOVELTY_BANDWIDTH)
    # Far past the calibration's novelty, its strangest images are still better than nothing.
    novelty /= np.sqrt(novelty[:, :4].max(axis=1, keepdims=True))
    angles = bell((ANCHORS[:, None] - ANCHORS) / ANGLE_BANDWIDTHS[:, None])
    # Tiny weights are dropped: their products would be subnormal, and slow.
    novelty, angles = (np.where(weights > 1e-8, weights, 0) for weights in (novelty, angles))
    return novelty, angles, sigmoid((ERRORS - ERRORS[:, None]) / ERROR_BANDWIDTH)


@cache
def _cell_tables() -> tuple[np.ndarray, np.ndarray]:
    """What each stored coverage and each stored doubt add to an image's cell number."""
    stored = np.arange(FULL + 1, dtype=np.float32)
    angle = _nearest(_angle(stored / FULL), ANGLES) * len(AMBIGUITIES)
    ambiguity = _nearest(np.log(_ambiguity(stored)), np.log(AMBIGUITIES))
    return angle.astype(np.uint16), ambiguity.astype(np.uint16)
