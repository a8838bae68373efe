"""YOLO segmentation: a text file for each image, with a class id and a polygon on each line."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.config import Name, validated
from scenequery.pipeline.datasets.class_list import ClassList, numbered
from scenequery.pipeline.datasets.shapes import canvas_for, fill_polygons
from scenequery.pipeline.datasets.source import (
    Regions,
    Sample,
    Size,
    Source,
    files_under,
    pair_by_name,
    unpaired,
)
from scenequery.pipeline.datasets.tables import whole_number


class Description(BaseModel):
    names: dict[int, Name] | list[Name]


def read_yolo_names(path: Path) -> ClassList:
    try:
        # The base loader keeps every value as text, so that a class called `no` is not False.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise SceneQueryError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    names = validated(Description, content if isinstance(content, dict) else {}, path).names
    return (
        ClassList(str(path), names, {}) if isinstance(names, dict) else numbered(str(path), names)
    )


def read_yolo(folders: list[tuple[Path, Path]], classes: ClassList) -> Source:
    """Read pairs of image and label folders. An empty label file means that no class is there."""
    samples, unlabelled, unmatched = [], [], []
    for image_folder, label_folder in folders:
        images = files_under(image_folder)
        labels = files_under(label_folder, (".txt",))
        pairs = pair_by_name(image_folder, images, label_folder, labels)
        samples += [Sample(image, partial(_draw, path, classes)) for image, path in pairs.items()]
        unlabelled += [image for image in images if image not in pairs]
        unmatched += unpaired(labels, pairs)
    return Source("yolo", classes.describe(), samples, unlabelled, unmatched)


def _draw(path: Path, classes: ClassList, size: Size) -> Regions:
    polygons: dict[str, list[np.ndarray]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := line.split("#")[0].split()):
            continue
        place = f"{path}, line {number}"
        try:
            corners = np.array(cells[1:], float).reshape(-1, 2)
        except ValueError:
            raise SceneQueryError(f"{place}: expected a class id, then x y pairs.") from None
        if (class_id := whole_number(cells[0])) is None or class_id not in classes.by_id:
            raise SceneQueryError(f"{place}: id {cells[0]} is missing from {classes.source}.")
        if len(corners) < 3:
            raise SceneQueryError(
                f"{place} is not a polygon. Boxes do not measure coverage; export segmentation."
            )
        if not (np.abs(corners - 0.5) <= 1).all():
            raise SceneQueryError(f"{place}: coordinates must be fractions of the image, 0 to 1.")
        polygons.setdefault(classes.by_id[class_id], []).append(corners)
    for name, outlines in polygons.items():
        yield name, fill_polygons(outlines, path, canvas_for(size))
