"""Teaching under a simulated user, who paints from a dataset's masks."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from scenequery.detectors.families import POSITIVE_SHARE, Curves, tally
from scenequery.detectors.maps import as_levels
from scenequery.errors import SceneQueryError
from scenequery.experiments.stages import Experiment, Stages, WithModel
from scenequery.pipeline.config import DatasetEntry, Names, TrainConfig
from scenequery.pipeline.reports.page import Plot, Section, Table, literal, panels
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.fit import detector_fit
from scenequery.retrieval.lexicon import unknown_concept

STARTERS = 2
LEAST_STARTING_PATCHES = 5
EVERYTHING = "all images"

Curve = list[float]


class TeachingConfig(Experiment, WithModel):
    paint: DatasetEntry
    test: DatasetEntry
    concepts: Names = Field(min_length=1)
    painted: int = Field(20, ge=STARTERS)
    starts: int = Field(3, ge=1)


def run(config: TeachingConfig, stages: Stages) -> list[Section]:
    compute = partial(_conduct, config, stages)
    results = stages.result("teaching", config, dict[str, dict[str, Curve]], compute)
    figure, axes = panels(len(results), "images painted", "patch F1")
    for panel, (concept, curves) in zip(axes, results.items(), strict=True):
        for policy in ("offered", "random"):
            panel.plot(range(STARTERS, config.painted + 1), curves[policy], label=policy)
        panel.axhline(curves[EVERYTHING][0], color="grey", linestyle="--", label=EVERYTHING)
        panel.set(title=literal(concept), ylim=(0, 1), xticks=range(0, config.painted + 1, 5))
    axes[0].legend()
    ends = [[curve[-1] for curve in curves.values()] for curves in results.values()]
    rows = [
        *zip(results, *np.transpose(ends).tolist(), strict=True),
        ("mean", *np.mean(ends, axis=0).tolist()),
    ]
    header = ["concept", "offered", "random", EVERYTHING]
    note = f"Mean of {config.starts} starts, each from {STARTERS} images that show the concept."
    return [
        Table(f"Patch F1 after {config.painted} images", header, rows, note, 3),
        Plot("Learning curves", figure),
    ]


def _conduct(config: TeachingConfig, stages: Stages) -> dict[str, dict[str, Curve]]:
    model = stages.model(config.source)
    painted, test = (stages.described([dataset], model) for dataset in (config.paint, config.test))
    for concept in set(config.concepts) - set(painted.dataset.concepts):
        raise unknown_concept(concept, painted.dataset.concepts)
    images = [os.path.abspath(image) for image in painted.dataset.images]
    indexed = stages.indexed(Path(os.path.commonpath(images)), config.source)
    fully_trained = detector_fit(TrainConfig())(painted.examples)
    scores = [fully_trained.scores(batch.patches()) for batch in test.features.batches()]
    ceilings = _patch_f1(
        as_levels(np.concatenate(scores)), test.with_concepts(painted.dataset.concepts)
    )

    results: dict[str, dict[str, Curve]] = {}
    for concept in config.concepts:
        column = painted.dataset.concepts.index(concept)
        masks = dict(
            zip(images, painted.dataset.present[..., column] >= POSITIVE_SHARE, strict=True)
        )
        teach = partial(
            _lesson, indexed, concept, masks, test.with_concepts([concept]), config.painted
        )
        results[concept] = {
            policy: np.mean(
                [teach(policy, start) for start in range(config.starts)], axis=0
            ).tolist()
            for policy in ("offered", "random")
        } | {EVERYTHING: [float(ceilings[column])]}
        stages.progress("Teaching", len(results), len(config.concepts))
    return results


def _lesson(
    indexed: Collection,
    concept: str,
    masks: dict[str, np.ndarray],
    test: Described,
    count: int,
    policy: str,
    seed: int,
) -> Curve:
    showing = [path for path, mask in masks.items() if mask.sum() >= LEAST_STARTING_PATCHES]
    if len(showing) < STARTERS or len(masks) < count:
        raise SceneQueryError(f"Too few images to teach {concept!r}.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as labels:
        lesson = Collection(
            indexed.folder, indexed.model, indexed.index.store.directory, labels
        ).teach(concept)
        for path in np.random.default_rng(seed).permutation(showing)[:STARTERS].tolist():
            lesson.paint(path, masks[path])
        curve = [float(_patch_f1(lesson.guess(test.features)[:, :, None, None], test)[0])]
        while len(curve) <= count - STARTERS and (
            offer := lesson.offer(policy == "random" or None)
        ):
            if offer.path in masks:
                lesson.paint(offer.row, masks[offer.path])
                curve.append(
                    float(_patch_f1(lesson.guess(test.features)[:, :, None, None], test)[0])
                )
            else:
                lesson.skip(offer.row)
    return curve


def _patch_f1(levels: np.ndarray, test: Described) -> np.ndarray:
    return Curves.of(tally(levels, test.dataset.present, test.dataset.known)).plain_f1
