"""Masks: what the ids or colours of each one mean."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.datasets.class_list import ClassList, colour_text
from scenequery.pipeline.datasets.formats.mask_files import GREY, Mask, load_mask
from scenequery.pipeline.datasets.pairing import pair_by_name, unpaired
from scenequery.pipeline.datasets.regions import Size
from scenequery.pipeline.datasets.source import (
    BACKGROUNDS,
    IGNORE,
    Regions,
    Sample,
    Source,
    check_aspect,
)

UNKNOWN_IDS = dict.fromkeys((-1, 255, 65535), IGNORE)


def _voc_colour(index: int) -> int:
    """VOC's palette deals an id's bits out to red, green and blue, from the top bit down."""
    return sum(1 << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8) if index >> bit & 1)


VOC_IDS = {_voc_colour(index): index for index in range(256)}
UNKNOWN_COLOURS = dict.fromkeys((255 * GREY, _voc_colour(255)), IGNORE)

NamesByValue = dict[int, str]
"""A class name for each value of one mask."""


def read_masks(
    image_folder: Path, images: list[Path], mask_folder: Path, masks: list[Path], classes: ClassList
) -> Source:
    pairs = pair_by_name(image_folder, images, mask_folder, masks)
    return read_pairs(pairs, images, masks, classes)


def read_pairs(
    pairs: dict[Path, Path], images: list[Path], masks: list[Path], classes: ClassList
) -> Source:
    classes = _with_binary_ids(classes, list(pairs.values()))
    names = _Names(classes)
    samples = [Sample(image, partial(_draw, image, mask, names)) for image, mask in pairs.items()]
    unlabelled = [image for image in images if image not in pairs]
    unmatched = unpaired(masks, pairs)
    return Source("masks", classes.describe(), samples, unlabelled, unmatched, classes.doubt)


class _Names:
    """A class list, with the ids and colours that are understood without being listed."""

    def __init__(self, classes: ClassList) -> None:
        self.classes = classes
        self.by_id = UNKNOWN_IDS | classes.by_id
        by_voc_colour = {colour: self.by_id[i] for colour, i in VOC_IDS.items() if i in self.by_id}
        self.by_colour = UNKNOWN_COLOURS | (classes.by_colour or by_voc_colour)


def _with_binary_ids(classes: ClassList, masks: list[Path]) -> ClassList:
    """With one class, 0 is its absence, and 255 is the class unless some mask uses its id."""
    named = {i: name for i, name in classes.by_id.items() if name not in (*BACKGROUNDS, IGNORE)}
    if len(named) != 1 or (0 in named and len(classes.by_id) > 1):
        return classes
    [(class_id, name)] = named.items()
    by_id = {0: BACKGROUNDS[0]} | (classes.by_id if class_id else {1: name})
    by_colour = classes.by_colour
    if all(set((load_mask(mask).greys or {0: 1}).values()) <= {0, 255} for mask in masks):
        by_id, by_colour = {0: BACKGROUNDS[0], 255: name}, {}
    return replace(classes, by_id=by_id, by_colour=by_colour and {0: BACKGROUNDS[0]} | by_colour)


def _draw(image: Path, path: Path, names: _Names, size: Size) -> Regions:
    mask = load_mask(path)
    check_aspect(image, size, path, mask.size)
    return [(name, mask.regions[value]) for value, name in _interpret(mask, names).items()]


def _interpret(mask: Mask, listed: _Names) -> NamesByValue:
    """Take the first reading under which every value of the mask is in the class list."""
    classes, by_id, by_colour = listed.classes, listed.by_id, listed.by_colour
    greys = mask.greys
    colours = mask.colours or {value: value * GREY for value in mask.regions}

    def read(keys: dict[int, int] | None, names: dict[int, str]) -> NamesByValue | None:
        if keys is None or not names.keys() >= set(keys.values()):
            return None
        return {value: names[key] for value, key in keys.items()}

    as_colours, as_greys = read(colours, by_colour), read(greys, by_id)
    as_indices = read({v: v for v in mask.regions} if mask.palette else None, by_id)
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
        missing = [f"id {i}" for i in (greys.values() if greys else mask.regions) if i not in by_id]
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
