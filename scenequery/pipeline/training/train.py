"""Training a model from labelled folders."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.config import TrainConfig, read_config, validated
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    DatasetLike,
    dataset_configs,
    read_datasets,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.training.fit import describe_for_training, fit_model
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.query import unknown_concept

MOST_CONCEPTS = 1000
Datasets = DatasetLike | Sequence[DatasetLike]


@dataclass(frozen=True)
class Trained:
    """A model, the images that went into it, and what the user should know about the run."""

    model: Model
    dataset: Dataset
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)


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
    notes += unforecast_notes(model, model.concepts)
    return Trained(model, described.dataset, described.skipped, notes)


def unforecast_notes(model: Model, concepts: list[str]) -> list[str]:
    few = [
        c
        for c in concepts
        if model.calibration.images_for([model.concepts.index(c)]) < LEAST_IMAGES
    ]
    note = f"Under {LEAST_IMAGES} distinct, well-labelled images, so no forecast for: "
    return [note + ", ".join(few) + "."] if few else []
