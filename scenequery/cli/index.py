"""The commands that take a folder as a whole."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import IntRange, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import flag
from scenequery.cli.terminal import (
    print_json,
    tell,
)
from scenequery.errors import SceneQueryError

if TYPE_CHECKING:
    pass


@command()
@options.folder
@option("--jobs", type=IntRange(min=1), help="Threads. Default: one a core.")
@option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers see FOLDER.")
@options.as_json
def index(jobs: int | None, scheduler: str | None, as_json: bool, **where: Any) -> None:
    """Bring a folder's index up to date, as the other commands do."""
    report = Folder(**where).update(jobs, scheduler)
    if as_json:
        print_json(report)
    else:
        print(
            f"{report.indexed:,} indexed, {report.reused:,} reused, {len(report.skipped):,} skipped"
        )


@command()
@options.folder
@options.output("FILE", "Default: stdout.")
@flag("--ranges", help="Add each coverage's 90% range.")
@option("--taught", metavar="CONCEPT", help="Write its paintings as a dataset folder instead.")
@flag("--random-only", help="With --taught: only the fair sample, for `calibrate`.")
@options.as_json
def export(
    output: Path | None,
    ranges: bool,
    taught: str | None,
    random_only: bool,
    as_json: bool,
    **where: Any,
) -> None:
    """Write every image's coverages as CSV."""
    if (taught or as_json) and not output:
        raise SceneQueryError("Say where to write, with -o.")
    (folder := Folder(**where)).update()
    collection = folder.collection
    if taught and output:
        collection.teach(taught).export(output, random_only)
    else:
        scenequery.export(collection, output or sys.stdout, ranges=ranges)
    if as_json:
        print_json({"output": str(output), "images": len(collection)})


@command()
@options.folder
@option("--port", type=IntRange(0, 65535), default=8765, help="0 takes any free port.")
@option("--browser/--no-browser", default=True, help="Open the page.")
def serve(port: int, browser: bool, **where: Any) -> None:
    """Search, refine and teach in a browser, on this machine only."""
    from scenequery.web.server import create_app, run

    folder = Folder(**where)
    app = create_app(folder.collection, not folder.no_update, folder.max_megapixels)
    run(app, port, browser and sys.stderr.isatty(), tell)
