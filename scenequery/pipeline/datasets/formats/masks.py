"""Masks: index, palette, colour and 16-bit images, and Stanford's grids of numbers."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import read_text
from scenequery.pipeline.datasets.class_list import ClassList, colour_text, numbered
from scenequery.pipeline.datasets.source import (
    BACKGROUNDS,
    IGNORE,
    Regions,
    Sample,
    Size,
    Source,
    check_aspect,
    files_under,
    pair_by_name,
    unpaired,
)
from scenequery.pipeline.photos.decoding import opened, upright
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES

TEXT_SUFFIX = ".regions.txt"
SUFFIXES = (*IMAGE_SUFFIXES, TEXT_SUFFIX)

# These two data sets are published without a class list.
VOC_CLASSES = numbered(
    "Pascal VOC's classes",
    [
        "background",
        "aeroplane",
        "bicycle",
        "bird",
        "boat",
        "bottle",
        "bus",
        "car",
        "cat",
        "chair",
        "cow",
        "diningtable",
        "dog",
        "horse",
        "motorbike",
        "person",
        "pottedplant",
        "sheep",
        "sofa",
        "train",
        "tvmonitor",
    ],
)
STANFORD_CLASSES = numbered(
    "Stanford's classes",
    ["sky", "tree", "road", "grass", "water", "building", "mountain", "foreground"],
)

GREY = 0x010101
UNKNOWN_IDS = dict.fromkeys((-1, 255, 65535), IGNORE)


def _voc_colour(index: int) -> int:
    """VOC's palette deals an id's bits out to red, green and blue, from the top bit down."""
    return sum(1 << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8) if index >> bit & 1)


VOC_IDS = {_voc_colour(index): index for index in range(256)}
UNKNOWN_COLOURS = dict.fromkeys((255 * GREY, _voc_colour(255)), IGNORE)

NamesByValue = dict[int, str]
"""A class name for each value of one mask."""


@dataclass(frozen=True)
class Mask:
    """A mask's values. Those of a palette or RGB mask each have a colour."""

    path: Path
    pixels: np.ndarray
    values: list[int]
    colours: dict[int, int]
    palette: list[int]

    @property
    def greys(self) -> dict[int, int] | None:
        """Each value as a grey level, if the mask is drawn in grey alone."""
        if not self.colours:
            return {value: value for value in self.values}
        shades = self.palette or list(self.colours.values())
        if any(shade % GREY for shade in shades) or (self.palette and not any(shades)):
            return None
        return {value: colour // GREY for value, colour in self.colours.items()}


def read_masks(image_folder: Path, mask_folder: Path, classes: ClassList) -> Source:
    masks = files_under(mask_folder, SUFFIXES)
    images = [path for path in files_under(image_folder) if mask_folder not in path.parents]
    pairs = pair_by_name(image_folder, images, mask_folder, masks)
    classes = _with_binary_ids(classes, list(pairs.values()))
    samples = [Sample(image, partial(_draw, image, mask, classes)) for image, mask in pairs.items()]
    unlabelled = [image for image in images if image not in pairs]
    return Source("masks", classes.describe(), samples, unlabelled, unpaired(masks, pairs))


def _with_binary_ids(classes: ClassList, masks: list[Path]) -> ClassList:
    """With one class, 0 is its absence, and 255 is the class unless some mask uses its id."""
    named = {i: name for i, name in classes.by_id.items() if name not in (*BACKGROUNDS, IGNORE)}
    if len(named) != 1 or (0 in named and len(classes.by_id) > 1):
        return classes
    [(class_id, name)] = named.items()
    by_id, by_colour = {0: BACKGROUNDS[0], class_id or 1: name}, classes.by_colour
    if all(set((_load(mask).greys or {0: 1}).values()) <= {0, 255} for mask in masks):
        by_id, by_colour = {0: BACKGROUNDS[0], 255: name}, {}
    return ClassList(classes.source, by_id, by_colour and {0: BACKGROUNDS[0]} | by_colour)


def _draw(image: Path, path: Path, classes: ClassList, size: Size) -> Regions:
    mask = _load(path)
    check_aspect(image, size, path, (mask.pixels.shape[1], mask.pixels.shape[0]))
    for value, name in _interpret(mask, classes).items():
        yield name, mask.pixels == value


def _interpret(mask: Mask, classes: ClassList) -> NamesByValue:
    """Take the first reading under which every value of the mask is in the class list."""
    by_id = UNKNOWN_IDS | classes.by_id
    by_voc_colour = {colour: by_id[i] for colour, i in VOC_IDS.items() if i in by_id}
    by_colour = UNKNOWN_COLOURS | (classes.by_colour or by_voc_colour)
    greys = mask.greys
    colours = mask.colours or {value: value * GREY for value in mask.values}

    def read(keys: dict[int, int] | None, names: dict[int, str]) -> NamesByValue | None:
        if keys is None or not names.keys() >= set(keys.values()):
            return None
        return {value: names[key] for value, key in keys.items()}

    as_colours, as_greys = read(colours, by_colour), read(greys, by_id)
    as_indices = read({v: v for v in mask.values} if mask.palette else None, by_id)
    if classes.by_colour:
        reading = as_colours or as_greys
    elif mask.palette and greys is None:
        if as_indices and as_colours and as_indices != as_colours and _is_voc_coloured(mask):
            raise SceneQueryError(
                f"{mask.path} has a palette whose positions and colours mean different classes. "
                f"Give each class its colour in {classes.source}, as in `sky:70,130,180`."
            )
        reading = as_indices or as_colours
    else:
        reading = as_greys or as_indices or (as_colours if mask.colours else None)
    if reading:
        return reading

    if mask.colours and (classes.by_colour or (greys is None and not mask.palette)):
        missing = [f"colour {colour_text(c)}" for c in colours.values() if c not in by_colour]
    else:
        missing = [f"id {i}" for i in (greys.values() if greys else mask.values) if i not in by_id]
    raise SceneQueryError(
        f"{mask.path} has {', '.join(missing[:5])}, missing from {classes.source}. "
        + (
            f"It has {len(missing)} such values: was it saved as JPEG, or resized smoothly?"
            if len(missing) > 5
            else "Add a line for each to the class list."
        )
    )


def _is_voc_coloured(mask: Mask) -> bool:
    return any(mask.palette) and VOC_IDS.keys() >= set(mask.palette)


def _load(path: Path) -> Mask:
    pixels, palette, rgb = _read_numbers(path) if _is_text(path) else _read_picture(path)
    # A mask is long runs of one value, so only the start of each run need be sorted.
    flat = pixels.ravel()
    values = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()
    if palette:
        colours = {value: palette[value] if value < len(palette) else 0 for value in values}
    else:
        colours = {value: value for value in values} if rgb else {}
    return Mask(path, pixels, values, colours, palette)


def _is_text(path: Path) -> bool:
    return path.name.lower().endswith(TEXT_SUFFIX)


def _read_picture(path: Path) -> tuple[np.ndarray, list[int], bool]:
    try:
        with opened(path) as stored:
            image = upright(stored)
            if image.mode == "P":
                palette = _packed(np.reshape(image.getpalette() or [0, 0, 0], (-1, 3)))
                return np.asarray(image), palette.tolist(), False
            if Image.getmodebase(image.mode) != "L":
                return _packed(np.asarray(image.convert("RGB"))), [], True
            grey = image if image.mode.startswith(("I", "F")) else image.convert("L")
            return np.asarray(grey), [], False
    except UnreadableImageError as error:
        raise SceneQueryError(f"Cannot read the mask {path}: {error}.") from None


def _packed(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _read_numbers(path: Path) -> tuple[np.ndarray, list[int], bool]:
    rows = [line for line in read_text(path).splitlines() if line.split("#")[0].strip()]
    try:
        return np.loadtxt(rows or ["empty"], np.int32, ndmin=2).clip(min=-1), [], False
    except ValueError as error:
        raise SceneQueryError(f"{path} is not a grid of whole numbers: {error}") from None
