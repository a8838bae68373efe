"""Labelled images as shares of each patch, whatever format they came in."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.config import DatasetConfig, TrainConfig, read_config
from scenequery.pipeline.datasets.formats.archives import unzipped
from scenequery.pipeline.datasets.layout import open_source
from scenequery.pipeline.datasets.shares import ImageShares, Meanings, measure_source
from scenequery.pipeline.datasets.source import BACKGROUNDS, IGNORE, Source
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import MOST_UNKNOWN

MOST_UNSHOWN = 256
"""If more classes than this are in no image, they get no columns and no rows in a Reading."""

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
class Unshown:
    """Concepts that no image shows. Each image is known to lack those in its scope."""

    concepts: list[str]
    scopes: list[frozenset[str]]
    known: np.ndarray
    """Shares of each patch, of shape (images, patches)."""

    def subset(self, rows: np.ndarray) -> "Unshown":
        return Unshown(self.concepts, [self.scopes[row] for row in rows], self.known[rows])

    def known_of(self, concept: str) -> np.ndarray:
        return self.known * np.array([concept in scope for scope in self.scopes])[:, None]


@dataclass(frozen=True)
class Dataset:
    """`present` and `known` are shares of each patch, of shape (images, patches, concepts)."""

    images: list[Path]
    concepts: list[str]
    present: np.ndarray
    known: np.ndarray
    readings: list[Reading]
    unshown: Unshown | None = None

    @property
    def vocabulary(self) -> list[str]:
        """Every labelled concept, with those that have a column only after `with_concepts`."""
        return self.concepts + (self.unshown.concepts if self.unshown else [])

    @property
    def truth(self) -> np.ndarray:
        """Coverage from 0 to 1, shape (images, concepts); NaN where too much is unknown."""
        measured = self.known.mean(axis=1) >= 1 - MOST_UNKNOWN - 1e-6
        return np.where(measured, self.present.mean(axis=1, dtype=np.float64).round(6), np.nan)

    @property
    def scenes(self) -> list[str]:
        """Each image's file, which a scene's tiles share."""
        return [split_tile(image)[0] for image in self.images]

    def mean_coverage(self) -> dict[str, float]:
        """Each concept's coverage in percent, averaged over the images that label it."""
        labelled = self.known.any(axis=1).sum(axis=0).clip(min=1)
        means = 100 * self.present.mean(axis=1, dtype=np.float64).sum(axis=0) / labelled
        return dict(zip(self.concepts, means.round(3).tolist(), strict=True))

    def subset(self, rows: np.ndarray) -> "Dataset":
        rows = np.arange(len(self.images))[rows]
        return replace(
            self,
            images=[self.images[row] for row in rows],
            present=self.present[rows],
            known=self.known[rows],
            unshown=self.unshown and self.unshown.subset(rows),
        )

    def with_concepts(self, concepts: Sequence[str]) -> "Dataset":
        """The same images under another vocabulary; a concept that they lack is unknown."""
        present, known = np.zeros((2, *self.present.shape[:2], len(concepts)), np.float32)
        for column, concept in enumerate(concepts):
            if concept in self.concepts:
                present[..., column] = self.present[..., self.concepts.index(concept)]
                known[..., column] = self.known[..., self.concepts.index(concept)]
            elif self.unshown:
                known[..., column] = self.unshown.known_of(concept)
        return replace(self, concepts=list(concepts), present=present, known=known, unshown=None)


def read_datasets(
    datasets: DatasetLike | Sequence[DatasetLike],
    grid: int = 10,
    meanings: Meanings | None = None,
    progress: Progress = silent,
    tile: int | None = None,
) -> Dataset:
    """Read and join folders, label files, or the datasets that a TOML config lists.

    `meanings` renames classes that the dataset's own config says nothing about. With a
    `tile` size, each tile of an image is an image of the dataset.
    """
    configs = dataset_configs(datasets)
    if not configs:
        raise SceneQueryError("No dataset was given.")
    vocabulary: list[str] = []
    images: list[ImageShares] = []
    readings = []
    for config in configs:
        source = open_source(unzipped(config), grid)
        rules = _meanings(source, config, meanings or {})
        if not (concepts := [c for meaning in rules.values() for c in meaning if c != IGNORE]):
            raise SceneQueryError(f"{config.path} has no class but background and unknown.")
        measured, skipped = measure_source(source, rules, grid, tile, progress)
        vocabulary += concepts
        images += [
            part for image in measured for part in (image.tiles(grid, tile) if tile else [image])
        ]
        readings.append(_reading(config, source, rules, measured, skipped))
    return _joined(images, list(dict.fromkeys(vocabulary)), readings)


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


def _reading(
    config: DatasetConfig,
    source: Source,
    meanings: Meanings,
    images: list[ImageShares],
    skipped: list[Skipped],
) -> Reading:
    shares = defaultdict(list)
    for image in images:
        for name, share in image.classes.items():
            shares[name].append(share)
    scopes = Counter(image.sample.scope for image in images)
    uses = []
    for name in _worth_listing(source.classes, shares.keys()):
        looked_for = sum(count for scope, count in scopes.items() if scope is None or name in scope)
        share = 100 * sum(shares[name]) / max(looked_for, 1)
        uses.append(ClassUse(name, source.classes[name], meanings[name], len(shares[name]), share))
    return Reading(
        str(config.path),
        source.format,
        len(images),
        uses,
        100 * sum(image.unknown for image in images) / len(images),
        [str(image) for image in source.unlabelled],
        source.unmatched,
        skipped,
    )


def _worth_listing(names: Collection[str], shown: Collection[str]) -> list[str]:
    listed = [name for name in names if name in shown]
    return listed if len(names) - len(listed) > MOST_UNSHOWN else list(names)


def _joined(images: list[ImageShares], vocabulary: list[str], readings: list[Reading]) -> Dataset:
    concepts = _worth_listing(vocabulary, {c for image in images for c in image.present})
    columns = {concept: column for column, concept in enumerate(concepts)}
    try:
        present, known = np.zeros((2, len(images), len(images[0].known), len(columns)), np.float32)
    except MemoryError:
        raise SceneQueryError(
            f"{len(images)} images of {len(concepts)} concepts do not fit in memory. "
            "Use a config to merge classes with `rename`, or to drop them with `background`."
        ) from None
    scopes = [image.scope for image in images]
    looked_for = {scope: np.array([c in scope for c in concepts], bool) for scope in set(scopes)}
    for row, image in enumerate(images):
        known[row] = image.known[:, None] * looked_for[image.scope]
        for concept, shares in image.present.items():
            present[row, :, columns[concept]] = shares
        for concept, shares in image.known_of.items():
            known[row, :, columns[concept]] = shares
    rest = [concept for concept in vocabulary if concept not in columns]
    unshown = Unshown(rest, scopes, np.stack([image.known for image in images])) if rest else None
    paths = [image.sample.image for image in images]
    return Dataset(paths, concepts, present, known, readings, unshown)
