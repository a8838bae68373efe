"""The features of a dataset's images, for training and for measuring."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import Features
from scenequery.features.signature import signature
from scenequery.features.texture import learn_bin_edges, mrsar_features, texture_axes
from scenequery.pipeline.datasets.dataset import Dataset
from scenequery.pipeline.photos.decoding import read_picture, read_square
from scenequery.pipeline.photos.describing import describe_pictures
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.training.cross_fit import examples_of
from scenequery.pipeline.workers import Progress, map_in_threads, silent

EDGE_IMAGES = 200


@dataclass(frozen=True)
class Described:
    """A dataset with one row of each array for each of its images."""

    dataset: Dataset
    extractor: Extractor
    features: Features
    signatures: np.ndarray
    skipped: list[Skipped]

    def __len__(self) -> int:
        return len(self.features)

    @property
    def examples(self) -> Examples:
        return examples_of(self.features, self.dataset.present, self.dataset.known)

    def subset(self, rows: np.ndarray) -> "Described":
        return replace(
            self,
            dataset=self.dataset.subset(rows),
            features=self.features[rows],
            signatures=self.signatures[rows],
        )

    def with_concepts(self, concepts: list[str]) -> "Described":
        return replace(self, dataset=self.dataset.with_concepts(concepts))


def describe(dataset: Dataset, extractor: Extractor, progress: Progress = silent) -> Described:
    """An image that cannot be decoded is left out along with its labels."""

    def one(path: Path) -> tuple[Features, np.ndarray] | Skipped:
        try:
            picture = read_picture(path, extractor.side)
        except UnreadableImageError as error:
            return Skipped(str(path), str(error))
        return describe_pictures(extractor, [picture]), signature(picture.pixels)

    results = map_in_threads(one, dataset.images, "Describing images", progress)
    skipped = [result for result in results if isinstance(result, Skipped)]
    rows = [result for result in results if not isinstance(result, Skipped)]
    if not rows:
        raise SceneQueryError(f"No image could be read: {skipped[0].path}: {skipped[0].reason}.")
    if skipped:
        dataset = dataset.subset(np.array([not isinstance(r, Skipped) for r in results]))
    features, signatures = zip(*rows, strict=True)
    unread = [problem for reading in dataset.readings for problem in reading.skipped]
    return Described(
        dataset, extractor, Features.joined(features), np.array(signatures), unread + skipped
    )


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
