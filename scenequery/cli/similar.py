"""The command for query by example."""

import sys
from pathlib import Path
from typing import Any

from click import argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import COUNT, PATH
from scenequery.cli.terminal import print_json, print_paths, print_table, tell
from scenequery.pipeline.outputs import SESSION, output_file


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
    help="default, uncertain, probable, random, committee, far, batch, rocchio, reweight.",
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
    strategy: str | None,
    session: Path | None,
    as_json: bool,
    **where: Any,
) -> None:
    """Rank images by likeness to examples, and suggest which to label."""
    if session:
        session = output_file(session, SESSION)
    (folder := Folder(**where)).update()
    loop = scenequery.similar(
        folder.collection,
        images,
        relevant=relevant,
        irrelevant=irrelevant,
        where=query,
        strategy=strategy,
        resume=session if session and session.is_file() else None,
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
