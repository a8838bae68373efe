"""Training a model from labelled folders."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.config import DatasetConfig, TrainConfig, read_config, validated
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    DatasetLike,
    dataset_configs,
    read_datasets,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.fit import describe_for_training, fit_model
from scenequery.pipeline.training.plan import Plan, Trained, check_model_output
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.query import unknown_concept

MOST_CONCEPTS = 1000
Datasets = DatasetLike | Sequence[DatasetLike]


@overload
def train(
    datasets: Datasets = ...,
    output: StrPath | None = ...,
    *,
    preset: str | None = ...,
    config: StrPath | TrainConfig | None = ...,
    seed: int | None = ...,
    dry_run: Literal[False] = ...,
    progress: Progress = ...,
) -> Model: ...
@overload
def train(
    datasets: Datasets = ...,
    *,
    preset: str | None = ...,
    config: StrPath | TrainConfig | None = ...,
    seed: int | None = ...,
    dry_run: Literal[True],
    progress: Progress = ...,
) -> Plan: ...
def train(
    datasets: Datasets = (),
    output: StrPath | None = None,
    *,
    preset: str | None = None,
    config: StrPath | TrainConfig | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Model | Plan:
    """Train on labelled folders, and on those that configs list. Saves to `output` if given.

    A dry run stops once the labels are read. Its plan's `run` gives the model with its notes.
    """
    sources = [*([] if config is None else [config]), *_each(datasets)]
    inputs = [source for source in sources if not isinstance(source, TrainConfig | DatasetConfig)]
    check_model_output(output, inputs, dry_run)
    settings = training_config(datasets, preset, config, seed)
    dataset = read_datasets(settings.datasets, settings.grid, progress=progress)
    plan = Plan(dataset, partial(train_on, dataset, settings), inputs)
    return plan if dry_run else plan.run(output, progress=progress).model


def training_config(
    datasets: Datasets, preset: str | None, config: StrPath | TrainConfig | None, seed: int | None
) -> TrainConfig:
    """Join `config` and the configs among the datasets, and lay the other arguments over them."""
    overrides: dict[str, Any] = {} if seed is None else {"seed": seed}
    if preset is not None:
        overrides |= {"preset": preset, "features": None, "detector": None}
    parts = [] if config is None else [_config_in(config)]
    for dataset in _each(datasets):
        if not isinstance(dataset, DatasetConfig) and Path(dataset).suffix.lower() == ".toml":
            parts.append(_config_in(dataset))
        else:
            parts.append((str(dataset), TrainConfig(datasets=dataset_configs(dataset))))

    settings: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for name, part in parts:
        for key in sorted(part.model_fields_set - {"datasets", *overrides}):
            origins.setdefault(key, name)
            if settings.setdefault(key, value := getattr(part, key)) != value:
                raise SceneQueryError(
                    f"{origins[key]} sets {key} to {settings[key]!r}, but {name} sets it to "
                    f"{value!r}. Keep the setting in one of them."
                )
    listed = [dataset for _, part in parts for dataset in part.datasets]
    return validated(TrainConfig, settings | overrides | {"datasets": listed})


def _each(datasets: Datasets) -> list[DatasetLike]:
    if isinstance(datasets, Sequence) and not isinstance(datasets, str):
        return [dataset for entry in datasets for dataset in _each(entry)]
    return [datasets]


def _config_in(source: StrPath | TrainConfig) -> tuple[str, TrainConfig]:
    """A config, and what to call it in a message."""
    if isinstance(source, TrainConfig):
        return "The config", source
    return str(source), read_config(TrainConfig, Path(source).expanduser())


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
