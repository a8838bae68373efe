"""The commands that take a folder as a whole."""

import sys
from pathlib import Path
from typing import Any

from click import IntRange, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import flag, refuse
from scenequery.cli.terminal import print_json, progress_bars, tell
from scenequery.errors import SceneQueryError
from scenequery.pipeline.outputs import output_folder
from scenequery.retrieval.grammar import parse_sums


@command()
@options.folder
@option("--jobs", type=IntRange(min=1), help="Threads. Default: one a core.")
@option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers see FOLDER.")
@options.as_json
def index(jobs: int | None, scheduler: str | None, as_json: bool, **where: Any) -> None:
    """Bring a folder's index up to date, as the other commands do."""
    if scheduler is not None:
        refuse("--jobs", when="with --scheduler, whose workers do the work")
    report = Folder(**where).update(jobs, scheduler)
    if as_json:
        print_json(report)
    else:
        print(report.summary())


@command()
@options.folder
@options.output("FILE", "A .csv, .geojson or .parquet. Default: CSV on stdout.")
@option("--concepts", metavar="A,B", help="Words or sums. Default: the model's featured ones.")
@flag("--ranges", help="Add each coverage's 90% range.")
@flag("--details", help="Add each image's folder, time and position.")
@flag("--maps", help="Write a GeoTIFF for each image instead, into the folder -o.")
@option("--taught", metavar="CONCEPT", help="Write its paintings as a dataset folder instead.")
@flag("--random-only", help="With --taught: only the fair sample, for `calibrate`.")
@options.as_json
def export(
    output: Path | None,
    concepts: str | None,
    ranges: bool,
    details: bool,
    maps: bool,
    taught: str | None,
    random_only: bool,
    as_json: bool,
    **where: Any,
) -> None:
    """Write every image's coverages."""
    from scenequery.pipeline.reports.exports import table_file
    from scenequery.pipeline.teaching.exporting import MISSING

    if (taught is not None or as_json or maps) and not output:
        raise SceneQueryError("Say where to write, with -o.")
    if taught is None:
        refuse("--random-only", when="without --taught")
    else:
        refuse("--ranges", "--details", "--concepts", "--maps", when="with --taught")
    if maps:
        refuse("--ranges", "--details", when="with --maps")
    if output:
        output = (
            table_file(output) if taught is None and not maps else output_folder(output, empty=True)
        )
    collection = (folder := Folder(**where)).collection
    if concepts is not None:
        parse_sums(concepts, collection.possible_names)
    folder.update()
    with progress_bars() as progress:
        if taught is not None and output:
            if (missing := collection.teach(taught).export(output, random_only) / MISSING).exists():
                tell(f"Some painted photos are gone, and were left out. {missing} names them.")
        elif maps and output:
            scenequery.export_maps(collection, output, concepts, progress)
        else:
            scenequery.export(
                collection,
                output or sys.stdout,
                concepts=concepts,
                ranges=ranges,
                details=details,
                progress=progress,
            )
    if as_json:
        print_json({"output": str(output), "images": len(collection)})


@command()
@options.folder
@option("--port", type=IntRange(0, 65535), default=8765, help="0 takes any free port.")
@option("--browser/--no-browser", default=None, help="Open the page. Default: on a terminal.")
def serve(port: int, browser: bool | None, **where: Any) -> None:
    """Search, check, refine, teach and measure in a browser, on this machine only."""
    from scenequery.web.server import create_app, run

    folder = Folder(**where)
    app = create_app(folder.collection, not folder.no_update, folder.max_megapixels)
    run(app, port, sys.stderr.isatty() if browser is None else browser, tell)
