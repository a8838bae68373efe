"""Labelled images that can measure a model, and its opinion of them."""

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.features.signature import has_copy
from scenequery.pipeline.datasets.dataset import (
    Dataset,
)
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described
from scenequery.retrieval.estimates import Estimates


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
