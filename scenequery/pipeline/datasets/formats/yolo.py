"""YOLO segmentation: a text file for each image, with a class id and a polygon on each line."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.config import Name, validated
from scenequery.pipeline.datasets.class_list import FILE_NAMES, ClassList
from scenequery.pipeline.datasets.pairing import pair_by_name, unpaired
from scenequery.pipeline.datasets.regions import Size, canvas_for, from_polygons
from scenequery.pipeline.datasets.source import Regions, Sample, Source, child, files_under
from scenequery.pipeline.datasets.tables import whole_number

YAML_SUFFIXES = (".yaml", ".yml")

Folders = list[tuple[Path, Path]]
"""Folders of images, each with the folder of its labels."""


class Description(BaseModel):
    """Ultralytics' `data.yaml`."""

    file: Path
    names: dict[int, Name] | list[Name]
    path: str = ""
    train: str | list[str] = []
    val: str | list[str] = []
    test: str | list[str] = []
    kpt_shape: object = None
    skip_if_label_file_missing: bool = False

    @property
    def classes(self) -> ClassList:
        by_id = self.names if isinstance(self.names, dict) else dict(enumerate(self.names))
        return ClassList(str(self.file), by_id, {})

    @property
    def roots(self) -> list[Path]:
        """Where `path` may lead: Ultralytics also looks for it in a folder called `datasets`."""
        here, path = self.file.parent, Path(os.path.expanduser(self.path.replace("\\", "/")))
        places = (here / path, here / "datasets" / path, here / path.name, here)
        return [place for place in places if os.path.isdir(place)]

    @property
    def splits(self) -> list[Path]:
        """The folders of images that it names. Roboflow puts a needless `../` before each."""
        listed = (self.train, self.val, self.test)
        names = [name for s in listed for name in ([s] if isinstance(s, str) else s) if name]
        found = []
        for name in (name.replace("\\", "/") for name in names):
            places = (root / n for root in self.roots for n in (name.removeprefix("../"), name))
            found += [place for place in places if os.path.isdir(place)][:1]
        return list(dict.fromkeys(found))


def read_description(path: Path) -> Description:
    try:
        # The base loader keeps every value as text, so that a class called `no` is not False.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise SceneQueryError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    table = content if isinstance(content, dict) else {}
    return validated(Description, table | {"file": path}, path)


def folders_in(root: Path) -> Folders:
    """`images` and `labels` in a folder, or else in each of its splits."""
    for parents in ([root], sorted(path for path in root.glob("[!.]*") if path.is_dir())):
        pairs = [(child(parent, "images"), child(parent, "labels")) for parent in parents]
        if found := with_labels(
            [(images, labels) for images, labels in pairs if images and labels]
        ):
            return found
    return []


def described_folders(description: Description) -> Folders:
    splits = description.splits
    outermost = [split for split in splits if not set(split.parents) & set(splits)]
    found = with_labels([(split, label_folder(split)) for split in outermost])
    return found or next(filter(None, map(folders_in, description.roots)), [])


def label_folder(images: Path) -> Path:
    """YOLO puts `labels` for the last `images` in the path. Without one, they share a folder."""
    for folder in (images, *images.parents):
        if folder.name.lower() == "images":
            labels = child(folder.parent, "labels") or folder.with_name("labels")
            return labels / images.relative_to(folder)
    return images


def with_labels(folders: Folders) -> Folders:
    return [(images, labels) for images, labels in folders if labels.is_dir() and _labels(labels)]


def read_yolo(folders: Folders, classes: ClassList, description: Description | None) -> Source:
    """An empty label file means that no class is there. To Ultralytics, so does a missing one."""
    if description and description.kpt_shape:
        raise SceneQueryError(
            f"{description.file} has `kpt_shape`, so its labels are key points. "
            "They are not areas and do not measure coverage; export segmentation."
        )
    samples, unlabelled, unmatched = [], [], []
    for image_folder, labels_folder in folders:
        images, labels = files_under(image_folder), _labels(labels_folder)
        pairs = pair_by_name(image_folder, images, labels_folder, labels)
        empty = _backgrounds(images, pairs, description) if description else set()
        for image in images:
            if image in pairs or image in empty:
                samples.append(Sample(image, partial(_draw, pairs.get(image), classes)))
            else:
                unlabelled.append(image)
        unmatched += unpaired(labels, pairs)
    return Source("yolo", classes.describe(), samples, unlabelled, unmatched, classes.doubt)


def _labels(folder: Path) -> list[Path]:
    return [path for path in files_under(folder, (".txt",)) if path.name.lower() not in FILE_NAMES]


def _backgrounds(
    images: list[Path], pairs: dict[Path, Path], description: Description
) -> set[Path]:
    """Images without a label file. A split that has none at all is unlabelled, not empty."""
    if description.skip_if_label_file_missing:
        return set()
    splits = {split.resolve() for split in description.splits}
    split_of = {}
    for folder in {image.parent for image in images}:
        real = folder.resolve()
        split_of[folder] = next((f for f in (real, *real.parents) if f in splits), real)
    labelled = {split_of[image.parent] for image in pairs}
    return {image for image in images if image not in pairs and split_of[image.parent] in labelled}


def _draw(path: Path | None, classes: ClassList, size: Size) -> Regions:
    if path is None:
        return []
    names, polygons = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := line.split("#")[0].split()):
            continue
        place = f"{path}, line {number}"
        try:
            values = np.array(cells[1:], float)
            if _are_key_points(values):
                raise SceneQueryError(f"{place} has key points, which are not areas.")
            corners = values.reshape(-1, 2)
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
        names.append(classes.by_id[class_id])
        polygons.append(corners)
    return zip(names, from_polygons(polygons, path, canvas_for(size)), strict=True)


def _are_key_points(values: np.ndarray) -> bool:
    """A box, then x, y and a visibility of 0, 1 or 2 for each point. No coordinate is 2."""
    visibilities = set(values[6::3].tolist())
    return len(values) % 3 == 1 and 2 in visibilities and visibilities <= {0, 1, 2}
