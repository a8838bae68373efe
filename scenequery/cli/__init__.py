"""The command line, a thin front on the Python API.

Commands import what they need when they run, so that each starts quickly.
"""

import io
import os
import sys
import warnings

import typer

from scenequery.cli import finding, learning
from scenequery.cli.terminal import tell
from scenequery.errors import SceneQueryError

MISTAKE, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Find images by what covers them, with a forecast of how good the answer is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (*finding.COMMANDS, *learning.COMMANDS):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")
    # Pillow remarks on every oddity of metadata; a file that matters is reported as skipped.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        app(prog_name="scenequery")
    except SystemExit as ending:
        if ending.code != INTERRUPTED:
            raise
        tell("Stopped. What was finished is kept.")
        # Leave without waiting for a thread that is deep in one large image or one fold.
        os._exit(INTERRUPTED)
    except SceneQueryError as error:
        tell(str(error))
        sys.exit(MISTAKE)
    except OSError as error:
        tell(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(MISTAKE)
