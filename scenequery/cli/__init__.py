"""The command line, a thin front on the Python API.

Commands import what they need when they run, so that each starts quickly.
"""

import io
import os
import sys
import warnings

import click

from scenequery.cli.evaluate import evaluate, predict, run
from scenequery.cli.index import export, index, serve
from scenequery.cli.measure import measure
from scenequery.cli.options import StrictGroup
from scenequery.cli.search import demo, search
from scenequery.cli.similar import similar
from scenequery.cli.terminal import tell
from scenequery.cli.train import calibrate, train
from scenequery.cli.words import card, words
from scenequery.errors import SceneQueryError

MISTAKE, INTERRUPTED = 2, 130

app = StrictGroup(
    "scenequery",
    [
        demo,
        search,
        words,
        similar,
        index,
        measure,
        export,
        serve,
        train,
        calibrate,
        evaluate,
        predict,
        run,
        card,
    ],
    help="Find images by what covers them, with a forecast of how good the answer is.",
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
click.version_option(package_name="scenequery")(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Pillow remarks on every oddity of metadata; a file that matters is reported as skipped.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        app.main(prog_name="scenequery", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(MISTAKE)
    except click.Abort:
        tell("Stopped. What was finished is kept.")
        # Leave without waiting for a thread that is deep in one large image or one fold.
        os._exit(INTERRUPTED)
    except SceneQueryError as error:
        tell(str(error))
        sys.exit(MISTAKE)
    except OSError as error:
        tell(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(MISTAKE)
