"""The commands that make a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import IntRange, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.options import PATH, flag
from scenequery.cli.terminal import (
    print_json,
    print_table,
    progress_bars,
    tell,
    tell_skipped,
    tell_suspects,
)
from scenequery.cli.words import print_quality
from scenequery.errors import SceneQueryError

if TYPE_CHECKING:
    from scenequery.pipeline.datasets.dataset import Reading
    from scenequery.pipeline.training.plan import Plan

making_a_model = options.together(
    options.labelled,
    options.output("MODEL", "The file to write."),
    flag("--dry-run", help="Only print what was understood of the labels."),
    options.as_json,
)


@command()
@making_a_model
@option("--words", metavar="A,B", help="Learn these by name, from folders without labels.")
@option("--preset", help="fast (the default), accurate, classic or paper.")
@option("--config", type=PATH, metavar="FILE", help="A TOML config.")
@option("--tile", type=IntRange(min=0), metavar="PIXELS", help="Train on tiles of this size.")
@option("--seed", type=IntRange(min=0), help="The same seed gives the same model.")
def train(
    datasets: tuple[Path, ...],
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    words: str | None,
    preset: str | None,
    config: Path | None,
    tile: int | None,
    seed: int | None,
) -> None:
    """Train a model on labelled folders, label files or TOML configs, or by name."""
    _check_output(output, [config, *datasets], dry_run)
    with progress_bars() as progress:
        plan = scenequery.train(
            datasets,
            words=words,
            preset=preset,
            config=config,
            tile=tile,
            seed=seed,
            dry_run=True,
            progress=progress,
        )
    _carry_out(plan, output, as_json, show_quality=True)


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
    _check_output(output, [model, *datasets], dry_run)
    with progress_bars() as progress:
        plan = scenequery.calibrate(datasets, model=model, dry_run=True, progress=progress)
    _carry_out(plan, output, as_json)


def _check_output(output: Path | None, inputs: list[Path | None], dry_run: bool) -> None:
    from scenequery.pipeline.training.plan import check_model_output

    if output is None and not dry_run:
        raise SceneQueryError("Name the model file to write, with -o.")
    check_model_output(output, inputs, dry_run)


def _carry_out(
    plan: "Plan", output: Path | None, as_json: bool, show_quality: bool = False
) -> None:
    """Show what was understood of the labels and, given an output, make the model."""
    _print_readings(plan.readings, stderr=as_json or output is not None)
    if not plan.readings:
        tell(f"{plan.images:,} photos to learn from.")
    summary = {"images": plan.images, "coverage": plan.coverage}
    if output is not None:
        with progress_bars() as progress:
            trained = plan.run(output, progress=progress)
        if show_quality:
            print_quality(trained.model, stderr=True)
        named = {problem for reading in plan.readings for problem in reading.skipped}
        tell_skipped([problem for problem in trained.skipped if problem not in named])
        tell_suspects(trained.suspects)
        tell(*trained.notes, f"Wrote {output}")
        summary |= {
            "images": trained.images,
            "card": trained.model.card,
            "suspects": trained.suspects,
        }
    if as_json:
        print_json(summary | {"datasets": plan.readings})


def _print_readings(readings: list["Reading"], stderr: bool) -> None:
    for reading in readings:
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
