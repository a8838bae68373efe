"""The commands that answer a coverage query."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import IntRange, argument, command, option

import scenequery
from scenequery.cli import options
from scenequery.cli.folder import Folder
from scenequery.cli.options import COUNT, GOAL, PATH, flag, refuse
from scenequery.cli.terminal import (
    print_json,
    print_paths,
    print_table,
    progress_bars,
    tell,
)
from scenequery.errors import SceneQueryError
from scenequery.pipeline.methods import METHODS, as_method
from scenequery.pipeline.outputs import CONTACT_SHEET, output_file
from scenequery.pipeline.search.replies import read_answers
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.query import parse_query

if TYPE_CHECKING:
    from scenequery import Answer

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
@option("--second-look", type=PATH, metavar="MODEL", help="Have it judge the doubtful images.")
@option("--look-at", type=IntRange(min=1), help="How many. Default: a fifth, and at most 200.")
@option("--ask", type=COUNT, help="Print so many images to say yes or no about, as CSV to fill in.")
@option("--answers", type=PATH, metavar="FILE", help="A CSV of path,match: yes or no.")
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
    second_look: Path | None,
    look_at: int | None,
    ask: int | None,
    answers: Path | None,
    forecast_only: bool,
    as_json: bool,
    as_csv: bool,
    null: bool,
    html: Path | None,
    link_to: Path | None,
    **where: Any,
) -> None:
    """Find images by what covers them, as in "beach >30%, no people"."""
    # A mistake should show before a long wait for the index, not after it.
    if as_json + as_csv + null > 1:
        raise SceneQueryError("Choose one of --json, --csv and -0.")
    folder, chosen = Folder(**where), as_method(method, METHODS)
    if forecast_only:
        refuse("--csv", "-0", when="with --forecast-only")
    refuse(*UNUSED_BY.get(chosen, ["--top"]), when=f"with the {chosen} method")
    if top is not None:
        refuse(*GOAL, when="with --top")
    collection = folder.collection
    if html:
        output_file(html, CONTACT_SHEET)
    if link_to:
        from scenequery.pipeline.reports.exports import describe_links, link_folder

        link_folder(link_to, collection)
    parse_query(query, collection.possible_names)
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
            method=chosen,
            distribution=distribution,
            second_look=second_look,
            look_at=look_at,
            ask=ask,
            answers=said,
            progress=progress,
        )
    if html:
        scenequery.contact_sheet(answer, html)
    if link_to:
        tell(f"Images in {link_to}: {describe_links(scenequery.link_to(answer, link_to))}.")
    if as_json:
        print_json(answer.as_dict(results=not forecast_only))
    elif ask is not None:
        earlier = ([path, "yes" if match else "no"] for path, match in (said or {}).items())
        write_csv(
            sys.stdout, [["path", "match"], *earlier, *([path, ""] for path in answer.questions)]
        )
        tell("Save that to a new file, write yes or no after each path, and give it to --answers.")
    elif not forecast_only:
        _print_answer(answer, as_csv, null)
    tell(*answer.notes(), answer.summary())


def _print_answer(answer: "Answer", as_csv: bool = False, null: bool = False) -> None:
    if not as_csv and (null or not sys.stdout.isatty()):
        print_paths(answer.paths, "\0" if null else "\n")
        return
    from scenequery.pipeline.reports.exports import answer_table

    if as_csv:
        write_csv(sys.stdout, answer_table(answer))
    elif len(answer):
        header, *rows = ([*row[1:], row[0]] for row in answer_table(answer))
        print_table(list(map(str, header)), rows)
