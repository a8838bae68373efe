"""What every label format is read into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.datasets.regions import Region, Size
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES, list_files

IGNORE = "__ignore__"
BACKGROUNDS = ("background", "_background_", "__background__")

Regions = Iterable[tuple[str, Region]]
"""Class names, each with where it is. The regions of one image share a canvas."""


@dataclass(frozen=True)
class Sample:
    """An image, and how to draw its labels given its upright size."""

    image: Path
    draw: Callable[[Size], Regions]
    scope: frozenset[str] | None = None
    """The classes that were looked for in this image, if not all of the dataset's."""


@dataclass(frozen=True)
class Doubt:
    """A second reading of a class list, which is ruled out if any image shows `unless_shown`."""

    unless_shown: str
    message: str


@dataclass(frozen=True)
class Source:
    """A dataset's labels, not yet drawn. `classes` gives each name's value in the files."""

    format: str
    classes: dict[str, str]
    samples: list[Sample]
    unlabelled: list[Path]
    unmatched: list[str] = field(default_factory=list)
    """Labels for which no image was found."""
    doubt: Doubt | None = None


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
