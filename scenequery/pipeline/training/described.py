"""The features of a dataset's images, for training and for measuring."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import unpack_patches
from scenequery.features.signature import signature
from scenequery.features.texture import learn_bin_edges, mrsar_features, texture_axes
from scenequery.pipeline.datasets.dataset import Dataset
from scenequery.pipeline.photos.decoding import read_square
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.workers import Progress, map_in_threads, silent

EDGE_IMAGES = 200


@dataclass(frozen=True)
class Described:
    """A dataset with one row of each array for each of its images."""

    dataset: Dataset
    extractor: Extractor
    packed: np.ndarray
    embeddings: np.ndarray
    signatures: np.ndarray
    skipped: list[Skipped]

    def __len__(self) -> int:
        return len(self.packed)

    @property
    def examples(self) -> Examples:
        unpack = partial(unpack_patches, grid=self.extractor.grid)
        return Examples(self.packed, unpack, self.dataset.present, self.dataset.known)

    def subset(self, rows: np.ndarray) -> "Described":
        return replace(
            self,
            dataset=self.dataset.subset(rows),
            packed=self.packed[rows],
            embeddings=self.embeddings[rows],
            signatures=self.signatures[rows],
        )

    def with_concepts(self, concepts: list[str]) -> "Described":
        return replace(self, dataset=self.dataset.with_concepts(concepts))


def describe(dataset: Dataset, extractor: Extractor, progress: Progress = silent) -> Described:
    """An image that cannot be decoded is left out along with its labels."""

    def one(path: Path) -> tuple[np.ndarray, ...] | Skipped:
        try:
            pixels = read_square(path, extractor.side)
        except UnreadableImageError as error:
            return Skipped(str(path), str(error))
        return *extractor.describe([pixels]), signature(pixels)[None]

    results = map_in_threads(one, dataset.images, "Describing images", progress)
    skipped = [result for result in results if isinstance(result, Skipped)]
    rows = [result for result in results if not isinstance(result, Skipped)]
    if not rows:
        raise SceneQueryError(f"No image could be read: {skipped[0].path}: {skipped[0].reason}.")
    if skipped:
        dataset = dataset.subset(np.array([not isinstance(r, Skipped) for r in results]))
    packed, embeddings, signatures = map(np.concatenate, zip(*rows, strict=True))
    unread = [problem for reading in dataset.readings for problem in reading.skipped]
    return Described(dataset, extractor, packed, embeddings, signatures, unread + skipped)


def with_learned_edges(extractor: Extractor, images: list[Path]) -> Extractor:
    """Set tex64's bin edges from an even sample of the training images."""
    axes = []
    for path in images[:: max(1, len(images) // EDGE_IMAGES)]:
        try:
            axes.append(texture_axes(mrsar_features([read_square(path, extractor.side)])[0]))
        except UnreadableImageError:
            continue  # `describe` names it.
    if not axes:
        return extractor
    edges = learn_bin_edges(np.stack(axes)).astype(float).round(4)
    return replace(extractor, texture_edges=tuple(map(tuple, edges.tolist())))
