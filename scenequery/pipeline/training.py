"""Training a model, and refitting its forecast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from scenequery.detectors.clusters import ClusterSettings, fit_clusters
from scenequery.detectors.examples import Examples
from scenequery.detectors.families import Curves, Families, as_levels, patch_truth, tally
from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.detectors.network import NetworkSettings, fit_network
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.features.signature import has_copy
from scenequery.files import StrPath
from scenequery.pipeline.config import TrainConfig, read_config, validated
from scenequery.pipeline.dataset import (
    Dataset,
    DatasetLike,
    Meanings,
    configured_meanings,
    dataset_configs,
    read_datasets,
)
from scenequery.pipeline.describing import Described, describe, with_learned_edges
from scenequery.pipeline.listing import Skipped
from scenequery.pipeline.model import Detector, Model, ModelLike, as_model, estimates_of
from scenequery.pipeline.workers import Progress, map_in_threads, silent
from scenequery.retrieval.binomial import complete_distribution
from scenequery.retrieval.calibration import LEAST_IMAGES, Calibration, even_sample
from scenequery.retrieval.estimates import FULL, Estimates, directions
from scenequery.retrieval.query import unknown_concept

MOST_LANDMARKS = 1024
MOST_CONCEPTS = 1000

Datasets = DatasetLike | Sequence[DatasetLike]
Fit = Callable[[Examples], Detector]


@dataclass(frozen=True)
class Trained:
    """A model, the images that went into it, and what the user should know about the run."""

    model: Model
    dataset: Dataset
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class OutOfFold:
    """Every image as seen by a detector that was not trained on it or on its look-alikes."""

    tally: np.ndarray
    estimates: Estimates


def train(
    datasets: Datasets = (),
    output: StrPath | None = None,
    *,
    preset: str | None = None,
    config: StrPath | TrainConfig | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train on labelled folders, and on those that the config lists. Saves to `output` if given."""
    settings = training_config(datasets, preset, config, seed)
    dataset = read_datasets(settings.datasets, settings.grid, progress=progress)
    model = train_on(dataset, settings, progress).model
    if output is not None:
        model.save(output)
    return model


def training_config(
    datasets: Datasets, preset: str | None, config: StrPath | TrainConfig | None, seed: int | None
) -> TrainConfig:
    """The config with the other arguments laid over it."""
    if not isinstance(config, TrainConfig):
        config = read_config(TrainConfig, Path(config)) if config else TrainConfig()
    table = dict(config) | {"datasets": [*config.datasets, *dataset_configs(datasets)]}
    if preset is not None:
        table |= {"preset": preset, "features": None, "detector": None}
    return validated(TrainConfig, table if seed is None else table | {"seed": seed})


def train_on(dataset: Dataset, config: TrainConfig, progress: Progress = silent) -> Trained:
    wanted = [*config.concepts, *config.optional_concepts] or dataset.concepts
    for concept in {*wanted, *config.absence_weight} - set(dataset.concepts):
        raise unknown_concept(concept, dataset.concepts)
    shown = dict(zip(dataset.concepts, dataset.present.max(axis=(0, 1)) > 0, strict=True))
    concepts = [concept for concept in dict.fromkeys(wanted) if shown[concept]]
    if not 0 < len(concepts) <= MOST_CONCEPTS:
        raise SceneQueryError(
            f"The labels show {len(concepts)} concepts; training needs from 1 to {MOST_CONCEPTS}."
        )
    absent = [concept for concept in wanted if not shown[concept]]
    notes = [f"No image shows, so the model leaves out: {', '.join(absent)}."] if absent else []

    described = describe_for_training(dataset.with_concepts(concepts), config, progress)
    model = fit_model(described, config, progress)
    quality = model.card["quality"]
    optional = set(config.optional_concepts) & set(concepts)
    if weak := sorted(c for c in optional if quality[c]["patch_f1"] < config.least_patch_f1):
        figures = ", ".join(f"{concept} {quality[concept]['patch_f1']:.2f}" for concept in weak)
        notes.append(f"Left out for a patch F1 under {config.least_patch_f1:g}: {figures}.")
        if not (kept := [concept for concept in concepts if concept not in weak]):
            raise SceneQueryError(notes[-1])
        model = fit_model(described.with_concepts(kept), config, progress)
    notes += _unforecast(model, model.concepts)
    return Trained(model, described.dataset, described.skipped, notes)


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


def calibrate(
    datasets: Datasets,
    output: StrPath | None = None,
    *,
    model: ModelLike = None,
    progress: Progress = silent,
) -> Model:
    """Refit the forecast from labelled images drawn at random from the collection to be searched.

    The detector is untouched, so every index stays valid.
    """
    model = as_model(model)
    dataset = read_datasets(datasets, model.extractor.grid, model.meanings, progress)
    calibrated = calibrate_on(describe(dataset, model.extractor, progress), model).model
    if output is not None:
        calibrated.save(output)
    return calibrated


def calibrate_on(described: Described, model: Model) -> Trained:
    shared = shared_concepts(described.dataset, model)
    unseen, notes = without_training_images(described.with_concepts(model.concepts), model)
    new = Calibration.of(unseen.dataset.truth, detect_all(unseen, model)[0])
    enough = np.array([new.images_for([c]) >= LEAST_IMAGES for c in range(len(model.concepts))])
    if enough.any():
        # A concept that these labels cannot measure keeps the calibration that it had.
        new = replace(new, truth=np.where(enough[:, None], new.truth, np.nan))
        if kept := [c for c, renewed in zip(model.concepts, enough, strict=True) if not renewed]:
            notes.append(f"Too few labels, so the forecast is unchanged for: {', '.join(kept)}.")
    card = model.card | {"calibration_images": len(unseen)}
    model = replace(model, calibration=model.calibration.superseded_by(new), card=card)
    return Trained(model, unseen.dataset, unseen.skipped, notes + _unforecast(model, shared))


def shared_concepts(dataset: Dataset, model: Model) -> list[str]:
    if shared := [concept for concept in model.concepts if concept in dataset.concepts]:
        return shared
    raise SceneQueryError(
        f"The labels ({', '.join(dataset.concepts)}) share no concept with the model "
        f"({', '.join(model.concepts)}). A config can rename classes."
    )


def without_training_images(described: Described, model: Model) -> tuple[Described, list[str]]:
    """Drop images that the model was trained on, re-saved copies too, and say so."""
    seen = has_copy(described.signatures, model.signatures)
    if seen.all():
        raise SceneQueryError(
            f"All {len(seen)} images were also trained on, so they cannot measure the model. "
            "Use held-out images."
        )
    names = [image.name for image, copy in zip(described.dataset.images, seen, strict=True) if copy]
    listed = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
    note = f"{len(names)} images were also trained on, or are copies, and are left out: {listed}"
    return described.subset(~seen), [note] if names else []


def detect_all(described: Described, model: Model) -> tuple[Estimates, np.ndarray, np.ndarray]:
    """The estimates, probability maps and family counts of every image."""
    batches = described.examples.batches()
    parts = [model.detect(described.packed[rows], described.embeddings[rows]) for rows in batches]
    coverage, doubt, novelty = (
        np.concatenate([getattr(part.estimates, name) for part in parts], axis=-1)
        for name in ("coverage", "doubt", "novelty")
    )
    return (
        Estimates(coverage, doubt, novelty, described.embeddings),
        np.concatenate([part.maps for part in parts]),
        np.concatenate([part.counts for part in parts]),
    )


def _unforecast(model: Model, concepts: list[str]) -> list[str]:
    few = [
        c
        for c in concepts
        if model.calibration.images_for([model.concepts.index(c)]) < LEAST_IMAGES
    ]
    note = f"Under {LEAST_IMAGES} distinct, well-labelled images, so no forecast for: "
    return [note + ", ".join(few) + "."] if few else []


def _shared_meanings(config: TrainConfig) -> Meanings:
    """The renamings on which the datasets agree, to be applied to test labels as well."""
    rules = [rule for dataset in config.datasets for rule in configured_meanings(dataset).items()]
    meanings = dict(rules)
    disputed = {name for name, meaning in rules if meanings[name] != meaning}
    return {name: meaning for name, meaning in meanings.items() if name not in disputed}
