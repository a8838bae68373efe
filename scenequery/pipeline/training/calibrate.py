"""Refitting a model's forecast to the user's own labelled images."""

from dataclasses import replace
from typing import Literal, overload

import numpy as np

from scenequery.files import StrPath
from scenequery.pipeline.datasets.dataset import (
    read_datasets,
)
from scenequery.pipeline.model import BUILT_IN, Model, ModelLike, as_model
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.training.held_out import (
    detect_all,
    shared_concepts,
    without_training_images,
)
from scenequery.pipeline.training.plan import Plan, Trained, check_model_output
from scenequery.pipeline.training.train import Datasets, unforecast_notes
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, Calibration


@overload
def calibrate(
    datasets: Datasets,
    output: StrPath | None = ...,
    *,
    model: ModelLike = ...,
    dry_run: Literal[False] = ...,
    progress: Progress = ...,
) -> Model: ...
@overload
def calibrate(
    datasets: Datasets,
    *,
    model: ModelLike = ...,
    dry_run: Literal[True],
    progress: Progress = ...,
) -> Plan: ...
def calibrate(
    datasets: Datasets,
    output: StrPath | None = None,
    *,
    model: ModelLike = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Model | Plan:
    """Refit the forecast from labelled images drawn at random from the collection to be searched.

    The detector is untouched, so every index stays valid. A dry run is as for `train`.
    """
    inputs = [] if isinstance(model, Model) else [BUILT_IN if model is None else model]
    check_model_output(output, inputs, dry_run)
    base = as_model(model)
    dataset = read_datasets(datasets, base.extractor.grid, base.meanings, progress)

    def fit(progress: Progress) -> Trained:
        return calibrate_on(describe(dataset, base.extractor, progress), base)

    plan = Plan(dataset, fit, inputs)
    return plan if dry_run else plan.run(output, progress=progress).model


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
