"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.retrieval.goals import Aim

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=0)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def flag(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, is_flag=True, help=help)


def output(metavar: str, help: str, default: str | None = None) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=PATH, metavar=metavar, default=default, help=help)


labelled = click.argument("datasets", metavar="DATASET...", type=PATH, nargs=-1)
as_json = flag("--json", "as_json", help="Print one JSON object.")
model = click.option("--model", type=PATH, metavar="FILE", help="Default: the built-in one.")
folder = together(
    click.argument("folder", type=PATH),
    model,
    click.option("--index", type=PATH, metavar="DIR", help="Default: in your data folder."),
    flag("--no-update", help="Use the index as it is."),
    click.option("--max-megapixels", default=MAX_MEGAPIXELS, help="Refuse larger images."),
)
goal = together(
    click.option(
        "--goal",
        type=click.Choice(get_args(Aim), case_sensitive=False),
        default="joint",
        help="What to maximise.",
    ),
    click.option("--min-precision", type=float, help="The least share that is right, 0 to 1."),
    click.option("--min-recall", type=float, help="The least share of matches found, 0 to 1."),
)
