"""An evaluation as tables and plots."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from typing import overload

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.model import Model, ModelLike, as_model
from scenequery.pipeline.outputs import Kind, output_file, output_folder, starts
from scenequery.pipeline.reports.failures import diagnosis_sections
from scenequery.pipeline.reports.page import (
    Plot,
    Report,
    Section,
    Table,
    literal,
    panels,
    report_folder,
)
from scenequery.pipeline.training.comparison import Comparison, compare
from scenequery.pipeline.training.diagnosis import Diagnosis
from scenequery.pipeline.training.evaluate import Evaluation, chosen_concepts, evaluate_on
from scenequery.pipeline.training.held_out import read_for
from scenequery.pipeline.training.train import Datasets
from scenequery.pipeline.training.trial import Outcome
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.lexicon import concept_name

FIGURES = Kind("evaluation", ".json", starts(rb'\{("models": .*)?"images": \d+, "left_out": '))
SCORE_COLUMNS = (
    "queries",
    "F1",
    "forecast error",
    "best constant's error",
    "inside",
    "range width",
)


@overload
def evaluate(
    datasets: Datasets,
    *,
    model: ModelLike = ...,
    concepts: str | Sequence[str] | None = ...,
    report: StrPath | None = ...,
    progress: Progress = ...,
) -> Evaluation: ...
@overload
def evaluate(
    datasets: Datasets,
    *,
    model: list[ModelLike],
    concepts: str | Sequence[str] | None = ...,
    report: StrPath | None = ...,
    progress: Progress = ...,
) -> Comparison: ...
def evaluate(
    datasets: Datasets,
    *,
    model: ModelLike | list[ModelLike] = None,
    concepts: str | Sequence[str] | None = None,
    report: StrPath | None = None,
    progress: Progress = silent,
) -> Evaluation | Comparison:
    """Run the standard queries under every method. A list of models is compared with its first.

    `report` is a folder for tables and plots.
    """
    names = concepts.split(",") if isinstance(concepts, str) else concepts
    if names is not None and not any(map(concept_name, names)):
        raise SceneQueryError("The list of concepts is empty. Leave it out to evaluate them all.")
    if report is not None:
        output_file(output_folder(report) / "evaluation.json", FIGURES)
        if isinstance(model, list):
            report_folder(report)
        else:  # Every evaluation has the same files, so an empty one can check them beforehand.
            _as_report(
                Evaluation(0, 0, None, {}, [], {}, [], [], Diagnosis([], {}, {"": []}), [])
            ).files(report)
    given = model if isinstance(model, list) else [model]
    models = {_name_of(each, number): as_model(each) for number, each in enumerate(given, 1)}
    if len(models) < len(given) or not given:
        raise SceneQueryError("Give each model once.")
    entries = {name: (m, read_for(m, datasets, progress, m.tile)) for name, m in models.items()}
    result: Evaluation | Comparison
    if isinstance(model, list):
        result = compare(entries, names)
    else:
        [(name, (only, described))] = entries.items()
        chosen = chosen_concepts(described.dataset, only, names)
        result = replace(evaluate_on(described, only, chosen), model=name)
    if report is not None:
        _as_report(result).write(report)
        write_atomically(
            output_folder(report) / "evaluation.json", json.dumps(result.as_dict()).encode()
        )
    return result


def _name_of(model: ModelLike, number: int) -> str:
    return f"model {number}" if isinstance(model, Model) else str(model or "fast")


def _as_report(result: Evaluation | Comparison) -> Report:
    if isinstance(result, Evaluation):
        title = f"{result.model} on {', '.join(result.data)}"
        return Report(title, result.notes, _sections(result))
    first = next(iter(result.models.values()))
    sections: list[Section] = list(comparison_tables(result))
    for number, (name, evaluation) in enumerate(result.models.items(), 1):
        sections += [
            replace(s, title=f"{number}. {s.title}: {name}") for s in _sections(evaluation)
        ]
    return Report(
        f"{' against '.join(result.models)} on {', '.join(first.data)}", result.notes, sections
    )


def _sections(evaluation: Evaluation) -> list[Section]:
    by_method = {name: evaluation.under(name) for name in evaluation.methods if name != "mapping"}
    images, detectors, *answers = summary_tables(evaluation)
    return [
        images,
        detectors,
        *diagnosis_sections(evaluation),
        *answers,
        forecast_plot(by_method),
        query_table(evaluation.outcomes),
    ]


def comparison_tables(comparison: Comparison) -> list[Table]:
    scores = [
        (name, e.images, *astuple(e.methods["calibrated"])) for name, e in comparison.models.items()
    ]
    gaps = [(d.model, d.figure, d.difference, *d.interval) for d in comparison.differences]
    note = f"Each figure less that of {scores[0][0]}, with a 90% interval from resampling images."
    return [
        Table(
            "Models",
            ["model", "images", *SCORE_COLUMNS],
            scores,
            "On the same images and queries.",
            3,
        ),
        Table("Differences", ["model", "figure", "difference", "low", "high"], gaps, note, 3),
    ]


def summary_tables(evaluation: Evaluation) -> list[Table]:
    return [
        Table(
            "Images",
            ["evaluated", "left out as already seen", "patch accuracy"],
            [(evaluation.images, evaluation.left_out, evaluation.patch_accuracy)],
        ),
        Table(
            "Detectors",
            ["concept", "p", "q", "patch F1", "IoU", "coverage error"],
            [(name, *figures.values()) for name, figures in evaluation.concepts.items()],
            "At probability 0.5. Coverage error is the mean absolute gap, in points.",
        ),
        Table(
            "Standard queries",
            ["method", *SCORE_COLUMNS],
            [(name, *astuple(scores)) for name, scores in evaluation.methods.items()],
            "Errors and widths are in points. Inside is the share of values in the 90% range.",
        ),
        Table(
            "Minimums",
            ["asked for", "accepted", "met", "mean precision", "mean recall"],
            [(name, *figures.values()) for name, figures in evaluation.promises.items()],
        ),
    ]


def query_table(outcomes: Sequence[Outcome]) -> Table:
    def cells(actual: float, expected: float | None, ends: tuple[float, float] | None) -> tuple:
        return actual, expected, *(ends or (None, None))

    figures = [
        f"{f}{part}" for f in ("precision", "recall") for part in ("", " forecast", " low", " high")
    ]
    rows = [
        (
            *(o.query, o.method, o.relevant, o.selected),
            *cells(o.precision, o.forecast.precision, o.forecast.precision_interval),
            *cells(o.recall, o.forecast.recall, o.forecast.recall_interval),
        )
        for o in outcomes
    ]
    return Table("Every query", ["query", "method", "relevant", "selected", *figures], rows)


def forecast_plot(groups: Mapping[str, Sequence[Outcome]]) -> Plot:
    figure, axes = panels(len(groups), "forecast", "actual")
    for panel, (name, outcomes) in zip(axes, groups.items(), strict=True):
        panel.set(title=literal(name), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        panel.axline((0, 0), slope=1, color="grey", linewidth=1)
        compared = [pair for outcome in outcomes if (pair := outcome.comparisons())]
        for side, label in enumerate(("precision", "recall")):
            entries = [pair[side] for pair in compared]
            actual, forecast = np.reshape([entry[:2] for entry in entries], (-1, 2)).T
            panel.scatter(forecast, actual, s=16, color=f"C{side}", label=label, zorder=3)
            for value, _, ends in entries:
                if ends:
                    panel.hlines(value, *ends, color=f"C{side}", alpha=0.25, linewidth=1)
    axes[0].legend()
    note = "One point for each query. Bars are 90% ranges; one that crosses the diagonal held."
    return Plot("Forecast against actual", figure, note)
