"""From described images to a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from scenequery.detectors.clusters import ClusterDetector, ClusterSettings, fit_clusters
from scenequery.detectors.examples import Examples
from scenequery.detectors.network import NetworkDetector, NetworkSettings, fit_network
from scenequery.detectors.stacked import StackedDetector, with_vectors
from scenequery.detectors.word_head import WordHead
from scenequery.features.extractor import Extractor
from scenequery.pipeline.config import DatasetConfig, PhotosConfig, TrainConfig
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    Meanings,
    Reading,
    configured_meanings,
)
from scenequery.pipeline.model import BUILT_IN, Model
from scenequery.pipeline.training.cross_fit import assemble, cross_fit
from scenequery.pipeline.training.described import Described, describe, with_learned_edges
from scenequery.pipeline.training.diagnosis import Suspect, suspects_among
from scenequery.pipeline.workers import Progress, silent

MaskDetector = NetworkDetector | ClusterDetector


def describe_for_training(dataset: Dataset, config: TrainConfig, progress: Progress) -> Described:
    extractor = Extractor(config.feature_kind, config.grid)
    if config.feature_kind == "histograms":
        extractor = with_learned_edges(extractor, dataset.images)
    return describe(dataset, extractor, progress)


def fit_model(
    described: Described, config: TrainConfig, progress: Progress = silent
) -> tuple[Model, list[Suspect]]:
    """The model, and the masks that its folds found probably wrong."""
    weights = np.array([config.absence_weight.get(name, 1) for name in described.dataset.concepts])

    def fit(examples: Examples) -> MaskDetector:
        return detector_fit(config)(examples.weighting_absence(weights))

    features, examples, head = described.features, described.examples, _word_head(config)
    if head:
        examples = with_vectors(examples, features.embeddings, head)
    fitted, held_out = cross_fit(
        features, examples, fit, config.folds, config.seed, progress, described.dataset.scenes
    )
    detector = StackedDetector.of(head, fitted.arrays) if head else fitted
    model = assemble(
        described.dataset.concepts, described.extractor, detector, held_out, described.dataset.truth
    )
    card = {"about": config.card.strip(), "sources": source_names(described.dataset.readings)}
    model = replace(
        model,
        tile=config.tile,
        signatures=described.signatures,
        meanings=_shared_meanings(config),
        card=card | model.card,
    )
    suspicions = [held_out.suspicions[row] for row in range(len(described))]
    return model, suspects_among(suspicions, described.dataset.images, model.concepts)


def _word_head(config: TrainConfig) -> WordHead | None:
    """The built-in head for these features, if there is one and it is wanted."""
    preset = {"mobilenet": "fast", "dinov2": "accurate"}.get(config.feature_kind)
    if preset is None or not config.start_from_words:
        return None
    model = Model.load(BUILT_IN[preset])
    fits = model.extractor.grid == config.grid and isinstance(model.detector, WordHead)
    return cast(WordHead, model.detector) if fits else None


def source_names(sources: Sequence[Reading | DatasetConfig | PhotosConfig]) -> list[str]:
    """Enough of each path to know it by, and not where the user keeps things."""
    return ["/".join(Path(source.path).resolve().parts[-2:]) for source in sources]


def detector_fit(config: TrainConfig) -> Callable[[Examples], MaskDetector]:
    if config.detector_kind == "clusters":
        return partial(fit_clusters, settings=ClusterSettings(), seed=config.seed)
    return partial(fit_network, settings=NetworkSettings(epochs=config.epochs), seed=config.seed)


def _shared_meanings(config: TrainConfig) -> Meanings:
    """The renamings on which the datasets agree, to be applied to test labels as well."""
    rules = [rule for dataset in config.datasets for rule in configured_meanings(dataset).items()]
    meanings = dict(rules)
    disputed = {name for name, meaning in rules if meanings[name] != meaning}
    return {name: meaning for name, meaning in meanings.items() if name not in disputed}
