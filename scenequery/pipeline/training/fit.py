"""From described images to a model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from scenequery.detectors.clusters import ClusterSettings, fit_clusters
from scenequery.detectors.examples import Examples
from scenequery.detectors.families import Curves, Families, patch_truth
from scenequery.detectors.network import NetworkSettings, fit_network
from scenequery.features.extractor import Extractor
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    Meanings,
    configured_meanings,
)
from scenequery.pipeline.model import Detector, Model
from scenequery.pipeline.training.cross_fit import MOST_LANDMARKS, Fit, OutOfFold, cross_fit
from scenequery.pipeline.training.described import Described, describe, with_learned_edges
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import Calibration, even_sample
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.paper.binomial import complete_distribution


def describe_for_training(dataset: Dataset, config: TrainConfig, progress: Progress) -> Described:
    extractor = Extractor(config.feature_kind, config.grid)
    if config.feature_kind == "histograms":
        extractor = with_learned_edges(extractor, dataset.images)
    return describe(dataset, extractor, progress)


def fit_model(described: Described, config: TrainConfig, progress: Progress = silent) -> Model:
    weights = np.array([config.absence_weight.get(name, 1) for name in described.dataset.concepts])

    def fit(examples: Examples) -> Detector:
        return detector_fit(config)(examples.weighting_absence(weights))

    detector, held_out = cross_fit(described, fit, config.folds, config.seed, progress)
    model = assemble(described, detector, held_out, described.dataset.truth)
    sources = [Path(reading.path).resolve().parts[-2:] for reading in described.dataset.readings]
    card = {"about": config.card.strip(), "sources": ["/".join(parts) for parts in sources]}
    return replace(model, meanings=_shared_meanings(config), card=card | model.card)


def detector_fit(config: TrainConfig) -> Fit:
    if config.detector_kind == "clusters":
        return partial(fit_clusters, settings=ClusterSettings(), seed=config.seed)
    return partial(fit_network, settings=NetworkSettings(epochs=config.epochs), seed=config.seed)


def assemble(
    described: Described, detector: Detector, held_out: OutOfFold, truth: np.ndarray
) -> Model:
    """Make a model whose forecast rests on the images that have a `truth`."""
    dataset, curves = described.dataset, Curves.of(held_out.tally)
    measured = np.isfinite(truth)
    errors = np.abs(np.nan_to_num(np.transpose(held_out.estimates.coverage) / FULL - truth))
    quality = {
        concept: {
            "patch_f1": round(float(curves.plain_f1[column]), 3),
            "coverage_error": round(
                100 * errors[:, column].sum() / max(measured[:, column].sum(), 1), 2
            ),
            "images": int(dataset.present[..., column].any(axis=1).sum()),
        }
        for column, concept in enumerate(dataset.concepts)
    }
    counts, patches = positive_patches(dataset), described.extractor.grid**2
    distributions = [
        complete_distribution(c[m], patches) for c, m in zip(counts.T, measured.T, strict=True)
    ]
    return Model(
        dataset.concepts,
        described.extractor,
        detector,
        Families.from_tally(held_out.tally),
        Calibration.of(truth, held_out.estimates),
        described.embeddings[even_sample(len(described), MOST_LANDMARKS)],
        np.array(distributions),
        described.signatures,
        card={"images": len(described), "quality": quality},
    )


def positive_patches(dataset: Dataset) -> np.ndarray:
    """How many patches of each image each concept mostly fills, shape (images, concepts)."""
    positive, counted = patch_truth(dataset.present, dataset.known)
    return (positive & counted).sum(axis=1)


def _shared_meanings(config: TrainConfig) -> Meanings:
    """The renamings on which the datasets agree, to be applied to test labels as well."""
    rules = [rule for dataset in config.datasets for rule in configured_meanings(dataset).items()]
    meanings = dict(rules)
    disputed = {name for name, meaning in rules if meanings[name] != meaning}
    return {name: meaning for name, meaning in meanings.items() if name not in disputed}
