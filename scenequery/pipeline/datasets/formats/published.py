"""Data sets that are published without a class list."""

import re
from pathlib import Path

from scenequery.pipeline.datasets.class_list import ClassList, numbered
from scenequery.pipeline.datasets.formats.masks import read_pairs
from scenequery.pipeline.datasets.source import IGNORE, Source

VOC_CLASSES = numbered(
    "Pascal VOC's classes",
    [
        *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat"),
        *("chair", "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant"),
        *("sheep", "sofa", "train", "tvmonitor"),
    ],
)
STANFORD_CLASSES = numbered(
    "Stanford's classes",
    ["sky", "tree", "road", "grass", "water", "building", "mountain", "foreground"],
)
CITYSCAPES_CLASSES = numbered(
    "Cityscapes' label ids",
    [
        *[IGNORE] * 7,  # Its void group, from `unlabeled` to `ground`.
        *("road", "sidewalk", "parking", "rail track", "building", "wall", "fence", "guard rail"),
        *("bridge", "tunnel", "pole", "polegroup", "traffic light", "traffic sign", "vegetation"),
        *("terrain", "sky", "person", "rider", "car", "truck", "bus", "caravan", "trailer"),
        *("train", "motorcycle", "bicycle"),
    ],
)
CITYSCAPES_TRAINING_CLASSES = numbered(
    "Cityscapes' training ids",
    [
        CITYSCAPES_CLASSES.by_id[label_id]
        for label_id in (7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33)
    ],
)
CITYSCAPES_IMAGES = ("leftImg8bit", "leftImg8bit_trainvaltest")
CITYSCAPES_MASKS = ("gtFine", "gtFine_trainvaltest", "gtCoarse")

_CITYSCAPES_KINDS = {
    "_labelids": CITYSCAPES_CLASSES,
    "_labeltrainids": CITYSCAPES_TRAINING_CLASSES,
}
_CITYSCAPES_ENDING = re.compile(r"_(leftimg8bit|gt(fine|coarse)_label(train)?ids)$")


def read_cityscapes(
    images: list[Path], pictures: list[Path], classes: ClassList | None
) -> Source | None:
    """Of the pictures that Cityscapes has for each frame, read the one of ids."""
    named = [path for path in pictures if _CITYSCAPES_ENDING.search(path.stem.lower())]
    for ending, own_classes in _CITYSCAPES_KINDS.items():
        if masks := [path for path in named if path.stem.lower().endswith(ending)]:
            by_frame = {_frame(mask): mask for mask in masks}
            pairs = {
                image: by_frame[_frame(image)] for image in images if _frame(image) in by_frame
            }
            return read_pairs(pairs, images, masks, classes or own_classes)
    return None


def _frame(path: Path) -> str:
    return _CITYSCAPES_ENDING.sub("", path.stem.lower())
