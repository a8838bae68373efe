"""When and where a photo was taken, and its size, from its header and its sidecar."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from scenequery.errors import UnavailableImageError, UnreadableImageError
from scenequery.pipeline.photos.formats.dispatch import frame_size
from scenequery.pipeline.photos.geography import placement_of
from scenequery.pipeline.photos.listing import stamp_of
from scenequery.pipeline.photos.opening import first_bytes, open_header, reading, turned_size
from scenequery.pipeline.photos.tiles import split_tile

LARGEST_SIDECAR = 1 << 20
RAW_HEAD = 1 << 20
_DATE = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d)\D(\d\d)(?:\D(\d\d))?)?")
_DAMAGE = (ValueError, TypeError, KeyError, OverflowError, ZeroDivisionError, OSError, SyntaxError)


class Metadata(NamedTuple):
    """`taken` is local time, in seconds since 1970. The size is as shown, or 0 if unknown."""

    taken: int | None = None
    latitude: float | None = None
    longitude: float | None = None
    width: int = 0
    height: int = 0


def read_metadata(path: str, sidecar: str | None = None) -> Metadata:
    """A tile has its file's time, and its own size. Its position is its centre, if known."""
    path, box = split_tile(path)
    found = _of_scene(path, sidecar, stamp_of(os.stat(path))) if box else _of_file(path, sidecar)
    if placement := placement_of(path):
        east, north = placement.centre(box)
        found = found._replace(latitude=north, longitude=east)
    return found._replace(width=box.width, height=box.height) if box else found


@lru_cache(maxsize=4)
def _of_scene(path: str, sidecar: str | None, stamp: int) -> Metadata:
    return _of_file(path, sidecar)


def _of_file(path: str, sidecar: str | None) -> Metadata:
    """The photo's own word comes first, since a sidecar's time is in UTC."""
    try:
        with reading(path) as file:
            size, exif = _header(file)
            taken, position = _taken(exif), _position(exif)
    except UnavailableImageError:
        raise
    except UnreadableImageError:
        size, taken, position = (0, 0), None, None
    if sidecar and (taken is None or position is None):
        other_time, other_position = _from_takeout(sidecar)
        taken, position = other_time if taken is None else taken, position or other_position
    north, east = position or (None, None)
    return Metadata(taken, north, east, *size)


def _header(file: IO[bytes]) -> tuple[tuple[int, int], Image.Exif]:
    head, exif = first_bytes(file, 16), Image.Exif()
    if head[:2] in (b"II", b"MM"):  # TIFF, and most RAW files.
        with suppress(*_DAMAGE):
            exif.load_from_fp(file)
        return frame_size(file, np.inf), exif
    if head.startswith(b"FUJIFILM") or head[4:12] == b"ftypcrx ":
        return frame_size(file, np.inf), _embedded_exif(first_bytes(file, RAW_HEAD))
    image = open_header(file, np.inf)
    with suppress(*_DAMAGE):
        # For a PNG, the image's own method would decode it all to look behind the pixels.
        exif = Image.Image.getexif(image)
    return turned_size(image.size, exif.get(ExifTags.Base.Orientation, 1)), exif


def _embedded_exif(head: bytes) -> Image.Exif:
    """That of the preview in a RAW file that is not a TIFF."""
    exif = Image.Exif()
    with suppress(*_DAMAGE):
        exif.load(head[head.index(b"Exif\0\0") :])
    return exif


def _taken(exif: Image.Exif) -> int | None:
    """The file's own DateTime is when it was last edited, and is not used."""
    for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
        with suppress(*_DAMAGE):
            text = exif.get_ifd(ExifTags.IFD.Exif).get(tag) or exif.get(tag)
            if found := _DATE.match(str(text).strip()):
                parts: Any = [int(part or 0) for part in found.groups()]
                return int(datetime(*parts).replace(tzinfo=UTC).timestamp())
    return None


def _position(exif: Image.Exif) -> tuple[float, float] | None:
    with suppress(*_DAMAGE, IndexError):
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        north, east = (
            float(np.polyval(np.array(gps[tag], float, ndmin=1)[::-1], 1 / 60))
            * (-1 if str(gps.get(tag - 1)).upper().startswith(("S", "W")) else 1)
            for tag in (ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLongitude)
        )
        return _on_earth(north, east)
    return None


def _from_takeout(sidecar: str) -> tuple[int | None, tuple[float, float] | None]:
    content: Any = None
    taken = position = None
    with suppress(*_DAMAGE, RecursionError):
        if os.path.getsize(sidecar) <= LARGEST_SIDECAR:
            with open(sidecar, "rb") as file:
                content = json.load(file)
    with suppress(*_DAMAGE):
        seconds = int(content["photoTakenTime"]["timestamp"])
        taken = seconds if 0 < abs(seconds) < 10**11 else None
    for key in ("geoDataExif", "geoData"):
        with suppress(*_DAMAGE):
            place = float(content[key]["latitude"]), float(content[key]["longitude"])
            position = _on_earth(*place) or position
    return taken, position


def _on_earth(north: float, east: float) -> tuple[float, float] | None:
    """Cameras and Takeout write 0, 0 when they have no position."""
    return (north, east) if abs(north) <= 90 and abs(east) <= 180 and (north or east) else None
