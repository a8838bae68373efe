"""The distribution of each image's true coverage, given its estimate and the calibration.

Errors are measured on the angle arcsin(sqrt(coverage)), on which they are about equally large at
every coverage, and in units of the image's ambiguity. An image borrows the errors of calibration
images that had a similar estimate and novelty. The stranger it is, the more of its belief goes to a
vague distribution under which the detector may be plain wrong.

Beliefs are tabulated over cells of (novelty, estimate, ambiguity), so an image costs one look-up.
The constants were chosen on shifts between training sets: see docs/forecasts.md.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, Calibration, even_sample
from scenequery.retrieval.calibrated.normal import bell, normal_score
from scenequery.retrieval.estimates import FULL, NOVELTY_STEPS, Estimates, directions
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
OTHER_CONCEPTS_WEIGHT = 0.05
PRIOR_IMAGES, PRIOR_SCALE = 0.3, 0.15

# An image is strange when its novelty passes both the calibration's and FAMILIAR by a margin.
FAMILIAR, STRANGE_MARGIN = 0.2, 0.1
VAGUENESS_BY_STRANGENESS, VAGUENESS_BY_SHIFT, MOST_VAGUENESS = 1.8, 0.15, 0.8
# It matters more when the detector is also less sure of itself than it was in calibration.
VAGUENESS_BY_HESITANCY = 8
CLEAR_SHIFT = 0.4
SHIFT_BY_NOVELTY, MOST_SHIFT_BY_NOVELTY = 1.2, 0.45
VAGUE_ABSENT, VAGUE_SLOPE = 0.5, 0.73
VAGUE_SCALES = 0.18 + 0.1 * ANGLES

# A collection is foreign when all of it leans far one way, and not towards any training images.
FOREIGN_SHIFT, FOREIGN_SUM = 0.7, 0.85
SAMPLE = 512


class Belief:
    """About the summed coverage of some concepts, in each image of one collection.

    `shift` is how unlike the calibration images the collection is: the distance between their mean
    looks, or more if its images are much more novel.
    """

    def __init__(self, calibration: Calibration, columns: Sequence[int], images: Estimates) -> None:
        self.calibration, self.images = calibration, images
        truth = calibration.summed_truth(columns)
        coverage, doubt = calibration.estimates.summed(columns)
        self._measured = measured = np.isfinite(truth)
        self._angles = _angle(coverage / FULL)
        self._errors = (_angle(truth) - self._angles) / _ambiguity(doubt)

        weights = calibration.weight[measured]
        self.centre = weights @ directions(calibration.embeddings[measured]) / max(weights.sum(), 1)
        self._sample = sample = images.subset(even_sample(len(images), SAMPLE))
        self._lean = _mean_distance(calibration.embeddings[measured], sample.embeddings)
        typical = np.median(calibration.novelty[measured]) / NOVELTY_STEPS if measured.any() else 0
        self._excess_of = np.arange(256) / NOVELTY_STEPS - typical
        self._strange_from = max(FAMILIAR - typical, 0) + STRANGE_MARGIN
        # Tiles of new scenes can average out like the old ones, yet each lies farther from them.
        farther = np.log((np.median(sample.novelty) / NOVELTY_STEPS + 0.02) / (typical + 0.02))
        self.shift = max(self._lean, min(SHIFT_BY_NOVELTY * float(farther), MOST_SHIFT_BY_NOVELTY))
        self.repetition = _repetition(sample.embeddings)
        self._hesitancy = _hesitancy(*sample.summed(columns)) - _hesitancy(
            coverage[measured], doubt[measured]
        )
        self._labelled = calibration.images_for(columns)
        # A handful of images cannot say what is strange, and must not outweigh the prior.
        self._vagueness = self._tabulate_vagueness() * (self._labelled >= LEAST_IMAGES)
        self._prior_images = PRIOR_IMAGES + max(LEAST_IMAGES - self._labelled, 0)
        self._error_shares = self._tabulate_errors()

        coverage, doubt = images.summed(columns)
        angle_cells, ambiguity_cells = _cell_tables()
        excess_cells = (_nearest(self._excess_of, EXCESSES) * CELLS_AN_EXCESS).astype(np.uint16)
        self.cells = excess_cells.take(images.novelty)
        self.cells += angle_cells.take(coverage)
        self.cells += ambiguity_cells.take(doubt)

    @cached_property
    def obstacle(self) -> str | None:
        """Why no honest forecast can be made, if that is so."""
        if self._labelled < LEAST_IMAGES:
            return f"it needs {LEAST_IMAGES} distinct labelled images and has {self._labelled}"
        strangeness = np.median(self._excess_of[self._sample.novelty]) - self._strange_from
        if self._lean > FOREIGN_SHIFT and self._lean + strangeness > FOREIGN_SUM:
            return "these images are unlike any on which the model's errors were measured"
        return None

    def vagueness(self, rows: np.ndarray) -> np.ndarray:
        return self._vagueness[self.cells[rows] // CELLS_AN_EXCESS]

    def bounds(self, interval: Interval) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the chances of lying below the interval's low end and its high end."""
        never = np.zeros(CELLS, np.float32)
        low = self._share_below(interval.low) if interval.low > 0 else never
        # Coverage cannot be negative, so what falls below zero belongs to zero itself.
        return low, self._share_below(interval.high) if interval.high < 100 else 1 - never

    def coverage_range(self) -> np.ndarray:
        """Each image's 90% range of true coverage in percent, shape (2, images)."""
        percents = 100 * np.sin(np.linspace(0, np.pi / 2, 158)) ** 2
        passed = np.zeros((2, CELLS), int)
        for percent in percents[:-1]:
            passed += self._share_below(percent) < [[0.05], [0.95]]
        passed[0] = (passed[0] - 1).clip(min=0)
        return percents[passed][:, self.cells]

    def support(self, interval: Interval) -> float:
        """How many independent calibration images had an estimate in or near the interval."""
        low, high = _angle(np.array(interval) / 100)
        gap = np.maximum(low - self._angles, self._angles - high).clip(min=0)
        return float((self.calibration.weight * bell(gap / 0.1))[self._measured].sum())

    def error_scores(self) -> np.ndarray:
        """The normal score of each calibration image's error; NaN where little was detected."""
        telling = self._measured & (self._angles > 0.15)
        ranks = self._errors[telling].argsort().argsort()
        scores = np.full(len(telling), np.nan)
        scores[telling] = normal_score((ranks + 0.5) / max(len(ranks), 1))
        return scores

    def _share_below(self, percent: float) -> np.ndarray:
        angle = _angle(np.float32(percent / 100))
        errors = (angle - ANGLES[:, None]) / AMBIGUITIES
        position = ((errors - ERRORS[0]) / (ERRORS[1] - ERRORS[0])).clip(0, len(ERRORS) - 1.001)
        slots = _nearest(ANGLES, ANCHORS)[:, None] * len(ERRORS) + position.astype(int)
        below, above = (self._error_shares.take(slots + more, axis=1) for more in (0, 1))
        learned = below + (above - below) * (position % 1)
        present = _logistic((angle - VAGUE_SLOPE * ANGLES) / VAGUE_SCALES)[:, None]
        vague = VAGUE_ABSENT + (1 - VAGUE_ABSENT) * present
        return (learned + self._vagueness[:, None, None] * (vague - learned)).ravel()

    def _tabulate_vagueness(self) -> np.ndarray:
        # The odd strange image in a familiar collection is one that calibration already counts.
        unaccounted = 0.3 + 0.7 * min(self.shift / CLEAR_SHIFT, 1)
        strangeness = (EXCESSES - self._strange_from).clip(min=0) * unaccounted
        hazard = VAGUENESS_BY_STRANGENESS * strangeness + VAGUENESS_BY_SHIFT * self.shift**2
        hazard *= np.exp(VAGUENESS_BY_HESITANCY * self._hesitancy)
        return (MOST_VAGUENESS * (1 - np.exp(-hazard))).astype(np.float32)

    def _tabulate_errors(self) -> np.ndarray:
        """The distribution function of errors, shape (EXCESSES, ANCHORS * ERRORS)."""
        calibration = self.calibration
        # Every concept counts a little, which steadies one that has few large examples.
        angles = np.vstack([self._angles, _angle(calibration.coverage / FULL)])
        others = (_angle(calibration.truth) - angles[1:]) / _ambiguity(calibration.doubt)
        errors = np.vstack([self._errors, others])
        weights = np.outer([1] + [OTHER_CONCEPTS_WEIGHT] * len(others), calibration.weight)
        excesses = np.broadcast_to(self._excess_of[calibration.novelty], errors.shape)

        used, shape = np.isfinite(errors), (len(EXCESSES), len(ANCHORS), len(ERRORS))
        places = [(excesses, EXCESSES), (angles, ANCHORS), (errors, ERRORS)]
        slots = np.ravel_multi_index([_nearest(v[used], axis) for v, axis in places], shape)
        counts = np.bincount(slots, weights[used], np.prod(shape)).astype(np.float32).reshape(shape)

        across_novelty, across_angles, up_to_error = _smoothers()
        counts = across_angles @ np.tensordot(across_novelty, counts, 1)
        below = (counts.reshape(-1, len(ERRORS)) @ up_to_error).reshape(shape)
        below += self._prior_images * _logistic(ERRORS / PRIOR_SCALE)
        below /= counts.sum(axis=2, keepdims=True) + self._prior_images
        return below.reshape(len(EXCESSES), -1)


def _mean_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between two collections' mean directions, less what sampling alone gives."""
    if min(len(first), len(second)) < 2:
        return 0.0
    samples = [directions(rows[even_sample(len(rows), SAMPLE)]) for rows in (first, second)]
    squared = np.square(samples[0].mean(axis=0) - samples[1].mean(axis=0)).sum()
    by_chance = sum(sample.var(axis=0, ddof=1).sum() / len(sample) for sample in samples)
    return float(np.sqrt(max(squared - by_chance, 0)))


def _hesitancy(coverage: np.ndarray, doubt: np.ndarray) -> float:
    """One minus the mean probability of what was detected."""
    return float(doubt.sum() / max(coverage.sum(), 1))


def _repetition(embeddings: np.ndarray) -> float:
    """Roughly, the share of images that have a near-duplicate."""
    unit = directions(embeddings)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, 0)
    return float(((cosines.max(axis=1) - 0.8) / 0.15).clip(0, 1).mean())


def _angle(share: np.ndarray | np.float32) -> np.ndarray:
    return np.arcsin(np.sqrt(share))


def _ambiguity(doubt: np.ndarray) -> np.ndarray:
    return np.sqrt(4.6 * (doubt / FULL + 0.005))


def _logistic(value: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(value / 2)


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
    return novelty, angles, _logistic((ERRORS - ERRORS[:, None]) / ERROR_BANDWIDTH)


@cache
def _cell_tables() -> tuple[np.ndarray, np.ndarray]:
    """What each stored coverage and each stored doubt add to an image's cell number."""
    stored = np.arange(FULL + 1, dtype=np.float32)
    angle = _nearest(_angle(stored / FULL), ANGLES) * len(AMBIGUITIES)
    ambiguity = _nearest(np.log(_ambiguity(stored)), np.log(AMBIGUITIES))
    return angle.astype(np.uint16), ambiguity.astype(np.uint16)
