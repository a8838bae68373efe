"""The command for a collection's mean coverage."""

import sys
from pathlib import Path
from typing import Any

from click import Choice, IntRange, argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import PATH, flag, refuse
from scenequery.cli.terminal import print_json, print_table, progress_bars, tell
from scenequery.errors import SceneQueryError
from scenequery.pipeline.outputs import output_folder
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.retrieval.grammar import parse_sums


@command()
@options.folder
@argument("concepts")
@option("--by", type=Choice(["folder", "year", "month", "image"], case_sensitive=False))
@option("--labels", type=PATH, metavar="DATASET", help="Labelled images, drawn at random.")
@option("--plot", type=PATH, metavar="FILE", help="Write a PNG, with a map if there are positions.")
@option("--draw", type=IntRange(min=1), help="Copy so many random images to -o, to be labelled.")
@options.output("DIR", "With --draw: a new folder.")
@options.as_json
@flag("--csv", "as_csv", help="Print CSV.")
def measure(
    concepts: str,
    by: Any,
    labels: Path | None,
    plot: Path | None,
    draw: int | None,
    output: Path | None,
    as_json: bool,
    as_csv: bool,
    **where: Any,
) -> None:
    """Give the mean coverage of CONCEPTS, as in "sky, tree + grass", with 90% intervals."""
    from scenequery.pipeline.reports.measurement import plot_file

    if as_json:
        refuse("--csv", when="with --json")
    if draw is None:
        refuse("--output", when="without --draw")
    elif output is None:
        raise SceneQueryError("Say where to copy the sample, with -o.")
    else:
        output_folder(output, empty=True)
    parse_sums(concepts, (folder := Folder(**where)).collection.possible_names)
    if plot:
        plot_file(plot, folder.collection)
    folder.update()
    with progress_bars() as progress:
        result = scenequery.measure(
            folder.collection, concepts, by=by, labels=labels, progress=progress
        )
    if draw and output:
        scenequery.draw_sample(folder.collection, draw, output)
        tell(f"Label every image in {output / 'images'}, and give the result to --labels.")
    if plot:
        scenequery.plot(result, plot)
    header, *rows = result.table()
    if as_json:
        keys = "group", "concept", "images", "mean", "interval", "labelled"
        print_json({"rows": [{key: getattr(row, key) for key in keys} for row in result.rows]})
    elif as_csv:
        write_csv(sys.stdout, [header, *rows])
    else:
        print_table(header, rows)
    tell(*result.notes)
