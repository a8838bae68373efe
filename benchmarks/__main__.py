"""python -m benchmarks [SECTION...] prints Markdown tables. See docs/benchmarks.md."""

import os
import sys
import tempfile

from benchmarks import answering, indexing, web
from benchmarks.inputs import WORK

SECTIONS = {
    "training": indexing.training,
    "indexing": indexing.indexing,
    "tiles": indexing.tiles,
    "checking": indexing.checking,
    "searching": answering.searching,
    "feedback": answering.feedback,
    "teaching": answering.teaching,
    "web": web.web,
    "scaling": indexing.scaling,
    "segmentation": indexing.segmentation,
}


def main(chosen: list[str]) -> None:
    if not set(chosen) <= set(SECTIONS):
        sys.exit(f"Sections: {', '.join(SECTIONS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as home:
        os.environ["SCENEQUERY_HOME"] = home  # The user's own labels are neither read nor changed.
        for name in chosen:
            SECTIONS[name]()


if __name__ == "__main__":
    main(sys.argv[1:] or list(SECTIONS))
