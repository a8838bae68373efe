"""Train, test and tabulate: any number of models, collections and shifts side by side."""

from dataclasses import astuple, replace
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scenequery.errors import SceneQueryError
from scenequery.experiments.stages import Experiment, Stages, WithModel, name_prefix
from scenequery.pipeline.config import DatasetEntries, Names, Strict
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.reports.evaluation import SCORE_COLUMNS, forecast_plot, summary_tables
from scenequery.pipeline.reports.page import Section, Table
from scenequery.pipeline.training.calibrate import calibrate_on
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.evaluate import Evaluation, Scores, chosen_concepts, evaluate_on
from scenequery.pipeline.training.fit import describe_for_training, fit_model
from scenequery.retrieval.estimates import directions

CLUSTERS_A_PART = 3


class Holdout(Strict):
    """Tests on one part of the training data, and trains on the rest."""

    by: Literal["random", "prefix", "cluster", "scene"] = "random"
    parts: int = Field(2, ge=2)
    part: int = Field(0, ge=0)
    repeat: int = Field(1, ge=1, le=100)
    """Keep one training image in this many, and repeat it as often."""


class Trial(WithModel):
    name: str
    test: DatasetEntries = []
    holdout: Holdout | None = None
    concepts: Names = []
    calibrate_on: int = Field(0, ge=0)
    """Calibrate on this many of the test images, drawn at random, and score on the rest."""

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if bool(self.test) == bool(self.holdout) or (self.holdout and not self.train):
            raise ValueError("give either `test`, or `train` with `holdout`")
        return self


class TrialsConfig(Experiment):
    trials: list[Trial] = Field(min_length=1)


def run(config: TrialsConfig, stages: Stages) -> list[Section]:
    results = {
        trial.name: stages.result(trial.name, trial, Evaluation, partial(_conduct, trial, stages))
        for trial in config.trials
    }
    outcomes = {name: evaluation.under("calibrated") for name, evaluation in results.items()}
    together = [outcome for group in outcomes.values() for outcome in group]
    rows = [
        (name, *astuple(Scores.of(o)))
        for name, o in (outcomes | {"all together": together}).items()
    ]
    sections: list[Section] = [
        Table("The calibrated method", ["trial", *SCORE_COLUMNS], rows, digits=3),
        forecast_plot(outcomes),
    ]
    for trial in config.trials:
        name, evaluation = trial.name, results[trial.name]
        first, *rest = summary_tables(evaluation)
        tables = [replace(first, note=" ".join([trial.provenance, *evaluation.notes])), *rest]
        sections += [replace(t, title=f"{name}: {t.title.lower()}", digits=3) for t in tables]
    return sections


def _conduct(trial: Trial, stages: Stages) -> Evaluation:
    if trial.holdout and trial.train:
        config, holdout = trial.train, trial.holdout
        dataset = read_datasets(
            config.datasets, config.grid, progress=stages.progress, tile=config.tile
        )
        described = describe_for_training(dataset, config, stages.progress)
        held = _groups(described, holdout) % holdout.parts == holdout.part
        if held.all() or not held.any():
            raise SceneQueryError(f"The holdout of {trial.name!r} leaves one side without images.")
        rows = np.flatnonzero(~held)[:: holdout.repeat].repeat(holdout.repeat)
        model, _ = fit_model(described.subset(rows), config, stages.progress)
        test = described.subset(held)
    else:
        model = stages.model(trial.source)
        test = stages.described(trial.test, model)
    if trial.calibrate_on:
        if trial.calibrate_on >= len(test):
            raise SceneQueryError(f"{trial.name!r} has only {len(test)} images to calibrate on.")
        drawn = np.random.default_rng(0).permutation(len(test)) < trial.calibrate_on
        model, test = calibrate_on(test.subset(drawn), model).model, test.subset(~drawn)
    return evaluate_on(test, model, chosen_concepts(test.dataset, model, trial.concepts))


def _groups(described: Described, holdout: Holdout) -> np.ndarray:
    if holdout.by == "prefix":
        return np.unique(list(map(name_prefix, described.dataset.images)), return_inverse=True)[1]
    if holdout.by == "scene":
        return np.unique(described.dataset.scenes, return_inverse=True)[1]
    if holdout.by == "cluster":
        from sklearn.cluster import KMeans

        clusters = KMeans(min(CLUSTERS_A_PART * holdout.parts, len(described)), random_state=0)
        return clusters.fit_predict(directions(described.features.embeddings))
    return np.random.default_rng(0).permutation(len(described))
