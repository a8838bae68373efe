"""Both published systems end to end: a coverage search, then feedback on its results."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from scenequery.errors import SceneQueryError
from scenequery.experiments.stages import Experiment, Stages, WithModel
from scenequery.pipeline.config import DatasetEntry
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.methods import Method
from scenequery.pipeline.reports.page import Plot, Section, Table, panels
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.search.feedback.loop import FeedbackLoop
from scenequery.pipeline.training.evaluate import LEAST_RELEVANT, STANDARD_INTERVALS
from scenequery.pipeline.training.held_out import shared_concepts

Row = list[str | int | float]


class ChainConfig(Experiment, WithModel):
    test: DatasetEntry
    method: Method = "interleaved"
    strategy: str = "uncertain"
    rounds: int = Field(3, ge=1)
    ask: int = Field(8, ge=1)


def run(config: ChainConfig, stages: Stages) -> list[Section]:
    rows = stages.result("chain", config, list[Row], partial(_conduct, config, stages))
    if not rows:
        raise SceneQueryError("No standard query has a relevant image among its results.")
    rounds = [f"AP, round {number}" for number in range(config.rounds + 1)]
    means = np.array([row[2:] for row in rows], float).mean(axis=0).tolist()
    figure, [panel] = panels(1, "round", "average precision among the results")
    panel.plot(np.transpose([row[4:] for row in rows]), color="grey", alpha=0.25)
    panel.plot(means[2:], marker="o", linewidth=2.5)
    panel.set_xticks(range(config.rounds + 1))
    header = ["query", "selected", "precision", "recall", *rounds]
    return [
        Plot("Feedback on the search's results", figure, "Each query in grey, and their mean."),
        Table("Every query", header, [("mean", None, *means), *rows]),
    ]


def _conduct(config: ChainConfig, stages: Stages) -> list[Row]:
    from sklearn.metrics import average_precision_score

    model = stages.model(config.source)
    dataset = read_datasets(config.test, model.extractor.grid, model.meanings, stages.progress)
    images = [os.path.abspath(image) for image in dataset.images]
    collection = stages.indexed(Path(os.path.commonpath(images)), config.source)
    rows: list[Row] = []
    for concept in shared_concepts(dataset, model):
        truth = dataset.truth[:, dataset.concepts.index(concept)]
        for interval in STANDARD_INTERVALS:
            wanted = set(np.array(images)[interval.holds(truth)])
            if len(wanted) < LEAST_RELEVANT:
                continue
            answer = search(collection, f"{concept} {interval}", method=config.method)
            if not any(relevant := [path in wanted for path in answer.paths]):
                continue
            loop = FeedbackLoop(collection, where=answer, strategy=config.strategy)
            curve = [float(average_precision_score(relevant, loop.ranks()))]
            for _ in range(config.rounds):
                for image in loop.ask(config.ask):
                    loop.label(image.row, image.path in wanted)
                curve.append(float(average_precision_score(relevant, loop.ranks())))
            figures = sum(relevant) / len(answer), sum(relevant) / len(wanted)
            rows.append([answer.plan["query"], len(answer), *figures, *curve])
    return rows
