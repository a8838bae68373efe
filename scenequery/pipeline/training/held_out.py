"""Labelled images that can measure a model, and its opinion of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.features.signature import has_copy
from scenequery.pipeline.datasets.dataset import (
    Dataset,
    DatasetLike,
    read_datasets,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.workers import Progress
from scenequery.retrieval.calibrated.calibration import Calibration, by_region
from scenequery.retrieval.estimates import Estimates, summarise
from scenequery.retrieval.groups import look_alikes


def read_for(
    model: Model,
    datasets: DatasetLike | Sequence[DatasetLike],
    progress: Progress,
    tile: int | None,
) -> Described:
    dataset = read_datasets(datasets, model.extractor.grid, model.meanings, progress, tile)
    return describe(dataset, model.extractor, progress)


def shared_concepts(dataset: Dataset, model: Model) -> dict[str, str]:
    """Each of the model's concepts that the labels have, with its name there."""
    own_last = sorted(dataset.vocabulary, key=lambda name: model.lexicon.meaning(name) == name)
    named = {model.lexicon.meaning(name): name for name in own_last}
    if shared := {concept: named[concept] for concept in model.concepts if concept in named}:
        return shared
    raise SceneQueryError(
        f"The labels ({', '.join(dataset.concepts)}) share no concept with the model. "
        f"{model.lexicon.listing()} A config can rename classes."
    )


def in_words_of(described: Described, model: Model) -> Described:
    """Only the concepts that labels and model share, under the model's names."""
    shared = shared_concepts(described.dataset, model)
    dataset = described.dataset.with_concepts(list(shared.values()))
    return replace(described, dataset=replace(dataset, concepts=list(shared)))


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


@dataclass(frozen=True)
class Opinion:
    """A model's maps of a dataset's concepts, shape (images, concepts, patches)."""

    maps: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray

    @cached_property
    def groups(self) -> np.ndarray:
        return look_alikes(self.embeddings)

    def estimates(self, column: int, region: str | None = None) -> Estimates:
        coverage, doubt = summarise(self.maps[:, column], region)
        return Estimates(coverage, doubt, self.novelty, self.embeddings, self.groups)

    def regional(self, dataset: Dataset) -> np.ndarray:
        return by_region(self.maps, dataset.present.swapaxes(1, 2), dataset.known.swapaxes(1, 2))

    def calibration(self, dataset: Dataset) -> Calibration:
        summary, regional = summarise(self.maps), self.regional(dataset)
        return Calibration.of(dataset.truth, summary, self.novelty, self.embeddings, regional)


def opinion_of(described: Described, model: Model) -> Opinion:
    codes = model.encode(described.features)
    maps = model.maps(codes, described.dataset.concepts)
    return Opinion(maps, codes.novelty, described.features.embeddings)
