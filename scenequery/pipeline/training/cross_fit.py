"""Every image's errors, as seen by a detector that was not trained on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.detectors.families import as_levels, tally
from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.pipeline.model import Detector, estimates_of
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.workers import Progress, map_in_threads, silent
from scenequery.retrieval.calibrated.calibration import even_sample
from scenequery.retrieval.estimates import Estimates, directions

MOST_LANDMARKS = 1024
Fit = Callable[[Examples], Detector]


@dataclass(frozen=True)
class OutOfFold:
    """Every image as seen by a detector that was not trained on it or on its look-alikes."""

    tally: np.ndarray
    estimates: Estimates


def cross_fit(
    described: Described, fit: Fit, folds: int, seed: int, progress: Progress = silent
) -> tuple[Detector, OutOfFold]:
    """Fit the detector on all the images, and once more without each fold."""
    examples, looks = described.examples, directions(described.embeddings)
    groups = look_alike_groups(looks, largest=max(1, len(looks) // folds))
    fold_of = assign_folds(groups, folds, seed)
    held = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    # A lone image can only be judged by itself; it is far too few to forecast from anyway.
    everything = np.arange(len(looks))
    seen = [np.setdiff1d(everything, rows) if len(held) > 1 else rows for rows in held]
    detector, *fold_detectors = map_in_threads(
        lambda rows: fit(examples.subset(rows)), [everything, *seen], "Training", progress
    )

    coverage, doubt = np.zeros((2, len(described.dataset.concepts), len(looks)), np.uint16)
    novelty, counts = np.zeros(len(looks), np.uint8), 0
    for fold_detector, fold, trained_on in zip(fold_detectors, held, seen, strict=True):
        landmarks = looks[trained_on[even_sample(len(trained_on), MOST_LANDMARKS)]]
        for rows in np.array_split(fold, -(-len(fold) // 64)):
            levels = as_levels(fold_detector.scores(examples.features(rows)))
            counts += tally(levels, examples.present[rows], examples.known[rows])
            part = estimates_of(levels, described.embeddings[rows], landmarks)
            coverage[:, rows], doubt[:, rows], novelty[rows] = (
                part.coverage,
                part.doubt,
                part.novelty,
            )
    estimates = Estimates(coverage, doubt, novelty, described.embeddings)
    return detector, OutOfFold(np.asarray(counts), estimates)
