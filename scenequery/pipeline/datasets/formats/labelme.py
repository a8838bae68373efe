"""LabelMe: one JSON file of shapes for each image."""

import base64
import io
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import read_text
from scenequery.pipeline.config import Name, validated
from scenequery.pipeline.datasets.pairing import ImageFinder, pair_by_name
from scenequery.pipeline.datasets.regions import Size, canvas_for, from_mask, from_polygons, union
from scenequery.pipeline.datasets.source import (
    Regions,
    Sample,
    Source,
    check_aspect,
    files_under,
)
from scenequery.pipeline.photos.decoding import opened

WITHOUT_AREA = ("point", "points", "line", "linestrip")


class Shape(BaseModel):
    label: Name
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: Name | None = None
    mask: str | None = None


class Drawing(BaseModel):
    shapes: list[Shape]
    image: str = Field("", alias="imagePath")
    width: PositiveInt | None = Field(None, alias="imageWidth", lt=2**31)
    height: PositiveInt | None = Field(None, alias="imageHeight", lt=2**31)


def read_labelme(image_folder: Path, label_folder: Path) -> Source:
    images = files_under(image_folder)
    finder = ImageFinder(image_folder, images)
    drawings = {}
    for path in files_under(label_folder, (".json",)):
        text = read_text(path)
        if '"shapes"' in text:
            drawings[path] = validated(Drawing, text, path)

    # A file renamed along with its photo still holds the photo's old name, so its own name leads.
    by_stem: dict[str, list[Path]] = {}
    for image in images:
        by_stem.setdefault(image.stem.lower(), []).append(image)
    image_folders = {image.parent for image in images}
    samples: dict[Path, Sample] = {}
    unmatched = []
    for path, drawing in drawings.items():
        namesakes = by_stem.get(path.stem.lower(), [])
        home = path.parent if path.parent in image_folders else None
        named = finder.find(drawing.image, path, home)
        if namesakes and named not in namesakes:
            named = next(iter(pair_by_name(image_folder, namesakes, label_folder, [path])), None)
        if named in samples:
            raise SceneQueryError(f"{named} has two label files; one is {path}.")
        if named:
            samples[named] = Sample(named, partial(_draw, named, path, drawing))
        else:
            unmatched.append(str(path))
    shapes = [shape for drawing in drawings.values() for shape in drawing.shapes]
    names = sorted({shape.label for shape in shapes if shape.shape_type not in WITHOUT_AREA})
    unlabelled = [image for image in images if image not in samples]
    classes = dict.fromkeys(names, "by name")
    return Source("labelme", classes, list(samples.values()), unlabelled, unmatched)


def _draw(image: Path, path: Path, drawing: Drawing, size: Size) -> Regions:
    drawn_on = (drawing.width or size[0], drawing.height or size[1])
    check_aspect(image, size, path, drawn_on)
    canvas = canvas_for(size)
    above = None
    for shape in reversed(drawing.shapes):  # A later shape covers the earlier ones.
        if shape.shape_type in WITHOUT_AREA:
            continue
        if shape.shape_type == "mask":
            region = from_mask(_pasted_mask(shape, path, drawn_on, canvas))
        else:
            region = from_polygons([_outline(shape, path) / drawn_on], path, canvas)[0]
        yield shape.label, region.without(above) if above else region
        above = union([above, region]) if above else region


def _outline(shape: Shape, path: Path) -> np.ndarray:
    points = np.reshape(shape.points, (-1, 2))
    match shape.shape_type, len(points):
        case (None | "polygon", _) | ("rectangle" | "rotation" | "oriented_rectangle", 4):
            return points
        case "rectangle", 2:
            (left, top), (right, bottom) = points
            return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        case "circle", 2:
            angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            radius = np.hypot(*(points[1] - points[0]))
            return points[0] + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    raise SceneQueryError(
        f"{path}: cannot draw {shape.label!r}, a {shape.shape_type!r} of {len(points)} points."
    )


def _pasted_mask(shape: Shape, path: Path, drawn_on: Size, canvas: Size) -> np.ndarray:
    """A small PNG whose top left corner is the shape's first point."""
    try:
        with opened(io.BytesIO(base64.b64decode(shape.mask or ""))) as picture:
            inside = np.pad(np.asarray(picture.convert("L")) > 0, 1)
        left, top = shape.points[0]
    except (ValueError, IndexError, UnreadableImageError):
        raise SceneQueryError(f"{path}: the mask of {shape.label!r} is damaged.") from None
    rows, columns = (
        ((np.arange(cells) + 0.5) * extent / cells - start + 1).clip(0, last - 1).astype(int)
        for cells, extent, start, last in zip(
            canvas[::-1], drawn_on[::-1], (top // 1, left // 1), inside.shape, strict=True
        )
    )
    return inside[rows][:, columns]
