"""The commands that answer a coverage query."""

import sys
from pathlib import Path
from typing import Any

from click import IntRange, argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import COUNT, GOAL, PATH, flag, refuse
from scenequery.cli.results import Output, output_options
from scenequery.cli.terminal import (
    print_json,
    progress_bars,
    tell,
)
from scenequery.pipeline.methods import METHODS, as_method
from scenequery.pipeline.search.coverage_search import read_query
from scenequery.pipeline.search.replies import read_answers
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.retrieval.goals import Aim, Goal

UNUSED_BY = {"calibrated": ["--distribution"], "mapping": ["--distribution", "--top", *GOAL]}
"""The options that a method has no use for. The paper's other methods lack only --top."""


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
        Output().print(answer)
    tell(answer.summary(), f"Contact sheet: {output}")


@command()
@options.folder
@argument("query")
@options.goal
@option("--top", type=COUNT, help="Take the likeliest so many, in place of a goal.")
@flag("--distinct", help="Keep the best of each burst or set of near-copies.")
@option("--method", default="calibrated", help=f"One of {', '.join(METHODS)}.")
@option(
    "--distribution",
    default="complete",
    help="For the paper's methods: also two-class, uniform or a file.",
)
@option("--second-look", type=PATH, metavar="MODEL", help="Have it judge the doubtful images.")
@option("--look-at", type=IntRange(min=1), help="How many. Default: a fifth, and at most 200.")
@option("--ask", type=COUNT, help="Print so many images to say yes or no about, as CSV to fill in.")
@option("--answers", type=PATH, metavar="FILE", help="A CSV of path,match: yes or no.")
@flag("--forecast-only", help="List no images.")
@output_options
def search(
    query: str,
    goal: Aim,
    min_precision: float | None,
    min_recall: float | None,
    top: int | None,
    distinct: bool,
    method: str,
    distribution: str,
    second_look: Path | None,
    look_at: int | None,
    ask: int | None,
    answers: Path | None,
    forecast_only: bool,
    **given: Any,
) -> None:
    """Find images by what covers them, as in "beach >30%, no people"."""
    output = Output.taken_from(given)
    folder, chosen = Folder(**given), as_method(method, METHODS)
    if forecast_only:
        refuse("--csv", "-0", when="with --forecast-only")
    refuse(*UNUSED_BY.get(chosen, ["--top"]), when=f"with the {chosen} method")
    if top is not None:
        refuse(*GOAL, when="with --top")
    output.check(collection := folder.collection)
    read_query(query, collection.possible_names)
    if second_look is None:
        refuse("--look-at", when="without --second-look")
    else:
        refuse("--method", when="with --second-look")
        scenequery.Model.load(second_look)
    Goal(goal, min_precision, min_recall)
    if chosen != "calibrated":
        refuse("--ask", "--answers", when=f"with the {chosen} method")
    if ask is not None:
        refuse("-0", when="with --ask")
    said = None if answers is None else read_answers(answers)

    folder.update()
    with progress_bars() as progress:
        answer = scenequery.search(
            collection,
            query,
            goal=goal,
            min_precision=min_precision,
            min_recall=min_recall,
            top=top,
            distinct=distinct,
            method=chosen,
            distribution=distribution,
            second_look=second_look,
            look_at=look_at,
            ask=ask,
            answers=said,
            progress=progress,
        )
    output.write_files(answer)
    if output.as_json:
        print_json(answer.as_dict(results=not forecast_only))
    elif ask is not None:
        earlier = ([path, "yes" if match else "no"] for path, match in (said or {}).items())
        write_csv(
            sys.stdout, [["path", "match"], *earlier, *([path, ""] for path in answer.questions)]
        )
        tell("Save that to a new file, write yes or no after each path, and give it to --answers.")
    elif not forecast_only:
        output.print(answer)
    tell(*answer.notes(), answer.summary())
