"""Commands on a folder of images."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import IntRange, argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.options import COUNT, PATH, flag
from scenequery.cli.terminal import (
    print_json,
    print_paths,
    print_table,
    progress_bars,
    tell,
    tell_skipped,
)
from scenequery.errors import SceneQueryError
from scenequery.pipeline.methods import METHODS, as_method
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.query import parse_query

if TYPE_CHECKING:
    from scenequery import Answer, Collection
    from scenequery.pipeline.collection import IndexReport


@dataclass
class Folder:
    """The values of `options.folder`."""

    folder: Path
    model: Path | None
    index: Path | None
    no_update: bool
    max_megapixels: float

    @cached_property
    def collection(self) -> "Collection":
        collection = scenequery.Collection(self.folder, self.model, self.index)
        collection.check(indexed_will_do=self.no_update)
        return collection

    def update(self, jobs: int | None = None, scheduler: str | None = None) -> "IndexReport":
        if self.no_update:
            return self.collection.status()
        with progress_bars() as progress:
            report = self.collection.update(
                jobs=jobs,
                scheduler=scheduler,
                max_megapixels=self.max_megapixels,
                progress=progress,
            )
        tell_skipped(report.skipped)
        return report


@command()
@options.output("FILE", "The contact sheet.", default="scenequery-demo.html")
@options.model
@options.as_json
def demo(output: Path, model: Path | None, as_json: bool) -> None:
    """Search some sample photos and write a contact sheet."""
    with progress_bars() as progress:
        answer = scenequery.demo(output, model=model, progress=progress)
    tell(f'scenequery search {answer.collection.folder} "{answer.plan["query"]}"')
    if as_json:
        print_json(answer.as_dict())
    else:
        _print_answer(answer)
    tell(answer.summary(), f"Contact sheet: {output}")


@command()
@options.folder
@argument("query")
@options.goal
@option("--top", type=COUNT, help="Take the likeliest so many, in place of a goal.")
@option("--method", default="calibrated", help=f"One of {', '.join(METHODS)}.")
@option(
    "--distribution",
    default="complete",
    help="For the paper's methods: also two-class, uniform or a file.",
)
@flag("--forecast-only", help="List no images.")
@options.as_json
@flag("--csv", "as_csv", help="Print CSV.")
@flag("-0", "null", help="End each path with NUL, for xargs -0.")
@option("--html", type=PATH, metavar="FILE", help="Write a contact sheet.")
@option("--link-to", type=PATH, metavar="DIR", help="Link the results into a folder.")
def search(
    query: str,
    goal: Aim,
    min_precision: float | None,
    min_recall: float | None,
    top: int | None,
    method: str,
    distribution: str,
    forecast_only: bool,
    as_json: bool,
    as_csv: bool,
    null: bool,
    html: Path | None,
    link_to: Path | None,
    **where: Any,
) -> None:
    """Find images by what covers them, as in "sky 20-40%, no building"."""
    if as_json + as_csv + null > 1:
        raise SceneQueryError("Choose one of --json, --csv and -0.")
    # A mistake should show before a long wait for the index, not after it.
    folder, chosen = Folder(**where), as_method(method, METHODS)
    collection = folder.collection
    parse_query(query, [*collection.model.concepts, *collection.labels.concepts()])
    Goal(goal, min_precision, min_recall)

    folder.update()
    answer = scenequery.search(
        collection,
        query,
        goal=goal,
        min_precision=min_precision,
        min_recall=min_recall,
        top=top,
        method=chosen,
        distribution=distribution,
    )
    if html:
        scenequery.contact_sheet(answer, html)
    if link_to:
        scenequery.link_to(answer, link_to)
    if as_json:
        print_json(answer.as_dict(results=not forecast_only))
    elif not forecast_only:
        _print_answer(answer, as_csv, null)
    tell(*(f"{name!r} is as you taught it." for name in answer.plan["taught"]), answer.summary())


@command()
@options.folder
@argument("images", metavar="IMAGE...", type=PATH, nargs=-1)
@option("--relevant", type=PATH, multiple=True, help="An image that is wanted. Repeatable.")
@option("--irrelevant", type=PATH, multiple=True, help="One that is not. Repeatable.")
@option("--where", "query", metavar="QUERY", help="Rank inside a coverage query.")
@option("--top", type=COUNT, default=25, help="How many results to list.")
@option("--ask", type=COUNT, default=8, help="How many images to ask about.")
@option(
    "--strategy",
    default="default",
    help="Or uncertain, probable, random, committee, far, batch, rocchio, reweight.",
)
@option("--session", type=PATH, metavar="FILE", help="Resume from this file, and save to it.")
@options.as_json
def similar(
    images: tuple[Path, ...],
    relevant: tuple[Path, ...],
    irrelevant: tuple[Path, ...],
    query: str | None,
    top: int,
    ask: int,
    strategy: str,
    session: Path | None,
    as_json: bool,
    **where: Any,
) -> None:
    """Rank images by likeness to examples, and suggest which to label."""
    (folder := Folder(**where)).update()
    loop = scenequery.similar(
        folder.collection,
        images,
        relevant=relevant,
        irrelevant=irrelevant,
        where=query,
        strategy=strategy.lower(),
        resume=session if session and session.exists() else None,
    )
    results, pool = loop.results(top), loop.ask(ask)
    if session:
        loop.save(session)
    if as_json:
        listed = {"results": results, "pool": pool}
        print_json({k: [{"path": r.path, "rank": r.rank} for r in v] for k, v in listed.items()})
        return
    if sys.stdout.isatty():
        print_table(["rank", "path"], [(image.rank, image.path) for image in results])
    else:
        print_paths([image.path for image in results])
    if pool:
        tell("Mark these with --relevant or --irrelevant:", *(f"  {image.path}" for image in pool))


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


def _print_answer(answer: "Answer", as_csv: bool = False, null: bool = False) -> None:
    if not as_csv and (null or not sys.stdout.isatty()):
        print_paths(answer.paths, "\0" if null else "\n")
        return
    from scenequery.pipeline.outputs import answer_table
    from scenequery.pipeline.spreadsheet import write_csv

    if as_csv:
        write_csv(sys.stdout, answer_table(answer))
    elif len(answer):
        header, *rows = ([*row[1:], row[0]] for row in answer_table(answer))
        print_table(list(map(str, header)), rows)


COMMANDS = (demo, search, similar, index, export, serve)
