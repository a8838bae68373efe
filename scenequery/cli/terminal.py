"""Results go to stdout and all else to stderr. Names are never markup or control codes."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.workers import Progress, silent

if TYPE_CHECKING:
    from rich.progress import TaskID

    from scenequery.pipeline.training.diagnosis import Suspect

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
MOST_NAMED = 20
MOST_SUSPECTS = 10


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def tell(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)


def tell_skipped(skipped: Sequence[Skipped]) -> None:
    tell(*(f"Skipped {problem.path}: {problem.reason}" for problem in skipped[:MOST_NAMED]))
    if len(skipped) > MOST_NAMED:
        tell(f"Skipped {len(skipped) - MOST_NAMED} more; `scenequery index --json` names them all.")


def tell_suspects(suspects: Sequence["Suspect"]) -> None:
    tell(*(f"Check the mask of {one.path}: {one.reason}." for one in suspects[:MOST_SUSPECTS]))
    if len(suspects) > MOST_SUSPECTS:
        tell(f"--json lists {len(suspects) - MOST_SUSPECTS} more masks that may be wrong.")


def print_json(content: object) -> None:
    print(json.dumps(content, default=asdict))


def print_paths(paths: Sequence[str], separator: str = "\n") -> None:
    if any(separator in path for path in paths):
        tell("A file's name holds a line break; -0 or --json keeps each path whole.")
    sys.stdout.writelines(path + separator for path in paths)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], stderr: bool = False
) -> None:
    """Aligned columns, text to the left and numbers to the right. Nothing is cut or wrapped."""
    rows = list(rows)
    lines = [[printable(cell_text(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    is_text = [isinstance(cell, str) for cell in (rows[0] if rows else header)]
    for line in lines:
        cells = zip(line, widths, is_text, strict=True)
        text = "  ".join(cell.ljust(w) if left else cell.rjust(w) for cell, w, left in cells)
        print(text.rstrip(), file=sys.stderr if stderr else sys.stdout)


def cell_text(cell: object) -> str:
    return "-" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal. Rich is not imported until there is something to show."""
    if not sys.stderr.isatty():
        yield silent
        return
    tasks: dict[str, TaskID] = {}
    display = None

    def report(step: str, done: int, total: int) -> None:
        nonlocal display
        from rich import console, progress

        if display is None:
            columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
            bars = progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            display = stack.enter_context(bars)
        if step not in tasks:
            tasks[step] = display.add_task(step)
        display.update(tasks[step], completed=done, total=total)

    with ExitStack() as stack:
        yield report
