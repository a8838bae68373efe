"""The commands that measure and predict."""

from pathlib import Path
from typing import Any

from click import argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.options import GOAL, PATH, refuse
from scenequery.cli.terminal import print_json, print_table, progress_bars, tell, tell_suspects


@command()
@options.labelled
@option("--concepts", metavar="A,B", help="Default: all that model and labels share.")
@option("--report", type=PATH, metavar="DIR", help="Write tables and plots here.")
@option("--model", type=PATH, metavar="MODEL", multiple=True, help="Repeat it to compare models.")
@options.as_json
def evaluate(
    datasets: tuple[Path, ...],
    concepts: str | None,
    report: Path | None,
    model: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Measure a model and its forecasts on held-out images."""
    from scenequery.pipeline.reports.evaluation import comparison_tables, summary_tables

    chosen: Any = list(model) if len(model) > 1 else next(iter(model), None)
    with progress_bars() as progress:
        result = scenequery.evaluate(
            datasets, model=chosen, concepts=concepts, report=report, progress=progress
        )
    first = next(iter(result.models.values())) if len(model) > 1 else result
    tell(*result.notes)
    if as_json:
        print_json(result.as_dict())
        return
    tell_suspects(first.suspects)
    for table in comparison_tables(result) if len(model) > 1 else summary_tables(result):
        print(table.title + (f". {table.note}" if len(model) > 1 else ""))
        print_table(table.header, table.rows)
        print()


@command()
@argument("interval")
@option("--p", type=float, required=True, help="The chance of detecting a positive patch.")
@option("--q", type=float, required=True, help="The chance of rejecting a negative patch.")
@option("--distribution", default="uniform", help="Or two-class:SHARE, or a file.")
@option("--system", metavar="INTERVAL", help="Judge this system interval; do not optimise.")
@option("--method", default="stage2", help="Or mapping, or plain.")
@options.goal
@options.as_json
def predict(as_json: bool, **question: Any) -> None:
    """Predict by the paper's equations, for an INTERVAL such as 10-30."""
    if question["system"] is not None:
        refuse("--method", *GOAL, when="with --system")
    elif question["method"].lower() == "mapping":
        refuse("--distribution", *GOAL, when="with --method mapping")
    result = scenequery.predict(**question)
    if as_json:
        print_json(result)
        return
    figures = {"precision": result.precision, "recall": result.recall}
    stated = [f"{name} {value:.1%}" for name, value in figures.items() if value is not None]
    print(", ".join([f"system interval {result.system[0]}-{result.system[1]}%", *stated]))


@command()
@argument("config", type=PATH)
@options.output("DIR", "Default: runs/NAME.")
@options.as_json
def run(config: Path, output: Path | None, as_json: bool) -> None:
    """Run an experiment from data to report, reusing finished stages."""
    with progress_bars() as progress:
        finished = scenequery.run(config, output, progress=progress)
    tell(*(f"Reused: {stage}" for stage in finished.reused))
    if as_json:
        print_json({"report": str(finished.report), "reused": finished.reused})
    else:
        print(finished.report)
