"""An evaluation as tables and plots."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np

from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.outputs import Kind, output_file, output_folder, starts
from scenequery.pipeline.reports.page import Plot, Report, Section, Table, literal, panels
from scenequery.pipeline.training.evaluate import Evaluation, Outcome, evaluate_datasets
from scenequery.pipeline.training.train import Datasets
from scenequery.pipeline.workers import Progress, silent

FIGURES = Kind("evaluation", ".json", starts(rb'\{"images": \d+, "left_out": '))
SCORE_COLUMNS = (
    "queries",
    "F1",
    "forecast error",
    "best constant's error",
    "inside",
    "range width",
)


def evaluate(
    datasets: Datasets,
    *,
    model: ModelLike = None,
    concepts: str | Sequence[str] | None = None,
    report: StrPath | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Run the standard queries under every method. `report` is a folder for tables and plots."""
    if report is None:
        return evaluate_datasets(datasets, model, concepts, progress)
    figures = output_file(output_folder(report) / "evaluation.json", FIGURES)
    # Every evaluation is written to the same files, so an empty one can check them beforehand.
    _as_report(Evaluation(0, 0, None, {}, [], {}, [])).files(report)
    evaluation = evaluate_datasets(datasets, model, concepts, progress)
    _as_report(evaluation).write(report)
    write_atomically(figures, json.dumps(evaluation.as_dict()).encode())
    return evaluation


def _as_report(evaluation: Evaluation) -> Report:
    return Report("Evaluation", evaluation.notes, evaluation_sections(evaluation))


def evaluation_sections(evaluation: Evaluation) -> list[Section]:
    by_method = {name: evaluation.under(name) for name in evaluation.methods if name != "mapping"}
    return [*summary_tables(evaluation), forecast_plot(by_method), query_table(evaluation.outcomes)]


def summary_tables(evaluation: Evaluation) -> list[Table]:
    return [
        Table(
            "Images",
            ["evaluated", "left out as already seen", "patch accuracy"],
            [(evaluation.images, evaluation.left_out, evaluation.patch_accuracy)],
        ),
        Table(
            "Detectors",
            ["concept", "p", "q", "patch F1", "coverage error"],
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
    header = [
        "query",
        "method",
        "relevant",
        "selected",
        "precision",
        "forecast",
        "recall",
        "forecast",
    ]
    rows = [
        (
            o.query,
            o.method,
            o.relevant,
            o.selected,
            o.precision,
            o.forecast.precision,
            o.recall,
            o.forecast.recall,
        )
        for o in outcomes
    ]
    return Table("Every query", header, rows)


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
