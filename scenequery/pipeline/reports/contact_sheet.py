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
from scenequery.pipeline.workers import map_in_threads, silent

MOST_IMAGES = 500
THUMBNAIL_SIDE = 320
COLOURS = ("#ff2d95", "#ffc400", "#00c8ff", "#7c4dff", "#00e676", "#ff6d00")


def contact_sheet(answer: Answer, path: StrPath, most: int = MOST_IMAGES) -> None:
    """Write the best `most` images, or the questions if there are any.

    The file holds their thumbnails, and no absolute path.
    """
    if most < 0:
        raise SceneQueryError(f"A contact sheet cannot show {most} images.")
    target = output_file(path, CONTACT_SHEET)
    asking, grid = bool(answer.plan["ask"]), answer.collection.model.extractor.grid
    rows = answer.selection.questions if asking else answer.rows
    matches, maps = answer.matches_of(rows[:most]), answer.maps_of(rows[:most])
    pictures = map_in_threads(_picture, [match.path for match in matches], "Drawing", silent)
    cards = [
        {
            "match": match,
            "name": os.path.relpath(match.path, answer.collection.folder),
            "picture": picture,
            "outlines": {name: _outline(levels[place], grid) for name, levels in maps.items()},
        }
        for place, (match, picture) in enumerate(zip(matches, pictures, strict=True))
    ]
    render(
        "contact_sheet.html",
        target,
        kind=CONTACT_SHEET.name,
        query=answer.plan["query"],
        summary=answer.summary(),
        total=len(rows),
        asking=asking,
        cards=cards,
        grid=grid,
        colours=dict(zip(answer.concepts, cycle(COLOURS))),
    )


def _picture(path: str) -> str | None:
    try:
        return data_url("jpeg", thumbnail(path, THUMBNAIL_SIDE))
    except UnreadableImageError:
        return None


def _outline(levels: np.ndarray, grid: int) -> str:
    patches = np.argwhere(levels.reshape(grid, grid) >= PLAIN_LEVEL)
    return "".join(f"M{column} {row}h1v1h-1z" for row, column in patches)
