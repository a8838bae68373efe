"""Recognises an export by its folders and files, and hands it to its reader."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import DatasetConfig
from scenequery.pipeline.datasets import class_list
from scenequery.pipeline.datasets.class_list import ClassList
from scenequery.pipeline.datasets.formats import mask_files, published, yolo
from scenequery.pipeline.datasets.formats.coco import read_coco
from scenequery.pipeline.datasets.formats.labelme import read_labelme
from scenequery.pipeline.datasets.formats.masks import read_masks
from scenequery.pipeline.datasets.formats.patches import read_patches
from scenequery.pipeline.datasets.formats.yolo import YAML_SUFFIXES
from scenequery.pipeline.datasets.pairing import IMAGE_FOLDERS, masks_among
from scenequery.pipeline.datasets.source import Source, child, files_under

MASK_FOLDERS = (
    *("masks", "SegmentationClass", "SegmentationClassPNG", "mask", "labels", "annotations"),
    *published.CITYSCAPES_MASKS,
)
SPLITS = ("train", "val", "valid", "test")


def open_source(config: DatasetConfig, grid: int) -> Source:
    layout = _Layout(config, grid)
    readers: list[tuple[str, Callable[[], Source | None]]] = [
        ("masks", layout.masks),
        ("yolo", layout.yolo_polygons),
        ("coco", layout.coco),
        ("labelme", layout.labelme),
        ("masks", layout.masks_beside_images),
        ("patches", layout.patches),
    ]
    for name, read in readers:
        if config.format in (None, name) and (source := read()):
            if config.classes and name not in ("masks", "yolo"):
                raise SceneQueryError(
                    f"{layout.root} has {name} labels, which name their own classes. "
                    "Remove `classes` from the config; `rename` changes names."
                )
            if not source.samples:
                raise SceneQueryError(
                    f"{layout.root} has {source.format} labels, but none belongs to an image in "
                    f"{layout.images}. A label file needs its image's name."
                )
            return source
    parts = [f for f in sorted(layout.root.iterdir()) if f.is_dir() and child(f, *IMAGE_FOLDERS)]
    raise SceneQueryError(
        f"Found no labels in {layout.root}. "
        + (
            f"Did you mean {' or '.join(map(str, parts[:3]))}?"
            if parts
            else "Expected images/ with masks/ and classes.txt, or an export in VOC, CVAT, "
            "LabelMe, COCO, YOLO, ADE20K or Cityscapes form, or a CSV of patch labels."
        )
    )


class _Layout:
    """Each method reads one format, or returns None if the folder shows no sign of it."""

    def __init__(self, config: DatasetConfig, grid: int) -> None:
        self.config, self.grid = config, grid
        self.root = config.path.parent if config.path.is_file() else config.path
        self.labels = self._existing(config.labels or config.masks)
        self.classes = self._existing(config.classes)
        if not config.path.exists():
            raise SceneQueryError(f"There is no dataset at {config.path}.")
        if config.path.is_file() and config.path.suffix.lower() in YAML_SUFFIXES:
            self.classes = self.classes or config.path
        elif config.path.is_file():
            if self.labels:
                raise SceneQueryError(f"{config.path} holds the labels; remove `labels`.")
            self.labels = config.path
            if self.root.name.lower() == "annotations":
                self.root = self.root.parent
        usual = child(self.root, *IMAGE_FOLDERS, *published.CITYSCAPES_IMAGES)
        self.images = self._existing(config.images) or usual or self.root

    def masks(self) -> Source | None:
        folders = [self.labels] if self.labels else [child(self.root, n) for n in MASK_FOLDERS]
        for folder in filter(None, folders):
            if not folder.is_dir() or folder == self.images:
                continue
            if not (masks := files_under(folder, mask_files.SUFFIXES)):
                continue
            images = [path for path in files_under(self.images) if folder not in path.parents]
            given = self._class_list() if self.classes else None
            if cityscapes := published.read_cityscapes(images, masks, given):
                return cityscapes
            classes = self._class_list(folder) or self._published_classes(folder, masks)
            if not self.config.format and self._belong_to_coco(folder, classes):
                return None
            return read_masks(self.images, images, folder, masks, classes or self._no_class_list())
        return None

    def masks_beside_images(self) -> Source | None:
        """As Roboflow exports them, with the same class list in each split."""
        pictures = files_under(self.images)
        masks = masks_among(pictures)
        files = {self._class_file(folder) for folder in {mask.parent for mask in masks}}
        lists = [_read_classes(path) for path in sorted(filter(None, files))]
        if not lists:
            return self._no_class_list() if masks and not self._tables() else None
        for other in lists[1:]:
            if (other.by_id, other.by_colour) != (lists[0].by_id, lists[0].by_colour):
                raise SceneQueryError(
                    f"{lists[0].source} and {other.source} differ. Name each folder as a dataset."
                )
        images = sorted(set(pictures) - set(masks))
        return read_masks(self.images, images, self.images, masks, lists[0])

    def yolo_polygons(self) -> Source | None:
        if self.labels:
            folders = yolo.with_labels([(self.images, self.labels)])
        elif self.images != self.root:
            twins = filter(None, [yolo.label_folder(self.images), child(self.root, "labels")])
            folders = yolo.with_labels([(self.images, t) for t in twins if t != self.images])[:1]
        else:
            folders = []
        chosen = self.labels or self.config.images
        if not folders and not chosen and self._class_file():
            folders = yolo.folders_in(self.root)
        description = self._description
        # A split that was named must not be widened to all that the file above it describes.
        if not folders and not chosen and description and description.file.parent == self.root:
            folders = yolo.described_folders(description)
        if not folders:
            return None
        classes = self._class_list(folders[0][1]) or self._no_class_list()
        return yolo.read_yolo(folders, classes, description)

    def coco(self) -> Source | None:
        documents = self._coco_documents
        return read_coco(self.images, documents) if documents else None

    def labelme(self) -> Source | None:
        if not any(_holds(path, b'"shapes"') for path in self._label_files(".json")):
            return None
        folder = self.labels if self.labels and self.labels.is_dir() else self.root
        return read_labelme(self.images, folder)

    def patches(self) -> Source | None:
        tables = self._tables()
        if len(tables) > 1:
            raise SceneQueryError(
                f"Both {tables[0]} and {tables[1]} could be the labels; name one."
            )
        return read_patches(self.images, tables[0], self.grid) if tables else None

    def _tables(self) -> list[Path]:
        tables = self._label_files(".csv", ".tsv")
        return [path for path in tables if path.name.lower() not in class_list.FILE_NAMES]

    @cached_property
    def _coco_documents(self) -> list[Path]:
        documents = self._label_files(".json")
        return [path for path in documents if _holds(path, b'"annotations"', b'"categories"')]

    def _belong_to_coco(self, masks: Path, classes: ClassList | None) -> bool:
        """Whether these are panoptic PNGs, or pictures of what a COCO file says."""
        if classes is None:
            return bool(self._coco_documents)
        return any(_holds(path, b'"segments_info"') for path in masks.glob("[!.]*.json"))

    def _label_files(self, *suffixes: str) -> list[Path]:
        if self.labels and self.labels.is_file():
            return [self.labels] if self.labels.suffix.lower() in suffixes else []
        return files_under(self.labels or self.root, suffixes)

    @cached_property
    def _description(self) -> yolo.Description | None:
        named = [path for path in (self.config.path, self.classes) if path and path.is_file()]
        found = [path for folder in self._list_folders() for path in _descriptions(folder)]
        paths = [path for path in named if path.suffix.lower() in YAML_SUFFIXES] + found
        return yolo.read_description(paths[0]) if paths else None

    def _list_folders(self, *others: Path) -> list[Path]:
        above = [self.root.absolute().parent] if self.root.name.lower() in SPLITS else []
        return [self.root, *others, *above]

    def _class_file(self, *label_folders: Path) -> Path | None:
        files = (
            child(folder, *class_list.FILE_NAMES) or next(iter(_descriptions(folder)), None)
            for folder in self._list_folders(*label_folders)
        )
        return self.classes or next(filter(None, files), None)

    def _class_list(self, *label_folders: Path) -> ClassList | None:
        path = self._class_file(*label_folders)
        return _read_classes(path) if path else None

    def _published_classes(self, folder: Path, masks: list[Path]) -> ClassList | None:
        if folder.name.lower() == "segmentationclass" and child(self.root, "Annotations"):
            return published.VOC_CLASSES
        is_text = masks[0].name.endswith(mask_files.TEXT_SUFFIX)
        return published.STANFORD_CLASSES if is_text else None

    def _no_class_list(self) -> NoReturn:
        raise SceneQueryError(
            f"{self.root} has no class list. Add classes.txt with one name a line, in the order of "
            "the ids, or labelmap.txt with lines such as `sky:70,130,180`."
        )

    def _existing(self, relative: Path | None) -> Path | None:
        if relative is not None and not (self.root / relative).exists():
            raise SceneQueryError(f"The config names {self.root / relative}, which does not exist.")
        return relative and self.root / relative


def _descriptions(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in YAML_SUFFIXES]
    return [path for path in files if re.search(rb"\bnames['\"]?\s*:", path.read_bytes())]


def _read_classes(path: Path) -> ClassList:
    if path.suffix.lower() in YAML_SUFFIXES:
        return yolo.read_description(path).classes
    # Label Studio writes notes.json beside a list that has nothing but names.
    notes = child(path.parent, "notes.json")
    if notes and _holds(notes, b'"categories"', b'"info"'):
        return class_list.read_names(path)
    return class_list.read_class_list(path)


def _holds(path: Path, *words: bytes) -> bool:
    content = path.read_bytes()
    return all(word in content for word in words)
