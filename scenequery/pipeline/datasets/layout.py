"""Recognises an export by its folders and files, and hands it to its reader."""

import re
from collections.abc import Callable
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import DatasetConfig
from scenequery.pipeline.datasets import class_list
from scenequery.pipeline.datasets.class_list import ClassList
from scenequery.pipeline.datasets.formats import masks
from scenequery.pipeline.datasets.formats.coco import read_coco
from scenequery.pipeline.datasets.formats.labelme import read_labelme
from scenequery.pipeline.datasets.formats.patches import read_patches
from scenequery.pipeline.datasets.formats.yolo import read_yolo, read_yolo_names
from scenequery.pipeline.datasets.source import Source, child, files_under

IMAGE_FOLDERS = ("images", "JPEGImages", "image", "imgs", "img", "photos")
MASK_FOLDERS = (
    "masks",
    "SegmentationClass",
    "SegmentationClassPNG",
    "mask",
    "labels",
    "annotations",
)
SPLITS = ("train", "val", "valid", "test")
YAML_SUFFIXES = (".yaml", ".yml")


def open_source(config: DatasetConfig, grid: int) -> Source:
    layout = _Layout(config, grid)
    readers: dict[str, Callable[[], Source | None]] = {
        "masks": layout.masks,
        "yolo": layout.yolo,
        "coco": layout.coco,
        "labelme": layout.labelme,
        "patches": layout.patches,
    }
    for name in [config.format] if config.format else readers:
        if source := readers[name]():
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
            "LabelMe, COCO or YOLO form, or a CSV of patch labels."
        )
    )


class _Layout:
    """Each method reads one format, or returns None if the folder shows no sign of it."""

    def __init__(self, config: DatasetConfig, grid: int) -> None:
        self.grid = grid
        self.root = config.path.parent if config.path.is_file() else config.path
        self.labels = self._existing(config.labels or config.masks)
        self.classes = self._existing(config.classes)
        if not config.path.exists():
            raise SceneQueryError(f"There is no dataset at {config.path}.")
        if config.path.is_file() and config.path.suffix.lower() in YAML_SUFFIXES:
            self.classes = config.path
        elif config.path.is_file():
            self.labels = config.path
            if self.root.name.lower() == "annotations":
                self.root = self.root.parent
        self.images = self._existing(config.images) or child(self.root, *IMAGE_FOLDERS) or self.root

    def masks(self) -> Source | None:
        folders = [self.labels] if self.labels else [child(self.root, n) for n in MASK_FOLDERS]
        for folder in filter(None, folders):
            if folder.is_dir() and (found := files_under(folder, masks.SUFFIXES)):
                classes = self._class_list(folder)
                if classes is None and folder.name.lower() == "segmentationclass":
                    classes = masks.VOC_CLASSES if child(self.root, "Annotations") else None
                if classes is None and found[0].name.endswith(masks.TEXT_SUFFIX):
                    classes = masks.STANFORD_CLASSES
                return masks.read_masks(self.images, folder, classes or self._no_class_list())
        return None

    def yolo(self) -> Source | None:
        # YOLO finds labels by putting `labels` for `images` in the path.
        if self.labels:
            folders = [(self.images, self.labels)]
        elif self.images != self.root:
            twin = Path(re.sub(r"(?i)(.*)\bimages\b", r"\1labels", str(self.images)))
            if twin == self.images or not twin.exists():
                twin = child(self.root, "labels") or twin
            folders = [(self.images, twin)]
        else:
            splits = [child(self.root, name) for name in ("train", "valid", "val")]
            folders = [(split / "images", split / "labels") for split in filter(None, splits)]
        folders = [
            (i, t) for i, t in folders if i != t and t.is_dir() and files_under(t, (".txt",))
        ]
        if not folders:
            return None
        return read_yolo(folders, self._class_list(folders[0][1]) or self._no_class_list())

    def coco(self) -> Source | None:
        documents = self._label_files(".json")
        documents = [path for path in documents if _holds(path, b'"annotations"', b'"categories"')]
        return read_coco(self.images, documents) if documents else None

    def labelme(self) -> Source | None:
        if not any(_holds(path, b'"shapes"') for path in self._label_files(".json")):
            return None
        folder = self.labels if self.labels and self.labels.is_dir() else self.root
        return read_labelme(self.images, folder)

    def patches(self) -> Source | None:
        tables = self._label_files(".csv", ".tsv")
        tables = [path for path in tables if path.name.lower() not in class_list.FILE_NAMES]
        if len(tables) > 1:
            raise SceneQueryError(
                f"Both {tables[0]} and {tables[1]} could be the labels; name one."
            )
        return read_patches(self.images, tables[0], self.grid) if tables else None

    def _label_files(self, *suffixes: str) -> list[Path]:
        if self.labels and self.labels.is_file():
            return [self.labels] if self.labels.suffix.lower() in suffixes else []
        return files_under(self.labels or self.root, suffixes)

    def _class_list(self, label_folder: Path) -> ClassList | None:
        folders = [self.root, label_folder]
        if self.root.name.lower() in SPLITS:
            folders.append(self.root.absolute().parent)
        path = self.classes or next(filter(None, map(_class_file, folders)), None)
        if path is None:
            return None
        is_yaml = path.suffix.lower() in YAML_SUFFIXES
        return read_yolo_names(path) if is_yaml else class_list.read_class_list(path)

    def _no_class_list(self) -> ClassList:
        raise SceneQueryError(
            f"{self.root} has no class list. Add classes.txt with one name a line, in the order of "
            "the ids, or labelmap.txt with lines such as `sky:70,130,180`."
        )

    def _existing(self, relative: Path | None) -> Path | None:
        if relative is not None and not (self.root / relative).exists():
            raise SceneQueryError(f"The config names {self.root / relative}, which does not exist.")
        return relative and self.root / relative


def _class_file(folder: Path) -> Path | None:
    described = (f for f in sorted(folder.glob("[!.]*")) if f.suffix.lower() in YAML_SUFFIXES)
    with_names = (path for path in described if _holds(path, b"names"))
    return child(folder, *class_list.FILE_NAMES) or next(with_names, None)


def _holds(path: Path, *words: bytes) -> bool:
    content = path.read_bytes()
    return all(word in content for word in words)
