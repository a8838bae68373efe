"""Keeping each file's time, position and size in the index."""

import os

from scenequery.errors import UnavailableImageError
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.photos.companions import sidecar_of
from scenequery.pipeline.photos.listing import Listing
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.workers import Progress

FILES_A_SAVE = 5000


def update_facts(table: FileTable, listing: Listing, progress: Progress) -> bool:
    """Read those of new files, and of files whose sidecar has come or gone. No pixel is decoded.

    Returns whether all could be reached.
    """
    sidecars, folders = {*listing.sidecars}, {*map(os.path.dirname, listing.sidecars)}
    wanted = [
        (name, stamp, sidecar)
        for name, stamp, was_read, old in table.sidecars(unread_only=not sidecars)
        for sidecar in [
            sidecar_of(split_tile(name)[0], sidecars) if os.path.dirname(name) in folders else None
        ]
        if not was_read or sidecar != old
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
