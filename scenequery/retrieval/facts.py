"""Conditions on what a file says of itself. They are certain, where the file says it at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.retrieval.lexicon import concept_name

UNKNOWN, NO, YES = range(3)
EARTH_KILOMETRES = 6371.0088


@dataclass(frozen=True)
class FileFacts:
    """An entry for each image. What is not known is NaT, NaN, or a size of 0.

    `taken` is local time. `folder` indexes `folders`, whose names end in a slash, or are empty.
    """

    taken: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    width: np.ndarray
    height: np.ndarray
    folder: np.ndarray
    folders: Sequence[str]


@dataclass(frozen=True)
class Period:
    """`date` is a year, a month or a day. Before and after leave it out."""

    needs: ClassVar[str] = "date"

    relation: Literal["before", "in", "after"]
    date: str

    def __str__(self) -> str:
        return f"{self.relation} {self.date}"

    def verdicts(self, files: FileFacts) -> np.ndarray:
        start, end = (np.datetime64(self.date) + np.arange(2)).astype(files.taken.dtype)
        early, late = files.taken < start, files.taken >= end
        holds = {"before": early, "after": late, "in": ~(early | late)}[self.relation]
        return _verdicts(~np.isnat(files.taken), holds)


@dataclass(frozen=True)
class Near:
    needs: ClassVar[str] = "position"

    latitude: float
    longitude: float
    kilometres: float

    def __str__(self) -> str:
        latitude, longitude, distance = map(plain_number, vars(self).values())
        return f"near {latitude},{longitude} within {distance} km"

    def verdicts(self, files: FileFacts) -> np.ndarray:
        reach = min(self.kilometres / EARTH_KILOMETRES, np.pi)
        band = np.flatnonzero(np.abs(files.latitude - self.latitude) <= np.degrees(reach))
        north, east = np.radians([files.latitude[band], files.longitude[band]])
        own_north, own_east = np.radians([self.latitude, self.longitude])
        across = np.cos(north) * np.cos(own_north) * np.sin((east - own_east) / 2) ** 2
        holds = np.zeros(len(files.latitude), bool)
        holds[band] = np.sin((north - own_north) / 2) ** 2 + across <= np.sin(reach / 2) ** 2
        return _verdicts(np.isfinite(files.latitude), holds)


@dataclass(frozen=True)
class Format:
    needs: ClassVar[str] = "size"

    shape: Literal["portrait", "square", "landscape"]

    def __str__(self) -> str:
        return f"{self.shape} format"

    def verdicts(self, files: FileFacts) -> np.ndarray:
        compare = {"portrait": np.less, "square": np.equal, "landscape": np.greater}[self.shape]
        return _verdicts(files.width > 0, compare(files.width, files.height))


@dataclass(frozen=True)
class Size:
    needs: ClassVar[str] = "size"

    comparison: Literal["wider", "narrower", "taller", "shorter"]
    pixels: int

    def __str__(self) -> str:
        return f"{self.comparison} than {self.pixels} px"

    def verdicts(self, files: FileFacts) -> np.ndarray:
        side = files.width if self.comparison in ("wider", "narrower") else files.height
        compare = np.greater if self.comparison in ("wider", "taller") else np.less
        return _verdicts(side > 0, compare(side, self.pixels))


@dataclass(frozen=True)
class Folder:
    """A sub-folder of that name at any depth, or several levels with slashes between them."""

    needs: ClassVar[str] = "folder"

    name: str

    def __str__(self) -> str:
        return 'in folder "{}"'.format(self.name.replace('"', '""'))

    def verdicts(self, files: FileFacts) -> np.ndarray:
        inside = [f"/{self.name}/" in f"/{concept_name(folder)}" for folder in files.folders]
        if not any(inside):
            raise SceneQueryError(f"No indexed image is in a sub-folder called {self.name!r}.")
        return np.where(inside, YES, NO).astype(np.uint8).take(files.folder)


Fact = Period | Near | Format | Size | Folder


def plain_number(number: float) -> str:
    return np.format_float_positional(round(number, 6) + 0.0, trim="-")


def _verdicts(known: np.ndarray, holds: np.ndarray) -> np.ndarray:
    return known.view(np.uint8) + (known & holds).view(np.uint8)
