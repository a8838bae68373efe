"""Refitting a model's forecast to the user's own labelled images."""

from dataclasses import replace

import numpy as np

from scenequery.files import StrPath
from scenequery.pipeline.datasets.dataset import (
    read_datasets,
)
from scenequery.pipeline.model import Model, ModelLike, as_model
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.training.held_out import (
    detect_all,
    shared_concepts,
    without_training_images,
)
from scenequery.pipeline.training.train import Datasets, Trained, unforecast_notes
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, Calibration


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
    return Trained(model, unseen.dataset, unseen.skipped, notes + unforecast_notes(model, shared))
