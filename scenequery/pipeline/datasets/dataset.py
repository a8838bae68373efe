"""Labelled images as shares of each patch, whatever format they came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.features.grid import pool
from scenequery.files import StrPath
from scenequery.pipeline.config import DatasetConfig, TrainConfig, read_config
from scenequery.pipeline.datasets.layout import open_source
from scenequery.pipeline.datasets.source import BACKGROUNDS, IGNORE, Sample, Source
from scenequery.pipeline.photos.decoding import upright_size
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.workers import Progress, map_in_threads, silent

MOST_UNKNOWN = 0.2
"""An image with more of its pixels unknown still trains a concept, but does not measure it."""

LONGEST_POOLED_SIDE = 2048

Meanings = dict[str, list[str]]
"""The concepts that each class counts towards: none for background, IGNORE for unknown."""
DatasetLike = StrPath | DatasetConfig


@dataclass(frozen=True)
class ClassUse:
    name: str
    value: str
    meaning: list[str]
    images: int
    share: float

    @property
    def meaning_text(self) -> str:
        return ", ".join(self.meaning).replace(IGNORE, "unknown") or "background"


@dataclass(frozen=True)
class Reading:
    """What was understood of one dataset. Shares are means over its images, in percent."""

    path: str
    format: str
    images: int
    classes: list[ClassUse]
    unknown: float
    unlabelled: list[str]
    unmatched: list[str]
    skipped: list[Skipped]


@dataclass(frozen=True)
class Dataset:
    """`present` and `known` are shares of each patch, of shape (images, patches, concepts)."""

    images: list[Path]
    concepts: list[str]
    present: np.ndarray
    known: np.ndarray
    readings: list[Reading]

    @property
    def truth(self) -> np.ndarray:
        """Coverage from 0 to 1, shape (images, concepts); NaN where too much is unknown."""
        measured = self.known.mean(axis=1) >= 1 - MOST_UNKNOWN - 1e-6
        return np.where(measured, self.present.mean(axis=1, dtype=np.float64).round(6), np.nan)

    def mean_coverage(self) -> dict[str, float]:
        """Each concept's coverage in percent, averaged over the images that label it."""
        labelled = self.known.any(axis=1).sum(axis=0).clip(min=1)
        means = 100 * self.present.mean(axis=1, dtype=np.float64).sum(axis=0) / labelled
        return dict(zip(self.concepts, means.round(3).tolist(), strict=True))

    def subset(self, rows: np.ndarray) -> "Dataset":
        images = [self.images[row] for row in np.arange(len(self.images))[rows]]
        return replace(self, images=images, present=self.present[rows], known=self.known[rows])

    def with_concepts(self, concepts: Sequence[str]) -> "Dataset":
        """The same images under another vocabulary; a concept that they lack is unknown."""
        present, known = np.zeros((2, *self.present.shape[:2], len(concepts)), np.float32)
        for column, concept in enumerate(concepts):
            if concept in self.concepts:
                present[..., column] = self.present[..., self.concepts.index(concept)]
                known[..., column] = self.known[..., self.concepts.index(concept)]
        return replace(self, concepts=list(concepts), present=present, known=known)


def read_datasets(
    datasets: DatasetLike | Sequence[DatasetLike],
    grid: int = 10,
    meanings: Meanings | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Read and join folders, label files, or the datasets that a TOML config lists.

    `meanings` renames classes that the dataset's own config says nothing about.
    """
    configs = dataset_configs(datasets)
    if not configs:
        raise SceneQueryError("No dataset was given.")
    parts = [_read(config, grid, meanings or {}, progress) for config in configs]
    if len(parts) == 1:
        return parts[0]
    concepts = list(dict.fromkeys(concept for part in parts for concept in part.concepts))
    parts = [part.with_concepts(concepts) for part in parts]
    return Dataset(
        [image for part in parts for image in part.images],
        concepts,
        np.concatenate([part.present for part in parts]),
        np.concatenate([part.known for part in parts]),
        [reading for part in parts for reading in part.readings],
    )


def dataset_configs(datasets: DatasetLike | Sequence[DatasetLike]) -> list[DatasetConfig]:
    if isinstance(datasets, DatasetConfig):
        return [datasets]
    if isinstance(datasets, Sequence) and not isinstance(datasets, str):
        return [config for dataset in datasets for config in dataset_configs(dataset)]
    path = Path(datasets).expanduser()
    if path.suffix.lower() == ".toml":
        return read_config(TrainConfig, path).datasets
    return [DatasetConfig(path=path)]


def configured_meanings(config: DatasetConfig) -> Meanings:
    background: Meanings = {name: [] for name in config.background}
    return config.rename | background | {name: [IGNORE] for name in config.unknown}


def _read(config: DatasetConfig, grid: int, defaults: Meanings, progress: Progress) -> Dataset:
    source = open_source(config, grid)
    meanings = _meanings(source, config, defaults)
    classes = list(meanings)
    concepts = list(dict.fromkeys(c for name in classes for c in meanings[name] if c != IGNORE))
    if not concepts:
        raise SceneQueryError(f"{config.path} has no class but background and unknown.")

    count = len(source.samples)
    present, known = np.zeros((2, count, grid * grid, len(concepts)), np.float32)
    shares, unknown = np.zeros((count, len(classes))), np.zeros(count)

    def measure(row: int) -> Skipped | None:
        sample = source.samples[row]
        try:
            masks = _class_masks(sample)
        except UnreadableImageError as error:
            return Skipped(str(sample.image), str(error))
        merged: dict[str, np.ndarray] = {}
        for name, mask in masks.items():
            shares[row, classes.index(name)] = np.count_nonzero(mask) / mask.size
            for concept in meanings[name]:
                merged[concept] = merged[concept] | mask if concept in merged else mask
        ignored = merged.pop(IGNORE, None)
        known[row] = 1
        if ignored is not None:
            unknown[row] = np.count_nonzero(ignored) / ignored.size
            known[row] = pool((~ignored).astype(np.float32), grid)[:, None]
        for concept, mask in merged.items():
            column = concepts.index(concept)
            present[row, :, column] = pool(mask.astype(np.float32), grid)
            if ignored is not None and (mask & ignored).any():
                known[row, :, column] = pool((mask | ~ignored).astype(np.float32), grid)
        return None

    problems = map_in_threads(measure, range(count), "Reading labels", progress)
    read = np.array([problem is None for problem in problems])
    skipped = [problem for problem in problems if problem]
    if not read.any():
        raise SceneQueryError(f"No image could be read: {skipped[0].path}: {skipped[0].reason}.")
    uses = [
        ClassUse(name, value, meanings[name], int((share > 0).sum()), 100 * float(share.mean()))
        for (name, value), share in zip(source.classes.items(), shares[read].T, strict=False)
    ]
    reading = Reading(
        str(config.path),
        source.format,
        int(read.sum()),
        uses,
        100 * float(unknown[read].mean()),
        [str(image) for image in source.unlabelled],
        source.unmatched,
        skipped,
    )
    images = [sample.image for sample in source.samples]
    dataset = Dataset(images, concepts, present, known, [reading])
    return dataset if read.all() else dataset.subset(read)


def _meanings(source: Source, config: DatasetConfig, defaults: Meanings) -> Meanings:
    configured = configured_meanings(config)
    for name in configured.keys() - source.classes.keys():
        raise SceneQueryError(
            f"The config names the class {name!r}, which {config.path} does not have. "
            f"Its classes: {', '.join(source.classes)}."
        )
    rules = defaults | configured
    return {
        name: [concept for concept in rules.get(name, [name]) if concept not in BACKGROUNDS]
        for name in [*source.classes, IGNORE]
    }


def _class_masks(sample: Sample) -> dict[str, np.ndarray]:
    masks: dict[str, np.ndarray] = {}
    for name, mask in sample.draw(upright_size(sample.image)):
        rows, columns = (-(-extent // LONGEST_POOLED_SIDE) for extent in mask.shape)
        mask = np.ascontiguousarray(mask[rows // 2 :: rows, columns // 2 :: columns])
        masks[name] = masks[name] | mask if name in masks else mask
    return masks
