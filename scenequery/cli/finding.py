"""Commands on a folder of images."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import scenequery
from scenequery.cli.options import (
    Folder,
    GoalOption,
    IndexFolder,
    Json,
    Megapixels,
    MinPrecision,
    MinRecall,
    ModelFile,
    NoUpdate,
)
from scenequery.cli.terminal import (
    print_json,
    print_paths,
    print_table,
    progress_bars,
    tell,
    tell_skipped,
)
from scenequery.errors import SceneQueryError
from scenequery.pipeline.listing import MAX_MEGAPIXELS

if TYPE_CHECKING:
    from scenequery import Answer, Collection


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The contact sheet.")] = Path(
        "scenequery-demo.html"
    ),
    model: ModelFile = None,
) -> None:
    """Search some sample photos and write a contact sheet."""
    with progress_bars() as progress:
        answer = scenequery.demo(output, model=model, progress=progress)
    tell(f'scenequery search {answer.collection.folder} "{answer.plan["query"]}"')
    _print_answer(answer)
    tell(answer.summary(), f"Contact sheet: {output}")


def search(
    folder: Folder,
    query: Annotated[str, Argument(metavar="QUERY", help='Such as "sky 20-40%, no building".')],
    goal: GoalOption = "joint",
    min_precision: MinPrecision = None,
    min_recall: MinRecall = None,
    top: Annotated[
        int | None, Option(help="Take the likeliest so many, in place of a goal.")
    ] = None,
    method: Annotated[
        str,
        Option(
            help="calibrated, or the paper's interleaved, serial, stage1, stage2, mapping, plain."
        ),
    ] = "calibrated",
    distribution: Annotated[
        str, Option(help="For the paper's methods: complete, two-class, uniform or a file.")
    ] = "complete",
    forecast_only: Annotated[bool, Option("--forecast-only", help="List no images.")] = False,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    null: Annotated[bool, Option("-0", help="End each path with NUL, for xargs -0.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a contact sheet.")] = None,
    link_to: Annotated[
        Path | None, Option(metavar="DIR", help="Link the results into a folder.")
    ] = None,
    model: ModelFile = None,
    index: IndexFolder = None,
    no_update: NoUpdate = False,
    max_megapixels: Megapixels = MAX_MEGAPIXELS,
) -> None:
    """Find images by what covers them, and forecast the answer's precision and recall."""
    from scenequery.pipeline.methods import METHODS, as_method
    from scenequery.retrieval.goals import Goal
    from scenequery.retrieval.query import parse_query

    if as_json + as_csv + null > 1:
        raise SceneQueryError("Choose one of --json, --csv and -0.")
    # A mistake should show before a long wait for the index, not after it.
    collection, chosen = scenequery.Collection(folder, model, index), as_method(method, METHODS)
    parse_query(query, [*collection.model.concepts, *collection.labels.concepts()])
    Goal(goal, min_precision, min_recall)

    answer = scenequery.search(
        _ready(collection, no_update, max_megapixels),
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


def similar(
    folder: Folder,
    images: Annotated[list[Path] | None, Argument(metavar="IMAGE...", help="Examples.")] = None,
    relevant: Annotated[
        list[Path] | None, Option(help="An image that is wanted. Repeatable.")
    ] = None,
    irrelevant: Annotated[list[Path] | None, Option(help="One that is not. Repeatable.")] = None,
    where: Annotated[
        str | None, Option(metavar="QUERY", help="Rank inside a coverage query.")
    ] = None,
    top: Annotated[int, Option(min=0, help="How many results to list.")] = 25,
    ask: Annotated[int, Option(min=0, help="How many images to ask about.")] = 8,
    strategy: Annotated[
        str,
        Option(
            help="default, uncertain, probable, random, committee, far, batch, rocchio, reweight."
        ),
    ] = "default",
    session: Annotated[
        Path | None,
        Option(metavar="FILE", help="Resume from this file if it exists, and save to it."),
    ] = None,
    as_json: Json = False,
    model: ModelFile = None,
    index: IndexFolder = None,
    no_update: NoUpdate = False,
    max_megapixels: Megapixels = MAX_MEGAPIXELS,
) -> None:
    """Rank images by their likeness to examples, and suggest which to label next."""
    collection = _ready(scenequery.Collection(folder, model, index), no_update, max_megapixels)
    loop = scenequery.similar(
        collection,
        images or [],
        relevant=relevant or [],
        irrelevant=irrelevant or [],
        where=where,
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


def index(
    folder: Folder,
    jobs: Annotated[int | None, Option(min=1, help="Threads. Default: one a core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see FOLDER.")
    ] = None,
    as_json: Json = False,
    model: ModelFile = None,
    index: IndexFolder = None,
    no_update: NoUpdate = False,
    max_megapixels: Megapixels = MAX_MEGAPIXELS,
) -> None:
    """Bring a folder's index up to date. The other commands do this by themselves."""
    collection = scenequery.Collection(folder, model, index)
    if no_update:
        report = collection.status()
    else:
        with progress_bars() as progress:
            report = collection.update(
                jobs=jobs, scheduler=scheduler, max_megapixels=max_megapixels, progress=progress
            )
    tell_skipped(report.skipped)
    if as_json:
        print_json(report)
    else:
        print(
            f"{report.indexed:,} indexed, {report.reused:,} reused, {len(report.skipped):,} skipped"
        )


def export(
    folder: Folder,
    output: Annotated[Path | None, Option("--output", "-o", help="Default: stdout.")] = None,
    ranges: Annotated[bool, Option("--ranges", help="Add each coverage's 90% range.")] = False,
    taught: Annotated[
        str | None,
        Option(metavar="CONCEPT", help="Write this concept's paintings as a dataset instead."),
    ] = None,
    as_json: Json = False,
    model: ModelFile = None,
    index: IndexFolder = None,
    no_update: NoUpdate = False,
    max_megapixels: Megapixels = MAX_MEGAPIXELS,
) -> None:
    """Write every image's coverages as CSV."""
    if (taught or as_json) and not output:
        raise SceneQueryError("Say where to write, with -o.")
    collection = _ready(scenequery.Collection(folder, model, index), no_update, max_megapixels)
    if taught and output:
        collection.teach(taught).export(output)
    else:
        scenequery.export(collection, output or sys.stdout, ranges=ranges)
    if as_json:
        print_json(
            {"output": str(output), "images": len(collection), "concepts": collection.concepts}
        )


def serve(
    folder: Folder,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    model: ModelFile = None,
    index: IndexFolder = None,
    no_update: NoUpdate = False,
    max_megapixels: Megapixels = MAX_MEGAPIXELS,
) -> None:
    """Search, refine and teach in a browser, on this machine only."""
    from scenequery.web.server import serve

    collection = scenequery.Collection(folder, model, index)
    collection.check(indexed_will_do=no_update)
    serve(collection, port, not no_update, max_megapixels, browser and sys.stderr.isatty(), tell)


def _ready(collection: "Collection", no_update: bool, max_megapixels: float) -> "Collection":
    if no_update:
        collection.check(indexed_will_do=True)
    else:
        with progress_bars() as progress:
            report = collection.update(max_megapixels=max_megapixels, progress=progress)
        tell_skipped(report.skipped)
    return collection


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
