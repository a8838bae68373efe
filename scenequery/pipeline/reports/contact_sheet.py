"""An answer as one HTML file, with each concept's patches drawn over the photos."""

import os
from itertools import cycle

import numpy as np

from scenequery.detectors.maps import PLAIN_LEVEL
from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import StrPath
from scenequery.pipeline.outputs import CONTACT_SHEET, output_file
from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.reports.page import data_url, render
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.results import Results
from scenequery.pipeline.workers import map_in_threads, silent

MOST_IMAGES = 500
THUMBNAIL_SIDE = 320
ASKING = "Does each of these match? The detector's guess is left out, so that it cannot sway you."
COLOURS = ("#ff2d95", "#ffc400", "#00c8ff", "#7c4dff", "#00e676", "#ff6d00")


def contact_sheet(answer: Results, path: StrPath, most: int = MOST_IMAGES) -> None:
    """Write the best `most` images, or the questions if there are any.

    The file holds their thumbnails, and no absolute path.
    """
    if most < 0:
        raise SceneQueryError(f"A contact sheet cannot show {most} images.")
    target = output_file(path, CONTACT_SHEET)
    summary, paths, grid = (
        answer.summary(),
        answer.paths_of(answer.rows[:most]),
        answer.collection.model.extractor.grid,
    )
    total, captions, maps = len(answer), answer.captions(most), answer.maps_of(answer.rows[:most])
    if isinstance(answer, Answer) and (questions := answer.questions):
        summary, paths, total, maps = ASKING, questions[:most], len(questions), {}
        captions = [str(number + 1) for number in range(len(paths))]
    pictures = map_in_threads(_picture, paths, "Drawing", silent)
    cards = [
        {
            "caption": captions[place],
            "name": os.path.relpath(path, answer.collection.folder),
            "picture": pictures[place],
            "outlines": {name: _outline(levels[place], grid) for name, levels in maps.items()},
        }
        for place, path in enumerate(paths)
    ]
    render(
        "contact_sheet.html",
        target,
        kind=CONTACT_SHEET.name,
        query=answer.title,
        summary=summary,
        total=total,
        cards=cards,
        grid=grid,
        colours=dict(zip(maps, cycle(COLOURS))),
    )


def _picture(path: str) -> str | None:
    try:
        return data_url("jpeg", thumbnail(path, THUMBNAIL_SIDE))
    except UnreadableImageError:
        return None


def _outline(levels: np.ndarray, grid: int) -> str:
    patches = np.argwhere(levels.reshape(grid, grid) >= PLAIN_LEVEL)
    return "".join(f"M{column} {row}h1v1h-1z" for row, column in patches)
