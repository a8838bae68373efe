"""Several models on the same images and queries."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.evaluate import (
    STANDARD_INTERVALS,
    Evaluation,
    chosen_concepts,
    evaluate_trial,
    terms_for,
    unseen_by,
)
from scenequery.pipeline.training.trial import Trial

RESAMPLES = 2000


@dataclass(frozen=True)
class Difference:
    """A `model`'s figure less the first model's, with a 90% interval from resampling the images."""

    model: str
    figure: str
    difference: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    models: dict[str, Evaluation]
    differences: list[Difference]

    @property
    def notes(self) -> list[str]:
        return [f"{name}: {note}" for name, own in self.models.items() for note in own.notes]

    def as_dict(self) -> dict[str, Any]:
        models = {name: evaluation.as_dict() for name, evaluation in self.models.items()}
        return {"models": models, "differences": list(map(asdict, self.differences))}


def compare(
    entries: Mapping[str, tuple[Model, Described]], names: Sequence[str] | None
) -> Comparison:
    """Only images that no model has seen count, and only concepts that all of them have."""
    own = [
        chosen_concepts(described.dataset, model, names) for model, described in entries.values()
    ]
    concepts = [name for name in own[0] if all(name in others for others in own)]
    unseen = {name: unseen_by(model, described) for name, (model, described) in entries.items()}
    common = set.intersection(*({*described.dataset.images} for described, _ in unseen.values()))
    if not common and len({model.tile for model, _ in entries.values()}) > 1:
        sizes = ", ".join(f"{name}: {model.tile or 'none'}" for name, (model, _) in entries.items())
        raise SceneQueryError(
            f"The models' tile sizes differ ({sizes}), so they do not judge the same images. "
            "Evaluate each alone."
        )
    if not concepts or not common:
        raise SceneQueryError("The models have no concept, or no unseen image or tile, in common.")
    evaluations, figures = {}, {}
    for name, (model, whole) in entries.items():
        described, notes = unseen[name]
        shared = described.subset(np.array([image in common for image in described.dataset.images]))
        trial = Trial(shared.with_concepts(concepts), model)
        evaluations[name] = replace(evaluate_trial(trial, concepts, len(whole), notes), model=name)
        figures[name] = _resampled(trial, concepts)
    (_, first), *others = figures.items()
    differences = [
        Difference(
            name, figure, float(gaps[0]), tuple(np.quantile(gaps[1:], [0.05, 0.95]).tolist())
        )
        for name, later in others
        for figure in first
        for gaps in [later[figure] - first[figure]]
    ]
    return Comparison(evaluations, differences)


def _resampled(trial: Trial, concepts: Sequence[str]) -> dict[str, np.ndarray]:
    """Each figure as measured, and then under resamples that are the same for every model."""
    _, scene = np.unique(trial.dataset.scenes, return_inverse=True)
    count = scene.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws]).astype(np.float32)[:, scene]
    errors = 100 * np.abs(trial.maps.mean(axis=1) / 255 - trial.truth)
    measured = (weights @ np.isfinite(errors)).clip(min=1)
    figures = {"coverage error": (weights @ np.nan_to_num(errors) / measured).mean(axis=1)}
    if queries := trial.asked(terms_for(concepts, STANDARD_INTERVALS)):
        relevant, selected = np.array([trial.verdicts(query) for query in queries]).transpose(
            1, 2, 0
        )
        sizes = (weights @ relevant + weights @ selected).clip(min=1)
        figures["F1"] = (2 * weights @ (relevant & selected) / sizes).mean(axis=1)
    return figures
