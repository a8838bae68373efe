"""Training a model from labelled folders."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, overload

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.config import (
    DatasetConfig,
    PhotosConfig,
    TrainConfig,
    read_config,
    validated,
)
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    DatasetLike,
    dataset_configs,
    read_datasets,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.fit import describe_for_training, fit_model
from scenequery.pipeline.training.plan import Plan, Trained, check_model_output
from scenequery.pipeline.training.unlabelled import photo_paths
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.lexicon import unknown_concept

MOST_CONCEPTS = 10_000
Datasets = DatasetLike | Sequence[DatasetLike]
Words = str | Sequence[str] | None


@overload
def train(
    datasets: Datasets = ...,
    output: StrPath | None = ...,
    *,
    words: Words = ...,
    preset: str | None = ...,
    config: StrPath | TrainConfig | None = ...,
    tile: int | None = ...,
    seed: int | None = ...,
    dry_run: Literal[False] = ...,
    progress: Progress = ...,
) -> Model: ...
@overload
def train(
    datasets: Datasets = ...,
    *,
    words: Words = ...,
    preset: str | None = ...,
    config: StrPath | TrainConfig | None = ...,
    tile: int | None = ...,
    seed: int | None = ...,
    dry_run: Literal[True],
    progress: Progress = ...,
) -> Plan: ...
def train(
    datasets: Datasets = (),
    output: StrPath | None = None,
    *,
    words: Words = None,
    preset: str | None = None,
    config: StrPath | TrainConfig | None = None,
    tile: int | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Model | Plan:
    """Train on labelled folders, and on those that configs list. Saves to `output` if given.

    With `words`, the folders hold photos without labels, and the teacher finds the words in them.
    A dry run stops once the labels are read. Its plan's `run` gives the model with its notes.
    """
    sources = [*([] if config is None else [config]), *_each(datasets)]
    inputs = [source for source in sources if not isinstance(source, TrainConfig | DatasetConfig)]
    check_model_output(output, inputs, dry_run)
    settings = training_config(datasets, preset, config, seed, words, tile)
    plan = replace(_plan(settings, progress), inputs=inputs)
    return plan if dry_run else plan.run(output, progress=progress).model


def _plan(config: TrainConfig, progress: Progress) -> Plan:
    taught = config.words or config.detector_kind == "words"
    if taught and not all(map(find_spec, ("torch", "transformers"))):
        raise SceneQueryError(
            "Training words by name needs the extra `words`. In scenequery's folder, run "
            '`pip install ".[words]"`.'
        )
    if config.words:
        from scenequery.pipeline.training.words.naming import train_by_name

        paths = photo_paths(config.photos)
        return Plan(len(paths), partial(train_by_name, config, paths))
    dataset = read_datasets(config.datasets, config.grid, progress=progress, tile=config.tile)
    if taught:
        from scenequery.pipeline.training.words.distil import distil

        return Plan.of(dataset, partial(distil, config))
    return Plan.of(dataset, partial(train_on, dataset, config))


def training_config(
    datasets: Datasets,
    preset: str | None,
    config: StrPath | TrainConfig | None,
    seed: int | None,
    words: Words = None,
    tile: int | None = None,
) -> TrainConfig:
    """Join `config` and the configs among the datasets, and lay the other arguments over them."""
    overrides: dict[str, Any] = {
        key: value for key, value in (("seed", seed), ("tile", tile)) if value is not None
    }
    if words is not None:
        names = words.split(",") if isinstance(words, str) else words
        overrides["words"] = [name for name in names if name.strip()]
        if not overrides["words"]:
            raise SceneQueryError('Name at least one word, as in "solar panel,red barn".')
    if preset is not None:
        overrides |= {"preset": preset, "features": None}
    parts = [] if config is None else [_config_in(config)]
    for dataset in _each(datasets):
        if not isinstance(dataset, DatasetConfig) and Path(dataset).suffix.lower() == ".toml":
            parts.append(_config_in(dataset))
        else:
            parts.append((str(dataset), TrainConfig(datasets=dataset_configs(dataset))))

    settings: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for name, part in parts:
        for key in sorted(part.model_fields_set - {"datasets", "photos", *overrides}):
            origins.setdefault(key, name)
            if settings.setdefault(key, value := getattr(part, key)) != value:
                raise SceneQueryError(
                    f"{origins[key]} sets {key} to {settings[key]!r}, but {name} sets it to "
                    f"{value!r}. Keep the setting in one of them."
                )
    if preset is not None and settings.get("detector") != "words":
        overrides["detector"] = None
    settings |= overrides
    listed = [dataset for _, part in parts for dataset in part.datasets]
    photos = [folder for _, part in parts for folder in part.photos]
    if settings.get("words"):
        plain = [dataset for dataset in listed if dataset == DatasetConfig(path=dataset.path)]
        photos += [PhotosConfig(path=dataset.path) for dataset in plain]
        listed = [dataset for dataset in listed if dataset not in plain]
    lists = {
        name: entries for name, entries in (("datasets", listed), ("photos", photos)) if entries
    }
    joined = validated(TrainConfig, settings | lists)
    joined.refuse_idle_keys()
    return joined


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
    for concept in {*wanted, *config.absence_weight} - set(dataset.vocabulary):
        raise unknown_concept(concept, dataset.vocabulary)
    shown = dict(zip(dataset.concepts, dataset.present.max(axis=(0, 1)) > 0, strict=True))
    concepts = [concept for concept in dict.fromkeys(wanted) if shown.get(concept)]
    if not 0 < len(concepts) <= MOST_CONCEPTS:
        raise SceneQueryError(
            f"The labels show {len(concepts)} concepts; training needs from 1 to {MOST_CONCEPTS}."
        )
    absent = [concept for concept in wanted if not shown.get(concept)]
    notes = [f"No image shows, so the model leaves out: {', '.join(absent)}."] if absent else []

    described = describe_for_training(dataset.with_concepts(concepts), config, progress)
    model, suspects = fit_model(described, config, progress)
    quality = model.card["quality"]
    optional = set(config.optional_concepts) & set(concepts)
    if weak := sorted(c for c in optional if quality[c]["patch_f1"] < config.least_patch_f1):
        figures = ", ".join(f"{concept} {quality[concept]['patch_f1']:.2f}" for concept in weak)
        notes.append(f"Left out for a patch F1 under {config.least_patch_f1:g}: {figures}.")
        if not (kept := [concept for concept in concepts if concept not in weak]):
            raise SceneQueryError(notes[-1])
        model, suspects = fit_model(described.with_concepts(kept), config, progress)
    notes += unforecast_notes(model, model.concepts)
    return Trained(model, len(described), described.skipped, notes, suspects)


def unforecast_notes(model: Model, concepts: list[str]) -> list[str]:
    few = [c for c in concepts if (record := model.record([c])) and record.labelled < LEAST_IMAGES]
    note = f"Under {LEAST_IMAGES} distinct, well-labelled images, so no forecast for: "
    return [note + ", ".join(few) + "."] if few else []
