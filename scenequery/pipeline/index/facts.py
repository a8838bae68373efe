"""Keeping each file's time, position and size in the index."""

import os
from importlib.util import find_spec

from scenequery.errors import UnavailableImageError
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.photos.companions import sidecar_of
from scenequery.pipeline.photos.listing import Listing
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.workers import Progress

FILES_A_SAVE = 5000
UNPLACED = "without geo"
"""In place of a TIFF's sidecar, so that its facts are read again once the extra is installed."""


def can_place_rasters() -> bool:
    return find_spec("rasterio") is not None


def update_facts(table: FileTable, listing: Listing, progress: Progress) -> bool:
    """Read those of new files, and of files whose sidecar has come or gone. No pixel is decoded.

    Returns whether all could be reached.
    """
    sidecars, folders = {*listing.sidecars}, {*map(os.path.dirname, listing.sidecars)}
    places_rasters = can_place_rasters()

    def sidecar_for(name: str) -> str | None:
        file, folder = split_tile(name)[0], os.path.dirname(name)
        if folder in folders and (found := sidecar_of(file, sidecars)):
            return found
        is_unplaced = not places_rasters and file.lower().endswith((".tif", ".tiff"))
        return os.path.join(folder, UNPLACED) if is_unplaced else None

    wanted = [
        (name, stamp, sidecar)
        for name, stamp, was_read, old in table.sidecars(unread_only=not sidecars)
        if (sidecar := sidecar_for(name)) != old or not was_read
    ]

    def read(files: list[tuple[str, int, str | None]]) -> list[tuple]:
        from scenequery.pipeline.photos.metadata import read_metadata

        rows = []
        for name, stamp, sidecar in files:
            paths = (os.path.join(table.folder, each) for each in (name, sidecar) if each)
            try:
                rows.append((name, stamp, sidecar, *read_metadata(*paths)))
            except (UnavailableImageError, OSError):
                continue
        return rows

    saved = 0
    for start in range(0, len(wanted), FILES_A_SAVE):  # Headers are parsed under the GIL.
        progress("Reading dates and places", start, len(wanted))
        table.save_facts(rows := read(wanted[start : start + FILES_A_SAVE]))
        saved += len(rows)
    return saved == len(wanted)
