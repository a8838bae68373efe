"""How far each group of a collection lies from the images on which errors were measured."""

from dataclasses import dataclass

import numpy as np

from scenequery.retrieval.calibrated.calibration import TrackRecord
from scenequery.retrieval.estimates import FULL, NOVELTY_STEPS, Estimates, directions, even_sample
from scenequery.retrieval.groups import MOST_GROUPS, SAMPLE

DETECTED = round(0.03 * FULL)
USUAL_WORD_RATE = 0.05
# A collection is foreign when all of it leans far one way, and not towards any training images.
FOREIGN_LEAN, FOREIGN_SUM = 0.7, 0.95


@dataclass(frozen=True)
class Shift:
    """The arrays have an entry for each group."""

    typical_novelty: float
    """That of the calibration images."""
    lean: float
    """The distance between their mean look and the collection's."""
    novelty: np.ndarray
    """Beyond the typical."""
    hesitancy: np.ndarray
    """How much less sure the detector is of what it detects than it was in calibration."""
    frequency: np.ndarray
    """How often the concept is detected, as a multiple of how often it was in calibration."""
    cohesion: np.ndarray
    """The mean cosine between two members, which is near 1 for frames of one video."""
    foreign: bool


def measure_shift(record: TrackRecord, images: Estimates) -> Shift:
    own, known = record.own, record.measured if record.measured.any() else np.s_[:]
    looks, typical = (
        directions(own.embeddings[known]),
        np.median(own.novelty[known] if len(own.novelty) else 0) / NOVELTY_STEPS,
    )
    sample = images.subset(even_sample(len(images), SAMPLE))
    members = (sample.groups == np.arange(MOST_GROUPS)[:, None]).astype(np.float32)
    unit, novelty = directions(sample.looks), sample.novelty / NOVELTY_STEPS - typical
    sizes, sums = members.sum(axis=1), members @ unit
    cohesion = (np.square(sums).sum(axis=1) - sizes) / (sizes * (sizes - 1)).clip(min=1)
    lean = _mean_distance(looks, unit)
    usual = own.doubt[0, known].sum() / max(own.coverage[0, known].sum(), 1)
    # One typical image's worth is added, since a group may hold next to none of the concept.
    hesitancy = (members @ sample.doubt + usual * FULL) / (members @ sample.coverage + FULL) - usual
    return Shift(
        typical_novelty=float(typical),
        lean=lean,
        novelty=members @ novelty / sizes.clip(min=1),
        hesitancy=hesitancy,
        frequency=_frequency(record, images),
        cohesion=cohesion.clip(min=0),
        foreign=lean > FOREIGN_LEAN and lean + max(float(np.median(novelty)), 0) > FOREIGN_SUM,
    )


def _mean_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between two collections' mean directions, less what sampling alone gives."""
    if min(len(first), len(second)) < 2:
        return 0.0
    means = first.mean(axis=0), second.mean(axis=0)
    by_chance = sum((1 - m @ m) / (len(s) - 1) for m, s in zip(means, (first, second), strict=True))
    return float(np.sqrt(max(np.square(means[0] - means[1]).sum() - by_chance, 0)))


def _frequency(record: TrackRecord, images: Estimates) -> np.ndarray:
    seen = record.own.coverage[0, record.measured] >= DETECTED
    usual = USUAL_WORD_RATE if record.borrowed else (seen.sum() + 1) / (len(seen) + 2)
    detected = np.bincount(images.groups[images.coverage >= DETECTED], minlength=MOST_GROUPS)
    sample = images.groups[even_sample(len(images), 16 * SAMPLE)]
    sizes = np.bincount(sample, minlength=MOST_GROUPS) * len(images) / len(sample)
    # Each level starts from one detection's worth of the level above it.
    overall = (detected.sum() + 1) / (len(images) + 1 / usual)
    return (detected + 1) / (sizes + 1 / overall) / usual
