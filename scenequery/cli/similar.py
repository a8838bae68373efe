"""The command for query by example."""

from pathlib import Path
from typing import Any

from click import FloatRange, argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import COUNT, PATH
from scenequery.cli.results import Output, output_options
from scenequery.cli.terminal import print_json, tell
from scenequery.pipeline.outputs import SESSION, output_file

USUAL_TOP = 25
DOUBTED = (
    "Your other answers contradict these. Change the mark, or give it twice in one command "
    "to confirm it:"
)


@command()
@options.folder
@argument("images", metavar="IMAGE...", type=PATH, nargs=-1)
@option("--relevant", type=PATH, multiple=True, help="An image that is wanted. Repeatable.")
@option("--irrelevant", type=PATH, multiple=True, help="One that is not. Repeatable.")
@option("--where", "query", metavar="QUERY", help="Rank inside a coverage query.")
@option(
    "--top", type=COUNT, help="How many results to list. Default: 25, or all that --min-rank keeps."
)
@option("--min-rank", type=FloatRange(-1, 1), help="A cut-off. Above 0, an image is likely wanted.")
@option("--ask", type=COUNT, default=8, help="How many images to ask about.")
@option(
    "--strategy",
    help="default, uncertain, probable, random, committee, far, batch, rocchio, reweight.",
)
@option("--session", type=PATH, metavar="FILE", help="Resume from this file, and save to it.")
@output_options
def similar(
    images: tuple[Path, ...],
    relevant: tuple[Path, ...],
    irrelevant: tuple[Path, ...],
    query: str | None,
    top: int | None,
    min_rank: float | None,
    ask: int,
    strategy: str | None,
    session: Path | None,
    **given: Any,
) -> None:
    """Rank images by likeness to examples, and suggest which to label."""
    if session:
        session = output_file(session, SESSION)
    output, folder = Output.taken_from(given), Folder(**given)
    output.check(folder.collection)
    folder.update()
    loop = scenequery.similar(
        folder.collection,
        images,
        relevant=relevant,
        irrelevant=irrelevant,
        where=query,
        strategy=strategy,
        resume=session if session and session.is_file() else None,
    )
    top = USUAL_TOP if top is None and min_rank is None else top
    results, pool = loop.selection(top, -1 if min_rank is None else min_rank), loop.ask(ask)
    doubted = [image.path for image in loop.doubted(len(loop.labels))]
    if session:
        loop.save(session)
    output.write_files(results)
    if output.as_json:
        listed = [{"path": path, "rank": rank} for path, rank in [*results.table()][1:]]
        asked = [{"path": image.path, "rank": image.rank} for image in pool]
        again = [{"path": path} for path in doubted]
        print_json({"results": listed, "pool": asked, "likely": results.likely, "doubted": again})
        return
    output.print(results)
    tell(results.summary())
    if pool:
        tell("Mark these with --relevant or --irrelevant:", *(f"  {image.path}" for image in pool))
    if doubted:
        tell(DOUBTED, *(f"  {path}" for path in doubted))
