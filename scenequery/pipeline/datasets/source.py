"""What every label format is read into, and the pairing of label files with images."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES, list_files

IGNORE = "__ignore__"
BACKGROUNDS = ("background", "_background_", "__background__")

LABEL_NAME_ENDINGS = ("_gt", "_mask", "-mask", "_l", "_label", "_labels", "_seg", ".regions")

Size = tuple[int, int]
"""Width and height."""
Regions = Iterable[tuple[str, np.ndarray]]
"""Class names, each with a boolean mask. The masks of one image share a shape."""


@dataclass(frozen=True)
class Sample:
    """An image, and how to draw its labels given its upright size."""

    image: Path
    draw: Callable[[Size], Regions]


@dataclass(frozen=True)
class Source:
    """A dataset's labels, not yet drawn. `classes` gives each name's value in the files."""

    format: str
    classes: dict[str, str]
    samples: list[Sample]
    unlabelled: list[Path]
    unmatched: list[str] = field(default_factory=list)
    """Labels for which no image was found."""


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in any letter case."""
    held = {entry.name.lower(): entry for entry in folder.iterdir()}
    return next((held[name.lower()] for name in names if name.lower() in held), None)


def files_under(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    listing = list_files(folder, suffixes)
    for problem in listing.unreadable:
        raise SceneQueryError(f"Cannot read {problem.path}: {problem.reason}.")
    return [folder / name for name in sorted(listing.names)]


def check_aspect(image: Path, size: Size, labels: Path, labelled: Size) -> None:
    """Labels may be drawn at another scale, but not for another shape."""
    (width, height), (label_width, label_height) = size, labelled
    rounding = max(width, height) + max(label_width, label_height)
    if abs(width * label_height - height * label_width) > rounding:
        turned = abs(width * label_width - height * label_height) <= rounding
        raise SceneQueryError(
            f"{labels} is for a {label_width}x{label_height} picture, but {image} is "
            f"{width}x{height} when upright, which is another aspect ratio."
            + (" Were the labels drawn without the photo's EXIF rotation?" if turned else "")
        )


def pair_by_name(
    image_folder: Path, images: Sequence[Path], label_folder: Path, labels: Sequence[Path]
) -> dict[Path, Path]:
    """Give each image the label file of its own name. A name that fits two is an error."""
    whole, stems = defaultdict(list), defaultdict(list)
    for image in images:
        name = image.relative_to(image_folder).as_posix()
        whole[name].append(image)
        stems[os.path.splitext(name)[0]].append(image)
    exact = dict(stems) | dict(whole)
    loose: dict[str, list[Path]] = defaultdict(list)
    for name, owners in exact.items():
        loose[name.lower()] += owners
    bare: dict[str, list[Path]] = defaultdict(list)
    for name, owners in loose.items():
        bare[PurePosixPath(name).name] += owners

    pairs: dict[Path, Path] = {}
    for label in labels:
        stem = os.path.splitext(label.relative_to(label_folder).as_posix())[0]
        stems_meant = [stem] + [
            stem[: -len(ending)] for ending in LABEL_NAME_ENDINGS if stem.lower().endswith(ending)
        ]
        fits = [exact.get(name) or loose.get(name.lower()) for name in stems_meant]
        fits += [bare.get(name.lower()) for name in stems_meant]
        owners = next(filter(None, fits), [])
        if len(owners) > 1:
            wanted = f"{owners[0].relative_to(image_folder)}{label.suffix}"
            raise SceneQueryError(
                f"{label} could belong to {owners[0]} or to {owners[1]}. Name it after the whole "
                f"path of its image, as in {label_folder / wanted}."
            )
        if owners and pairs.setdefault(owners[0], label) != label:
            raise SceneQueryError(f"{owners[0]} has two label files: {pairs[owners[0]]}, {label}.")
    return dict(sorted(pairs.items()))


def unpaired(labels: Sequence[Path], pairs: dict[Path, Path]) -> list[str]:
    return sorted(map(str, set(labels) - set(pairs.values())))


class ImageFinder:
    """Finds the image that a label file names, by as much of its path as still exists."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._by_name[image.name.lower()].append(image)
            self._by_name[image.stem.lower()].append(image)

    def find(self, written: str, labels: Path) -> Path | None:
        relative = PurePosixPath(written.replace("\\", "/"))
        candidates = self._by_name.get(relative.name.lower(), [])
        if len(candidates) < 2:
            return next(iter(candidates), None)
        beside = os.path.abspath(labels.parent / relative)

        def closeness(image: Path) -> tuple[bool, int, bool, int]:
            folders = zip(image.parts[-2::-1], relative.parts[-2::-1], strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], folders))
            exact = os.path.abspath(image) == beside
            return exact, len(shared), image.name == relative.name, -len(image.parts)

        best, second = sorted(candidates, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise SceneQueryError(f"{labels} names {written!r}, which could be {best} or {second}.")
        return best
