"""Recorded errors, tabulated by the size of the estimate.

Errors are measured on the angle arcsin(sqrt(coverage)), on which they are about equally large at
every coverage, and in units of the image's ambiguity.
"""

from functools import cache

import numpy as np

from scenequery.probability import sigmoid
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, Calibration, TrackRecord
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.normal import bell

ANCHORS = np.linspace(0, np.pi / 2, 50, dtype=np.float32)
ERRORS = np.linspace(-4, 4, 401, dtype=np.float32)
ANGLE_BANDWIDTHS = 0.02 + 0.1 * np.sin(2 * ANCHORS)
ERROR_BANDWIDTH = 0.02
PRIOR_SCALE = 0.15
TELLING = 0.15
"""The angle below which an estimate is mostly noise."""


def tabulate(record: TrackRecord | None) -> tuple[np.ndarray, np.ndarray]:
    """The distribution functions of a concept's own errors and of its peers', of shape
    (2, ANCHORS, ERRORS), and on how many images its own rests at each anchor."""
    if record is None:
        return np.tile(sigmoid(1000 * ERRORS), (2, len(ANCHORS), 1)), np.zeros(len(ANCHORS))
    mine, theirs = errors_of(record.own), errors_of(record.peers)
    if not record.borrowed:
        theirs = theirs[0], _resembling(*theirs, _moments(*mine))
    own, peers = _running_counts(*mine, record.own), _running_counts(*theirs, record.peers)
    # A handful of images must not outweigh the prior.
    prior = (1 + max(LEAST_IMAGES - record.labelled, 0)) * sigmoid(ERRORS / PRIOR_SCALE)
    tables = np.array([own + 1e-6 * prior, peers + prior], np.float32)
    return tables / tables[..., -1:], own[:, -1] * (not record.borrowed)


def errors_of(calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Each estimate as an angle, and its error in units of ambiguity."""
    angles = angle_of(calibration.coverage / FULL)
    return angles, (angle_of(calibration.truth) - angles) / ambiguity_of(calibration.doubt)


def angle_of(share: np.ndarray | float) -> np.ndarray:
    return np.arcsin(np.sqrt(share))


def ambiguity_of(doubt: np.ndarray) -> np.ndarray:
    return np.sqrt(4.6 * (doubt / FULL + 0.005))


def nearest(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The index of the nearest of evenly spaced steps."""
    return np.rint((values - steps[0]) / (steps[1] - steps[0])).clip(0, len(steps) - 1).astype(int)


def _moments(angles: np.ndarray, errors: np.ndarray) -> tuple[int, float, float]:
    """The count, mean and mean deviation of the errors where something was detected."""
    telling = errors[np.isfinite(errors) & (angles > TELLING)]
    mean = telling.sum() / max(len(telling), 1)
    return len(telling), mean, (np.abs(telling - mean).sum() + PRIOR_SCALE) / (len(telling) + 1)


def _resembling(
    angles: np.ndarray, errors: np.ndarray, own: tuple[int, float, float]
) -> np.ndarray:
    """The peers lend the shape of their errors, and take on the concept's own bias and spread."""
    (count, own_mean, own_spread), (_, mean, spread) = own, _moments(angles, errors)
    trust = count / (count + LEAST_IMAGES) * (angles / (2 * TELLING)).clip(max=1)
    return (errors - mean) * (own_spread / spread) ** trust + mean + trust * (own_mean - mean)


def _running_counts(angles: np.ndarray, errors: np.ndarray, calibration: Calibration) -> np.ndarray:
    used = np.isfinite(errors)
    slots = nearest(angles[used], ANCHORS) * len(ERRORS) + nearest(errors[used], ERRORS)
    weights = np.broadcast_to(calibration.weight, used.shape)[used]
    counts = np.bincount(slots, weights, len(ANCHORS) * len(ERRORS)).astype(np.float32)
    across_angles, up_to_error = _smoothers()
    return across_angles @ counts.reshape(len(ANCHORS), -1) @ up_to_error


@cache
def _smoothers() -> tuple[np.ndarray, ...]:
    angles = bell((ANCHORS[:, None] - ANCHORS) / ANGLE_BANDWIDTHS[:, None])
    errors = sigmoid((ERRORS - ERRORS[:, None]) / ERROR_BANDWIDTH)
    # Tiny weights are dropped: their products would be subnormal, and slow.
    return tuple(np.where(weights > 1e-8, weights, 0) for weights in (angles, errors))
