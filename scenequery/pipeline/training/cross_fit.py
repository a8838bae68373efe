"""Each image's errors under a detector that was not trained on it, and the model they make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isqrt
from typing import TypeVar

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.detectors.families import Curves, Families, positive_patches, tally
from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.detectors.maps import LEVELS, PatchScorer, as_levels, without_blank
from scenequery.detectors.suspects import Suspicion, suspicion_of
from scenequery.features.extractor import Extractor
from scenequery.features.packing import Features, unpack_patches
from scenequery.pipeline.model import Detector, Model
from scenequery.pipeline.workers import Progress, map_in_threads, silent
from scenequery.retrieval.calibrated.calibration import NO_REGIONS, Calibration, by_region
from scenequery.retrieval.estimates import FULL, directions, even_sample, novelty, summarise
from scenequery.retrieval.paper.binomial import complete_distribution

MOST_LANDMARKS = 1024

Fitted = TypeVar("Fitted", bound=PatchScorer)


@dataclass
class OutOfFold:
    """`summary` is coverage and doubt, and `positive` true patch counts, by image and concept."""

    summary: np.ndarray
    positive: np.ndarray
    shown: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray
    regional: np.ndarray
    tally: np.ndarray | int = 0
    detectors: list[PatchScorer] = field(default_factory=list)
    suspicions: dict[int, Suspicion] = field(default_factory=dict)

    @classmethod
    def empty(cls, embeddings: np.ndarray, concepts: int) -> "OutOfFold":
        shape = (len(embeddings), concepts)
        counts = np.zeros((2, *shape), np.uint16), np.zeros(shape, int), np.zeros(shape, bool)
        regional = np.zeros((*shape, *NO_REGIONS.shape[1:]), NO_REGIONS.dtype)
        return cls(*counts, np.zeros(len(embeddings), np.uint8), embeddings, regional)

    def add(
        self, rows: np.ndarray, levels: np.ndarray, present: np.ndarray, known: np.ndarray
    ) -> None:
        """Take in some images' levels, of shape (images, patches, voices, concepts)."""
        self.tally = self.tally + tally(levels, present, known)
        self.summary[:, rows] = summarise(maps := levels[:, :, 0].swapaxes(1, 2))
        self.regional[rows] = by_region(maps, present.swapaxes(1, 2), known.swapaxes(1, 2))
        self.positive[rows], self.shown[rows] = (
            positive_patches(present, known),
            present.any(axis=1),
        )

    def calibration(self, truth: np.ndarray) -> Calibration:
        return Calibration.of(truth, self.summary, self.novelty, self.embeddings, self.regional)


def examples_of(features: Features, present: np.ndarray, known: np.ndarray) -> Examples:
    unpack = partial(unpack_patches, grid=isqrt(present.shape[1]))
    return Examples(features.packed, unpack, present, known)


def landmarks_of(embeddings: np.ndarray) -> np.ndarray:
    return embeddings[even_sample(len(embeddings), MOST_LANDMARKS)]


def cross_fit(
    features: Features,
    examples: Examples,
    fit: Callable[[Examples], Fitted],
    folds: int,
    seed: int,
    progress: Progress = silent,
    scenes: Sequence[str] = (),
) -> tuple[Fitted, OutOfFold]:
    """Fit the detector on all the images, and once more without each fold of look-alikes.

    Images with the same entry in `scenes` share a fold too.
    """
    looks = directions(features.embeddings)
    groups = look_alike_groups(looks, largest=max(1, len(looks) // folds), scenes=scenes)
    fold_of = assign_folds(groups, folds, seed)
    held = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    # A lone image can only be judged by itself; it is far too few to forecast from anyway.
    everything = np.arange(len(looks))
    seen = [np.setdiff1d(everything, rows) if len(held) > 1 else rows for rows in held]
    detector, *fold_detectors = map_in_threads(
        lambda rows: fit(examples.subset(rows)), [everything, *seen], "Training", progress
    )

    held_out = OutOfFold.empty(features.embeddings, examples.present.shape[2])
    held_out.detectors += fold_detectors
    for fold_detector, fold, trained_on in zip(fold_detectors, held, seen, strict=True):
        held_out.novelty[fold] = novelty(features.embeddings[fold], landmarks_of(looks[trained_on]))
        for rows in np.array_split(fold, -(-len(fold) // 64)):
            levels = as_levels(fold_detector.scores(examples.features(rows)))
            without_blank(np.moveaxis(levels, 1, -1), features.blank[rows])
            held_out.add(rows, levels, examples.present[rows], examples.known[rows])
            labels = examples.present[rows], examples.known[rows]
            found = map(suspicion_of, levels[:, :, 0] / LEVELS, *labels)
            held_out.suspicions |= zip(rows.tolist(), found, strict=True)
    return detector, held_out


def assemble(
    concepts: Sequence[str],
    extractor: Extractor,
    detector: Detector,
    held_out: OutOfFold,
    truth: np.ndarray,
) -> Model:
    """Make a model whose forecast rests on the images that have a `truth`."""
    counts, measured = np.asarray(held_out.tally), np.isfinite(truth)
    errors = np.abs(np.nan_to_num(held_out.summary[0] / FULL - truth))
    figures = zip(
        Curves.of(counts).plain_f1.round(3).tolist(),
        (100 * errors.sum(axis=0) / measured.sum(axis=0).clip(min=1)).round(2).tolist(),
        held_out.shown.sum(axis=0).tolist(),
        strict=True,
    )
    quality = {
        concept: {"patch_f1": f1, "coverage_error": error, "images": images}
        for concept, (f1, error, images) in zip(concepts, figures, strict=True)
    }
    distributions = [
        complete_distribution(positive[known], extractor.grid**2)
        for positive, known in zip(held_out.positive.T, measured.T, strict=True)
    ]
    return Model(
        concepts=list(concepts),
        featured=list(concepts),
        measured=list(concepts),
        extractor=extractor,
        detector=detector,
        families=Families.from_tally(counts),
        calibration=held_out.calibration(truth),
        landmarks=landmarks_of(held_out.embeddings),
        distributions=np.array(distributions),
        signatures=np.zeros((0, 0), np.uint8),
        card={"images": len(truth), "quality": quality},
    )
