"""A CSV of patch labels: image, row, column, concept. Patches that it omits are unknown."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.pipeline.datasets.pairing import ImageFinder
from scenequery.pipeline.datasets.regions import Size, from_mask
from scenequery.pipeline.datasets.source import (
    IGNORE,
    Regions,
    Sample,
    Source,
    files_under,
)
from scenequery.pipeline.datasets.tables import read_rows, whole_number
from scenequery.pipeline.spreadsheet import unescaped
from scenequery.retrieval.lexicon import concept_name

COLUMNS = ("image", "row", "column", "concept")
SYNONYMS = {
    **dict.fromkeys(("file", "filename", "path"), "image"),
    **dict.fromkeys(("label", "class"), "concept"),
    "col": "column",
}


def read_patches(image_folder: Path, path: Path, grid: int) -> Source:
    images = files_under(image_folder)
    finder = ImageFinder(image_folder, images)
    painted: dict[Path, dict[str, np.ndarray]] = defaultdict(dict)
    for line, (written, row, column, concept) in _records(path):
        place = f"{path}, line {line}"
        patch = [whole_number(cell) for cell in (row, column)]
        if not all(number in range(grid) for number in patch):
            raise SceneQueryError(
                f"{place}: row {row!r} and column {column!r} must be whole numbers from 0 to "
                f"{grid - 1}. For another grid, set `grid` in a config."
            )
        if not (image := finder.find(unescaped(written), path)):
            raise SceneQueryError(f"{place}: there is no image {written!r} in {image_folder}.")
        name = concept_name(unescaped(concept)) or IGNORE
        painted[image].setdefault(name, np.zeros((grid, grid), bool))[patch[0], patch[1]] = True
    names = sorted({name for masks in painted.values() for name in masks})
    samples = [Sample(image, partial(_draw, painted[image])) for image in sorted(painted)]
    unlabelled = [image for image in images if image not in painted]
    return Source("patches", dict.fromkeys(names, "by name"), samples, unlabelled)


def _records(path: Path) -> list[tuple[int, list[str]]]:
    """The four cells of each row, in the order of COLUMNS. Titles above the header are dropped."""
    rows = read_rows(path)
    order, header = list(range(len(COLUMNS))), None
    for position, (_, cells) in enumerate(rows[:20]):
        headings = [SYNONYMS.get(cell.lower(), cell.lower()) for cell in cells]
        if set(COLUMNS) <= set(headings):
            order, header, rows = [headings.index(c) for c in COLUMNS], cells, rows[position + 1 :]
            break
    width = len(header or COLUMNS)
    for line, cells in rows:
        if len(cells) <= max(order) or any(cells[width:]):
            raise SceneQueryError(f"{path}, line {line}: expected {', '.join(header or COLUMNS)}.")
    return [(line, [cells[i] for i in order]) for line, cells in rows if cells != header]


def _draw(masks: dict[str, np.ndarray], size: Size) -> Regions:
    for name, mask in masks.items():
        yield name, from_mask(mask)
    yield IGNORE, from_mask(~np.logical_or.reduce(list(masks.values())))
