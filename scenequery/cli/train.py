"""The commands that make a model, and the one that describes it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import IntRange, command, option

from scenequery.cli import options
from scenequery.cli.options import PATH, flag
from scenequery.cli.terminal import print_json, print_table, progress_bars, tell, tell_skipped
from scenequery.errors import SceneQueryError

if TYPE_CHECKING:
    from scenequery.pipeline.datasets.dataset import Dataset
    from scenequery.pipeline.training.train import Trained

making_a_model = options.together(
    options.labelled,
    options.output("MODEL", "The file to write."),
    flag("--dry-run", help="Only print what was understood of the labels."),
    options.as_json,
)


@command()
@making_a_model
@option("--preset", help="fast (the default), accurate, classic or paper.")
@option("--config", type=PATH, metavar="FILE", help="A TOML config.")
@option("--seed", type=IntRange(min=0), help="The same seed gives the same model.")
def train(
    datasets: tuple[Path, ...],
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    preset: str | None,
    config: Path | None,
    seed: int | None,
) -> None:
    """Train a model on labelled folders, label files or TOML configs."""
    from scenequery.pipeline.datasets.dataset import read_datasets
    from scenequery.pipeline.training.train import train_on, training_config

    settings = training_config(datasets, preset, config, seed)
    _check_output(output, dry_run)
    with progress_bars() as progress:
        dataset = read_datasets(settings.datasets, settings.grid, progress=progress)
    _print_readings(dataset, stderr=as_json or not dry_run)
    trained = None
    if not dry_run:
        with progress_bars() as progress:
            trained = train_on(dataset, settings, progress)
        _print_quality(trained.model.card, stderr=True)
    _finish(dataset, trained, output, as_json)


@command()
@making_a_model
@options.model
def calibrate(
    datasets: tuple[Path, ...],
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    model: Path | None,
) -> None:
    """Refit the forecast from labelled images of your own collection."""
    from scenequery.pipeline.datasets.dataset import read_datasets
    from scenequery.pipeline.model import as_model
    from scenequery.pipeline.training.calibrate import calibrate_on
    from scenequery.pipeline.training.described import describe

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


@command()
@options.model
@options.as_json
def card(model: Path | None, as_json: bool) -> None:
    """Show a model's concepts, sources and measured quality."""
    from scenequery.pipeline.model import as_model

    facts = as_model(model).card
    if as_json:
        print_json(facts)
        return
    tell(f"Trained on {facts['images']} images of {', '.join(facts['sources'])}. {facts['about']}")
    _print_quality(facts, stderr=False)


def _print_quality(card: dict[str, Any], stderr: bool) -> None:
    rows = [(name, *figures.values()) for name, figures in card["quality"].items()]
    print_table(["concept", "patch F1, out of fold", "coverage error", "images"], rows, stderr)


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
