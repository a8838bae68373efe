"""Refitting a model's forecast to the user's own labelled images."""

from dataclasses import replace
from typing import Literal, overload

from scenequery.files import StrPath
from scenequery.pipeline.datasets.dataset import (
    read_datasets,
)
from scenequery.pipeline.model import Model, ModelLike, as_model, model_path
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.training.held_out import (
    in_words_of,
    opinion_of,
    without_training_images,
)
from scenequery.pipeline.training.plan import Plan, Trained, check_model_output
from scenequery.pipeline.training.train import Datasets, unforecast_notes
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES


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
    inputs = [] if isinstance(model, Model) else [model_path(model or "fast")]
    check_model_output(output, inputs, dry_run)
    base = as_model(model)
    dataset = read_datasets(datasets, base.extractor.grid, base.meanings, progress, base.tile)

    def fit(progress: Progress) -> Trained:
        return calibrate_on(describe(dataset, base.extractor, progress), base)

    plan = Plan.of(dataset, fit, inputs)
    return plan if dry_run else plan.run(output, progress=progress).model


def calibrate_on(described: Described, model: Model) -> Trained:
    unseen, notes = without_training_images(in_words_of(described, model), model)
    shared, opinion = unseen.dataset.concepts, opinion_of(unseen, model)
    new = opinion.calibration(unseen.dataset)
    enough = new.labelled >= LEAST_IMAGES
    # A concept that these labels cannot measure keeps the calibration that it had.
    renewed = [name for name, can in zip(shared, enough, strict=True) if can or not enough.any()]
    if kept := [name for name in dict.fromkeys([*model.featured, *shared]) if name not in renewed]:
        notes.append(f"Too few labels, so the forecast is unchanged for: {', '.join(kept)}.")
    model = model.recalibrated(renewed, new.concepts([shared.index(name) for name in renewed]))
    model = replace(model, card=model.card | {"calibration_images": len(unseen)})
    return Trained(model, len(unseen), unseen.skipped, notes + unforecast_notes(model, shared))
