"""COCO JSON: polygons, both kinds of run-length code, and panoptic PNGs."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.config import Name, validated
from scenequery.pipeline.datasets.formats.mask_files import load_mask
from scenequery.pipeline.datasets.pairing import ImageFinder, telling_folders
from scenequery.pipeline.datasets.regions import Size, canvas_for, from_code, from_polygons
from scenequery.pipeline.datasets.source import (
    IGNORE,
    Regions,
    Sample,
    Source,
    check_aspect,
    files_under,
)
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS

Id = int | str
Pixels = Annotated[int, Field(ge=0, lt=2**31)]
Extent = Annotated[int, Field(gt=0, lt=2**31)]


class Runs(BaseModel):
    counts: str | list[Pixels]
    size: tuple[Extent, Extent]


class Segment(BaseModel):
    id: int
    category_id: Id


class Annotation(BaseModel):
    """An object's outline or, in a panoptic file, all the segments of an image."""

    image_id: Id
    category_id: Id | None = None
    segmentation: list[list[FiniteFloat]] | Runs | None = Field(None, union_mode="left_to_right")
    file_name: str = ""
    segments_info: list[Segment] | None = None


class Picture(BaseModel):
    id: Id
    file_name: str
    width: Pixels | None = None
    height: Pixels | None = None


class Category(BaseModel):
    id: Id
    name: Name


class Document(BaseModel):
    images: list[Picture]
    annotations: list[Annotation]
    categories: list[Category]


@dataclass
class Entry:
    """What one file says of one image."""

    path: Path
    picture: Picture
    scope: frozenset[str]
    polygons: list[tuple[str, list[float]]] = field(default_factory=list)
    codes: list[tuple[str, Runs]] = field(default_factory=list)
    panoptic: list[tuple[Path, dict[int, str]]] = field(default_factory=list)
    """A PNG of segment ids, and the class of each."""


def read_coco(image_folder: Path, documents: list[Path]) -> Source:
    """An image shows no more of a file's categories than it is given, if that file lists it."""
    classes: dict[str, str] = {}
    entries = []
    for path in documents:
        document = validated(Document, read_text(path), path)
        classes |= {category.name: str(category.id) for category in document.categories}
        entries += _entries(path, document)
    pngs = {png for entry in entries for png, _ in entry.panoptic}
    images = [image for image in files_under(image_folder) if image not in pngs]
    by_image, unmatched = _matched(entries, image_folder, images)
    joined = cache(frozenset.union)
    samples = [
        Sample(image, partial(_draw, image, own), joined(*(entry.scope for entry in own)))
        for image, own in sorted(by_image.items())
    ]
    unlabelled = [image for image in images if image not in by_image]
    return Source("coco", classes, samples, unlabelled, unmatched)


def _entries(path: Path, document: Document) -> list[Entry]:
    names = {str(category.id): category.name for category in document.categories}
    scope = frozenset(names.values())
    entries: dict[str, Entry] = {}
    for picture in document.images:
        first = entries.setdefault(str(picture.id), Entry(path, picture, scope)).picture
        if first.file_name != picture.file_name:
            raise SceneQueryError(
                f"{path}: {first.file_name} and {picture.file_name} both have id {picture.id}."
            )

    def name_of(category_id: Id | None, entry: Entry) -> str:
        if str(category_id) not in names:
            raise SceneQueryError(
                f"{path}: {entry.picture.file_name} has id {category_id}, "
                "missing from `categories`."
            )
        return names[str(category_id)]

    png_folder = _panoptic_folder(path)
    for annotation in document.annotations:
        if not (entry := entries.get(str(annotation.image_id))):
            raise SceneQueryError(
                f"{path}: image id {annotation.image_id} is missing from its images."
            )
        if annotation.segments_info is not None:
            segments = {s.id: name_of(s.category_id, entry) for s in annotation.segments_info}
            entry.panoptic.append((png_folder / annotation.file_name, {0: IGNORE} | segments))
            continue
        name = name_of(annotation.category_id, entry)
        if isinstance(annotation.segmentation, Runs):
            entry.codes.append((name, annotation.segmentation))
        elif annotation.segmentation:
            entry.polygons += [(name, numbers) for numbers in annotation.segmentation]
        else:
            raise SceneQueryError(
                f"{path}: a {name!r} in {entry.picture.file_name} has no segmentation. "
                "Boxes do not measure coverage; export polygons or masks."
            )
    return list(entries.values())


def _panoptic_folder(path: Path) -> Path:
    """It has the file's name, and is beside the file or beside `annotations`."""
    beside, above = path.with_suffix(""), path.parent.parent / path.stem
    return above if above.is_dir() and not beside.is_dir() else beside


def _matched(
    entries: list[Entry], image_folder: Path, images: list[Path]
) -> tuple[dict[Path, list[Entry]], list[str]]:
    """The entries of each image, and the names in those whose image is missing."""
    finder = ImageFinder(image_folder, images)
    folders = {image.parent for image in images}
    homes = {path: _home(path, image_folder, folders) for path in {e.path for e in entries}}
    claims, unmatched = defaultdict(list), []
    for entry in entries:
        if image := finder.find(entry.picture.file_name, entry.path, homes[entry.path]):
            claims[image].append(entry)
        else:
            unmatched.append(entry.picture.file_name)

    def standing(entry: Entry, image: Path) -> tuple[bool, bool]:
        home, written = homes[entry.path], telling_folders(entry.picture.file_name)
        return bool(home and image.is_relative_to(home)), written == finder.folders_of(image)

    for image, rivals in claims.items():
        if len(rivals) == 1:
            continue
        best = max(rivals, key=partial(standing, image=image))
        claims[image] = []
        for entry in rivals:
            name, best_name = entry.picture.file_name, best.picture.file_name
            same_path = telling_folders(name) == telling_folders(best_name)
            weaker = standing(entry, image) < standing(best, image)
            if weaker and (entry.scope == best.scope or not same_path):
                unmatched.append(name)
            elif same_path:
                claims[image].append(entry)
            else:
                raise SceneQueryError(f"{entry.path}: both {best_name} and {name} lead to {image}.")
    return dict(claims), unmatched


def _home(path: Path, image_folder: Path, folders: set[Path]) -> Path | None:
    """The folder that a file describes: its own, or `Train` for `instances_Train.json`."""
    if path.parent in folders and path.parent != image_folder:
        return path.parent
    subsets = {
        image_folder / name for f in folders for name in f.relative_to(image_folder).parts[:1]
    }
    named = [s for s in subsets if f"_{path.stem}".lower().endswith(f"_{s.name}".lower())]
    return max(named, key=lambda subset: len(subset.name), default=None)


def _draw(image: Path, entries: list[Entry], size: Size) -> Regions:
    bitmaps = [drawn for entry in entries for drawn in _bitmaps(image, entry, size)]
    canvas = bitmaps[0][1].canvas if bitmaps else canvas_for(size)
    for name, region in bitmaps:
        yield name, region.resized(canvas)
    for entry in entries:
        if entry.polygons:
            yield from _polygons(image, entry, size, canvas)


def _polygons(image: Path, entry: Entry, size: Size, canvas: Size) -> Regions:
    drawn_on = (entry.picture.width or size[0], entry.picture.height or size[1])
    check_aspect(image, size, entry.path, drawn_on)
    names, outlines = zip(*entry.polygons, strict=True)
    if any(len(numbers) % 2 for numbers in outlines):
        raise SceneQueryError(
            f"{entry.path}: a polygon in {entry.picture.file_name} has an x without a y."
        )
    polygons = [np.array(numbers).reshape(-1, 2) / drawn_on for numbers in outlines]
    return zip(names, from_polygons(polygons, entry.path, canvas), strict=True)


def _bitmaps(image: Path, entry: Entry, size: Size) -> Regions:
    for png, names in entry.panoptic:
        mask = load_mask(png)
        check_aspect(image, size, png, mask.size)
        for value, region in mask.regions.items():
            # Red is the lowest byte of a segment's id.
            segment = (
                int.from_bytes(mask.colours[value].to_bytes(3), "little") if mask.colours else value
            )
            if segment not in names:
                raise SceneQueryError(f"{png} has segment {segment}, missing from {entry.path}.")
            yield names[segment], region
    for name, code in entry.codes:
        height, width = code.size
        if width * height > MAX_MEGAPIXELS * 1e6:
            raise SceneQueryError(f"{entry.path} has a mask of over {MAX_MEGAPIXELS:g} megapixels.")
        check_aspect(image, size, entry.path, (width, height))
        yield name, from_code(code.counts, (width, height), entry.path)
