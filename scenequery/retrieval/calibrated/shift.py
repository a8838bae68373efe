"""How far a collection lies from the images on which a concept's errors were measured."""

from dataclasses import dataclass

import numpy as np

from scenequery.retrieval.calibrated.calibration import TrackRecord
from scenequery.retrieval.estimates import NOVELTY_STEPS, Estimates, directions, even_sample

SAMPLE = 512

# An image is strange when its novelty passes both the calibration's and FAMILIAR by a margin.
FAMILIAR, STRANGE_MARGIN = 0.2, 0.1
SHIFT_BY_NOVELTY, MOST_SHIFT_BY_NOVELTY = 1.2, 0.45
# A collection is foreign when all of it leans far one way, and not towards any training images.
FOREIGN_SHIFT, FOREIGN_SUM = 0.7, 0.85


@dataclass(frozen=True)
class Shift:
    """The defaults describe a collection that is just like the calibration images."""

    centre: np.ndarray
    """The calibration images' mean look."""
    distance: float = 0
    """Between that and the collection's, or more if its images are much more novel."""
    typical_novelty: float = 0
    strange_from: float = FAMILIAR + STRANGE_MARGIN
    """The excess over the typical novelty at which an image counts as strange."""
    repetition: float = 0
    """Roughly, the share of images that have a near-duplicate."""
    hesitancy: float = 0
    """How much less sure the detector is of what it detects than it was in calibration."""
    foreign: bool = False

    def excess(self, novelty: np.ndarray) -> np.ndarray:
        """Stored novelty, as a distance beyond that of the typical calibration image."""
        return novelty / NOVELTY_STEPS - self.typical_novelty


def measure_shift(record: TrackRecord, images: Estimates) -> Shift:
    labelled, weights = record.estimates.subset(record.measured), record.own.weight[record.measured]
    sample = images.subset(even_sample(len(images), SAMPLE))
    lean = _mean_distance(labelled.embeddings, sample.embeddings)
    typical = float(np.median(labelled.novelty)) / NOVELTY_STEPS if len(labelled) else 0
    novelty = float(np.median(sample.novelty)) / NOVELTY_STEPS
    strange_from = max(FAMILIAR - typical, 0) + STRANGE_MARGIN
    # Tiles of new scenes can average out like the old ones, yet each lies farther from them.
    farther = float(np.log((novelty + 0.02) / (typical + 0.02)))
    return Shift(
        centre=weights @ directions(labelled.embeddings) / max(weights.sum(), 1),
        distance=max(lean, min(SHIFT_BY_NOVELTY * farther, MOST_SHIFT_BY_NOVELTY)),
        typical_novelty=typical,
        strange_from=strange_from,
        repetition=_repetition(sample.embeddings),
        hesitancy=_hesitancy(sample) - _hesitancy(labelled),
        foreign=lean > FOREIGN_SHIFT and lean + novelty - typical - strange_from > FOREIGN_SUM,
    )


def _mean_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between two collections' mean directions, less what sampling alone gives."""
    if min(len(first), len(second)) < 2:
        return 0.0
    samples = [directions(rows[even_sample(len(rows), SAMPLE)]) for rows in (first, second)]
    squared = np.square(samples[0].mean(axis=0) - samples[1].mean(axis=0)).sum()
    by_chance = sum(sample.var(axis=0, ddof=1).sum() / len(sample) for sample in samples)
    return float(np.sqrt(max(squared - by_chance, 0)))


def _hesitancy(images: Estimates) -> float:
    """One minus the mean probability of what was detected."""
    return float(images.doubt.sum() / max(images.coverage.sum(), 1))


def _repetition(embeddings: np.ndarray) -> float:
    unit = directions(embeddings)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, 0)
    return float(((cosines.max(axis=1) - 0.8) / 0.15).clip(0, 1).mean())
