"""COCO JSON: polygons and both kinds of run-length code."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveInt

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.config import Name, validated
from scenequery.pipeline.datasets.shapes import canvas_for, decode_runs, fill_polygons, resized
from scenequery.pipeline.datasets.source import (
    ImageFinder,
    Regions,
    Sample,
    Size,
    Source,
    check_aspect,
    files_under,
)
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS

Id = int | str


class Runs(BaseModel):
    counts: str | list[NonNegativeInt]
    size: tuple[PositiveInt, PositiveInt]


class Annotation(BaseModel):
    image_id: Id
    category_id: Id
    segmentation: list[list[FiniteFloat]] | Runs | None = None


class Picture(BaseModel):
    id: Id
    file_name: str
    width: int = Field(0, ge=0, lt=2**31)
    height: int = Field(0, ge=0, lt=2**31)


class Category(BaseModel):
    id: Id
    name: Name


class Document(BaseModel):
    images: list[Picture]
    annotations: list[Annotation]
    categories: list[Category]


Outline = tuple[str, Path, Picture, list[list[float]] | Runs]


def read_coco(image_folder: Path, documents: list[Path]) -> Source:
    """An image that is listed without annotations shows none of the categories."""
    images = files_under(image_folder)
    finder = ImageFinder(images)
    classes: dict[str, str] = {}
    outlines: dict[Path, list[Outline]] = {}
    unmatched = []
    for path in documents:
        document = validated(Document, read_text(path), path)
        names = {str(category.id): category.name for category in document.categories}
        classes |= {name: category_id for category_id, name in names.items()}
        pictures = {str(picture.id): picture for picture in document.images}
        by_picture = defaultdict(list)
        for annotation in document.annotations:
            picture_id, category_id = str(annotation.image_id), str(annotation.category_id)
            if picture_id not in pictures:
                raise SceneQueryError(f"{path}: image id {picture_id} is missing from its images.")
            picture = pictures[picture_id]
            if category_id not in names:
                raise SceneQueryError(
                    f"{path}: {picture.file_name} has id {category_id}, missing from `categories`."
                )
            if not annotation.segmentation:
                raise SceneQueryError(
                    f"{path}: a {names[category_id]!r} in {picture.file_name} has no segmentation. "
                    "Boxes do not measure coverage; export polygons or masks."
                )
            outline = (names[category_id], path, picture, annotation.segmentation)
            by_picture[picture_id].append(outline)
        claimed: dict[Path, str] = {}
        for picture_id, picture in pictures.items():
            if image := finder.find(picture.file_name, path):
                if claimed.setdefault(image, picture.file_name) != picture.file_name:
                    raise SceneQueryError(
                        f"{path}: both {claimed[image]} and {picture.file_name} lead to {image}."
                    )
                outlines.setdefault(image, []).extend(by_picture[picture_id])
            else:
                unmatched.append(picture.file_name)
    samples = [Sample(image, partial(_draw, image, outlines[image])) for image in sorted(outlines)]
    unlabelled = [image for image in images if image not in outlines]
    return Source("coco", classes, samples, unlabelled, unmatched)


def _draw(image: Path, outlines: list[Outline], size: Size) -> Regions:
    canvas = canvas_for(size)
    for name, path, picture, segmentation in outlines:
        if isinstance(segmentation, Runs):
            drawn_on = segmentation.size[::-1]
            if drawn_on[0] * drawn_on[1] > MAX_MEGAPIXELS * 1e6:
                raise SceneQueryError(f"{path} has a mask of over {MAX_MEGAPIXELS:g} megapixels.")
            check_aspect(image, size, path, drawn_on)
            yield name, resized(decode_runs(segmentation.counts, drawn_on, path), canvas)
            continue
        drawn_on = (picture.width or size[0], picture.height or size[1])
        check_aspect(image, size, path, drawn_on)
        if any(len(numbers) % 2 for numbers in segmentation):
            raise SceneQueryError(f"{path}: a polygon in {picture.file_name} has an x without a y.")
        polygons = [np.reshape(numbers, (-1, 2)) / drawn_on for numbers in segmentation]
        yield name, fill_polygons(polygons, path, canvas)
