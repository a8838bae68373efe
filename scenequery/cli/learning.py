"""Commands on labelled data, and on the paper's equations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import scenequery
from scenequery.cli.options import GoalOption, Json, MinPrecision, MinRecall, ModelFile
from scenequery.cli.terminal import print_json, print_table, progress_bars, tell, tell_skipped
from scenequery.errors import SceneQueryError

if TYPE_CHECKING:
    from scenequery.pipeline.dataset import Dataset
    from scenequery.pipeline.training import Trained

DATASET_HELP = "A labelled folder, a label file, or a TOML config that lists datasets."
Datasets = Annotated[list[Path], Argument(metavar="DATASET...", help=DATASET_HELP)]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="The file to write.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only print what was understood of the labels.")]


def train(
    datasets: Annotated[
        list[Path] | None, Argument(metavar="DATASET...", help=DATASET_HELP)
    ] = None,
    output: Output = None,
    preset: Annotated[
        str | None, Option(help="fast (the default), accurate, classic or paper.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML config.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Train detectors, and calibrate their forecast out of fold."""
    from scenequery.pipeline.dataset import read_datasets
    from scenequery.pipeline.training import train_on, training_config

    settings = training_config(datasets or [], preset, config, seed)
    _check_output(output, dry_run)
    with progress_bars() as progress:
        dataset = read_datasets(settings.datasets, settings.grid, progress=progress)
    _print_readings(dataset, stderr=as_json or not dry_run)
    trained = None
    if not dry_run:
        with progress_bars() as progress:
            trained = train_on(dataset, settings, progress)
        quality = trained.model.card["quality"]
        rows = [(name, *figures.values()) for name, figures in quality.items()]
        print_table(["concept", "patch F1", "coverage error", "images"], rows, stderr=True)
    _finish(dataset, trained, output, as_json)


def calibrate(
    datasets: Datasets,
    output: Output = None,
    model: ModelFile = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Refit the forecast from labelled images of your own collection. Indexes stay valid."""
    from scenequery.pipeline.dataset import read_datasets
    from scenequery.pipeline.describing import describe
    from scenequery.pipeline.model import as_model
    from scenequery.pipeline.training import calibrate_on

    _check_output(output, dry_run)
    base = as_model(model)
    with progress_bars() as progress:
        dataset = read_datasets(datasets, base.extractor.grid, base.meanings, progress)
    _print_readings(dataset, stderr=as_json or not dry_run)
    with progress_bars() as progress:
        trained = (
            None if dry_run else calibrate_on(describe(dataset, base.extractor, progress), base)
        )
    _finish(dataset, trained, output, as_json)


def evaluate(
    datasets: Datasets,
    concepts: Annotated[
        str | None, Option(metavar="A,B", help="Default: all that are shared.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Write tables and plots here.")
    ] = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Measure a model's detectors, answers and forecasts on held-out images."""
    from scenequery.pipeline.reports.evaluation import summary_tables

    names = concepts.split(",") if concepts else None
    with progress_bars() as progress:
        result = scenequery.evaluate(
            datasets, model=model, concepts=names, report=report, progress=progress
        )
    tell(*result.notes)
    if as_json:
        print_json(result.as_dict())
        return
    for table in summary_tables(result):
        print(table.title)
        print_table(table.header, table.rows)
        print()


def predict(
    interval: Annotated[
        str, Argument(metavar="INTERVAL", help="The user interval, such as 10-30.")
    ],
    p: Annotated[float, Option("--p", help="The chance of detecting a positive patch.")],
    q: Annotated[float, Option("--q", help="The chance of rejecting a negative patch.")],
    distribution: Annotated[str, Option(help="uniform, two-class:SHARE or a file.")] = "uniform",
    system: Annotated[
        str | None, Option(help="Judge this system interval; do not optimise.")
    ] = None,
    method: Annotated[str, Option(help="stage2, mapping or plain.")] = "stage2",
    goal: GoalOption = "joint",
    min_precision: MinPrecision = None,
    min_recall: MinRecall = None,
    as_json: Json = False,
) -> None:
    """The paper's predicted precision and recall for a detector with known p and q."""
    result = scenequery.predict(
        interval,
        p,
        q,
        distribution=distribution,
        system=system,
        method=method.lower(),
        goal=goal,
        min_precision=min_precision,
        min_recall=min_recall,
    )
    if as_json:
        print_json(result)
        return
    figures = {"precision": result.precision, "recall": result.recall}
    stated = [f"{name} {value:.1%}" for name, value in figures.items() if value is not None]
    print(", ".join([f"system interval {result.system[0]}-{result.system[1]}%", *stated]))


def run(
    config: Annotated[Path, Argument(metavar="CONFIG", help="An experiment's TOML file.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Default: runs/NAME.")] = None,
    as_json: Json = False,
) -> None:
    """Run an experiment from data to report, reusing finished stages."""
    with progress_bars() as progress:
        finished = scenequery.run(config, output, progress=progress)
    tell(*(f"Reused: {stage}" for stage in finished.reused))
    if as_json:
        print_json({"report": str(finished.report), "reused": finished.reused})
    else:
        print(finished.report)


def _check_output(output: Path | None, dry_run: bool) -> None:
    if not dry_run and (output is None or output.is_dir()):
        raise SceneQueryError("Name the model file to write, with -o.")


def _print_readings(dataset: "Dataset", stderr: bool) -> None:
    for reading in dataset.readings:
        tell(f"{reading.path}: {reading.images} labelled images, read as {reading.format}")
        rows: list[tuple[object, ...]] = [
            (c.name, c.value, c.meaning_text, c.images, c.share) for c in reading.classes
        ]
        rows.append(("(unknown pixels)", "", "", None, reading.unknown))
        print_table(["class", "value", "counts as", "images", "share %"], rows, stderr)
        for paths, problem in (
            (reading.unlabelled, "images have no labels and are left out"),
            (reading.unmatched, "labels have no image"),
        ):
            if paths:
                tell(
                    f"{len(paths)} {problem}: {', '.join(paths[:10])}{', ...' * (len(paths) > 10)}"
                )
        tell_skipped(reading.skipped)


def _finish(
    dataset: "Dataset", trained: "Trained | None", output: Path | None, as_json: bool
) -> None:
    summary = {"images": len(dataset.images), "coverage": dataset.mean_coverage()}
    if trained and output:
        trained.model.save(output)
        named = [problem for reading in dataset.readings for problem in reading.skipped]
        tell_skipped([problem for problem in trained.skipped if problem not in named])
        tell(*trained.notes, f"Wrote {output}")
        summary |= {"images": len(trained.dataset.images), "card": trained.model.card}
    if as_json:
        print_json(summary | {"datasets": dataset.readings})


COMMANDS = (train, calibrate, evaluate, predict, run)
