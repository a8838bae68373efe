"""Which paths the index knows, and the content or the problem that each was last seen with."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from scenequery.pipeline.database import Database
from scenequery.pipeline.photos.listing import Listing
from scenequery.pipeline.photos.tiles import split_tile

Excluded = Callable[[str], bool]

UNDER = "path > :low AND path < :high"
EVERYWHERE = b""
"""The folder whose revision changes when stored features do, and so concerns every folder."""
TRY_AGAIN = 0
"""The stamp of a file whose content was not to blame. It matches none on disk."""
ROWS_AT_ONCE = 2048
FACTS = "taken, latitude, longitude, width, height"


class File(NamedTuple):
    """A file as last read. It has either a digest or a problem."""

    name: str
    stamp: int
    digest: bytes | None = None
    problem: str | None = None
    pixel_limit: float | None = None


class FileTable:
    """The files under one folder, less those that are excluded. Names are relative to it."""

    def __init__(
        self,
        database: Database,
        folder: Path,
        excluded: Excluded | None = None,
        tile: int | None = None,
    ) -> None:
        self.database, self.folder, self._excluded = database, folder, excluded
        # Each size of tile has paths of its own. All those under a folder sort between these two.
        self._low = low = os.fsencode((f"{tile}px " if tile else "") + os.path.join(folder, ""))
        self._span = {"low": low, "high": low[:-1] + bytes([low[-1] + 1])}

    def revision(self) -> int:
        """A number that changes whenever anything under the folder may have."""
        with self.database.reading() as connection:
            rows = connection.execute("SELECT folder, revision FROM revisions").fetchall()
        low = self._low
        related = (n for other, n in rows if other.startswith(low) or low.startswith(other))
        return max(related, default=0)

    def size(self) -> tuple[int, int]:
        """At most how many files there are, and how many bytes their names take."""
        query = f"""SELECT count(*), ifnull(sum(length(path) - length(:low)), 0) FROM files
                    WHERE {UNDER} AND present"""
        with self.database.reading() as connection:
            return connection.execute(query, self._span).fetchone()

    def reconcile(self, listing: Listing, pixel_limit: float) -> list[File]:
        """Note which files are gone or back, and return those that have to be read.

        A file that is gone keeps its row, so that a drive that is plugged in again costs nothing.
        """
        unread, flipped = dict(zip(listing.names, listing.stamps, strict=True)), []
        for block in self._select("stamp, present, pixel_limit", "TRUE"):
            for path, stamp, present, refused_at in block:
                name = os.fsdecode(path)
                valid = unread.get(name) == stamp and pixel_limit <= (refused_at or pixel_limit)
                if valid:
                    del unread[name]
                if valid != present:
                    flipped.append((valid, self._low + path, stamp))
        if flipped:
            with self.database.transaction() as connection:
                update = "UPDATE files SET present = ? WHERE path = ? AND stamp = ?"
                connection.executemany(update, flipped)
                touch(connection, self._low)
        return [File(name, unread[name]) for name in sorted(unread)]

    def lacking(self, table: str, layer: str) -> list[File]:
        """The readable files that have no row in this layer of `features` or of `codes`."""
        stored = f"SELECT 1 FROM {table} WHERE layer = :layer AND digest = files.digest"
        return self._files(f"digest NOT NULL AND NOT EXISTS ({stored})", layer=layer)

    def unchecked(self) -> list[File]:
        """The files whose features an earlier decoder gave."""
        return self._files("digest IN unchecked")

    def problems(self) -> list[File]:
        return self._files("problem NOT NULL")

    def scan(self, layer: str) -> Iterator[list[tuple]]:
        """Blocks of (name, digest, whether the layer has its features, *FACTS), by name."""
        stored = "SELECT 1 FROM features WHERE layer = :layer AND digest = files.digest"
        return self._select(
            f"digest, EXISTS ({stored}), {FACTS}", "present AND digest NOT NULL", layer=layer
        )

    def save(self, connection: sqlite3.Connection, files: Iterable[File]) -> None:
        connection.executemany(
            """REPLACE INTO files (path, stamp, present, digest, problem, pixel_limit)
               VALUES (?, ?, 1, ?, ?, ?)""",
            ((self._low + os.fsencode(name), *rest) for name, *rest in files),
        )
        touch(connection, self._low)

    def sidecars(self, unread_only: bool) -> Iterator[tuple[str, int, bool, str | None]]:
        """Each image's name and stamp, whether its facts have been read, and from which sidecar.

        Those that had a sidecar count as unread.
        """
        wanted = (
            "present AND digest NOT NULL" + " AND (width ISNULL OR sidecar NOT NULL)" * unread_only
        )
        for block in self._select("stamp, width NOT NULL, sidecar", wanted):
            for path, stamp, was_read, sidecar in block:
                name = os.fsdecode(path)
                yield (
                    name,
                    stamp,
                    was_read,
                    sidecar and os.path.join(os.path.dirname(name), os.fsdecode(sidecar)),
                )

    def save_facts(self, rows: Iterable[tuple]) -> None:
        """Rows of (name, stamp, sidecar, *FACTS)."""
        update = (
            f"UPDATE files SET (sidecar, {FACTS}) = (?, ?, ?, ?, ?, ?) WHERE path = ? AND stamp = ?"
        )
        values = (
            (
                sidecar and os.fsencode(os.path.basename(sidecar)),
                *facts,
                self._low + os.fsencode(name),
                stamp,
            )
            for name, stamp, sidecar, *facts in rows
        )
        with self.database.transaction() as connection:
            connection.executemany(update, values)
            touch(connection, self._low)

    def _files(self, condition: str, **values: str) -> list[File]:
        blocks = self._select("stamp, digest, problem", f"present AND {condition}", **values)
        return [File(os.fsdecode(name), *rest) for block in blocks for name, *rest in block]

    def _select(self, columns: str, condition: str, **values: str) -> Iterator[list[tuple]]:
        query = f"""SELECT substr(path, length(:low) + 1), {columns} FROM files
                    WHERE {UNDER} AND {condition} ORDER BY path"""
        with self.database.reading() as connection:
            cursor = connection.execute(query, self._span | values)
            while block := cursor.fetchmany(ROWS_AT_ONCE):
                if excluded := self._excluded:
                    block = [
                        row for row in block if not excluded(split_tile(os.fsdecode(row[0]))[0])
                    ]
                yield block


def touch(connection: sqlite3.Connection, folder: bytes) -> None:
    # The clock keeps a rebuilt index from repeating the revision of a catalogue that outlived it.
    connection.execute(
        "REPLACE INTO revisions SELECT ?, max(?, 1 + ifnull(max(revision), 0)) FROM revisions",
        (folder, time.time_ns()),
    )
