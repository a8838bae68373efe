"""Arguments and options that several commands share. Each one works, or is refused."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.retrieval.goals import Aim

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=0)


class StrictGroup(click.Group):
    """Refuses a single-valued option that is given twice, where Click would keep the last."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            parser = command.make_parser(click.Context(command, ctx, name))
            _, _, given = parser.parse_args(list(rest))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, click.Option) and _keeps_one_value(option):
                    names = "/".join(option.opts + option.secondary_opts)
                    raise SceneQueryError(f"{names} is given {times} times. Give it once.")
        return name, command, rest


def _keeps_one_value(option: click.Option) -> bool:
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))


def refuse(*names: str, when: str) -> None:
    """Refuse these options of the running command, unless they are left at their defaults."""
    context = click.get_current_context()
    for option in context.command.params:
        key = str(option.name)
        given = context.get_parameter_source(key) is ParameterSource.COMMANDLINE
        for name in set(names) & set(option.opts):
            if given and context.params[key] != option.default:
                raise SceneQueryError(f"{name} has no effect {when}. Leave it out.")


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
model = click.option(
    "--model", type=PATH, metavar="MODEL", help="fast (the default), accurate, or a file."
)
tile = click.option(
    "--tile",
    type=COUNT,
    metavar="PIXELS",
    help="Cut images into tiles. Default: as the model was trained.",
)
folder = together(
    click.argument("folder", type=PATH),
    model,
    click.option("--index", type=PATH, metavar="DIR", help="Default: in your data folder."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these out. Repeatable."),
    tile,
    flag("--no-update", help="Use the index as it is."),
    click.option("--max-megapixels", default=MAX_MEGAPIXELS, help="Refuse larger images."),
)
GOAL = ("--goal", "--min-precision", "--min-recall")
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
