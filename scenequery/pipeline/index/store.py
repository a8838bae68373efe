"""The index: records keyed by file content, in layers, with paths in a table of their own.

Nothing here is precious. Everything can be rebuilt from the photos.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenequery.files import StrPath, data_folder
from scenequery.pipeline.database import Database
from scenequery.pipeline.model import Detections, Model
from scenequery.pipeline.photos.listing import Listing, Skipped

FORMAT = 1
FILE_NAME = "index.sqlite3"

# Small columns come before large ones, so that reading them does not walk the overflow pages.
SCHEMA = """
CREATE TABLE files (
    path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, present INTEGER NOT NULL,
    digest BLOB, problem TEXT, pixel_limit REAL
) WITHOUT ROWID;
CREATE TABLE features (
    layer TEXT NOT NULL, digest BLOB NOT NULL, embedding BLOB NOT NULL, patches BLOB NOT NULL,
    UNIQUE (layer, digest)
);
CREATE TABLE detections (
    layer TEXT NOT NULL, digest BLOB NOT NULL, summary BLOB NOT NULL, counts BLOB NOT NULL,
    maps BLOB NOT NULL, UNIQUE (layer, digest)
);
CREATE TABLE revisions (folder BLOB PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID
"""
UNDER = "path > :low AND path < :high"
ROWS_AT_ONCE = 2048


class File(NamedTuple):
    """A file as last read. It has either a digest or a problem."""

    name: str
    stamp: int
    digest: bytes | None = None
    problem: str | None = None
    pixel_limit: float | None = None


@dataclass(frozen=True)
class Records:
    """Rows for one detector's layer, and for its features' layer unless they came from there."""

    detections: list[tuple[bytes, ...]]
    features: list[tuple[bytes, ...]]

    @classmethod
    def of(cls, digests: list[bytes], found: Detections, packed: np.ndarray | None) -> "Records":
        estimates = found.estimates
        summary = np.vstack([estimates.coverage, estimates.doubt, estimates.novelty]).T
        maps = [zlib.compress(image.T.tobytes(), 1) for image in found.maps]
        detections = (digests, _blobs(summary.astype("<u2")), _blobs(found.counts), maps)
        features = () if packed is None else (digests, _blobs(estimates.embeddings), _blobs(packed))
        return cls(list(zip(*detections, strict=True)), list(zip(*features, strict=True)))


class Store:
    def __init__(self, directory: StrPath | None = None) -> None:
        self.directory = Path(directory).expanduser() if directory else data_folder() / "index"
        remedy = f"Delete {self.directory}; it is rebuilt from the photos and holds no labels."
        self.database = Database(self.directory / FILE_NAME, SCHEMA, FORMAT, remedy)

    def revision(self, folder: Path) -> int:
        """A number that changes whenever anything under `folder` may have."""
        low = _span(folder)["low"]
        with self.database.reading() as connection:
            rows = connection.execute("SELECT folder, revision FROM revisions").fetchall()
        related = (n for other, n in rows if other.startswith(low) or low.startswith(other))
        return max(related, default=0)

    def reconcile(self, folder: Path, listing: Listing, pixel_limit: float) -> list[File]:
        """Note which files are gone or back, and return those that have to be read.

        A file that is gone keeps its row, so that a drive that is plugged in again costs nothing.
        """
        span = _span(folder)
        unread = dict(zip(listing.names, listing.stamps, strict=True))
        flipped = []
        with self.database.reading() as connection:
            query = f"SELECT path, stamp, present, pixel_limit FROM files WHERE {UNDER}"
            for path, stamp, present, refused_at in connection.execute(query, span):
                name = os.fsdecode(path[len(span["low"]) :])
                valid = unread.get(name) == stamp and pixel_limit <= (refused_at or pixel_limit)
                if valid:
                    del unread[name]
                if valid != present:
                    flipped.append((valid, path, stamp))
        if flipped:
            with self.database.transaction() as connection:
                update = "UPDATE files SET present = ? WHERE path = ? AND stamp = ?"
                connection.executemany(update, flipped)
                _touch(connection, folder)
        return [File(name, unread[name]) for name in sorted(unread)]

    def lacking(self, folder: Path, model: Model) -> list[File]:
        """The readable files that this detector has yet to see."""
        span = _span(folder)
        query = f"""
            SELECT path, stamp, digest FROM files WHERE {UNDER} AND present AND digest NOT NULL
            AND NOT EXISTS (SELECT 1 FROM detections WHERE layer = :layer AND digest = files.digest)
        """
        with self.database.reading() as connection:
            rows = connection.execute(query, span | {"layer": model.detector_key})
            return [File(os.fsdecode(path[len(span["low"]) :]), *rest) for path, *rest in rows]

    def problems(self, folder: Path) -> list[Skipped]:
        """The files that could not be read, by their names under `folder`."""
        span = _span(folder)
        query = f"SELECT path, problem FROM files WHERE {UNDER} AND present AND problem NOT NULL"
        with self.database.reading() as connection:
            rows = connection.execute(query, span)
            return [Skipped(os.fsdecode(path[len(span["low"]) :]), why) for path, why in rows]

    def size(self, folder: Path) -> tuple[int, int]:
        """How many files are under a folder, and how many bytes their names take."""
        query = f"""SELECT count(*), ifnull(sum(length(path) - length(:low)), 0) FROM files
                    WHERE {UNDER} AND present"""
        with self.database.reading() as connection:
            return connection.execute(query, _span(folder)).fetchone()

    def has(self, model: Model, digest: bytes) -> tuple[bool, bool]:
        """Whether this content has the model's features, and whether it has its detections."""
        query = """SELECT EXISTS (SELECT 1 FROM features WHERE layer = ?1 AND digest = ?3),
                          EXISTS (SELECT 1 FROM detections WHERE layer = ?2 AND digest = ?3)"""
        with self.database.reading() as connection:
            return connection.execute(
                query, (model.features_key, model.detector_key, digest)
            ).fetchone()

    def add(
        self, folder: Path, model: Model, files: Iterable[File], batches: Iterable[Records]
    ) -> None:
        """Save files and records together, so that a kill leaves both or neither."""
        low = _span(folder)["low"]
        with self.database.transaction() as connection:
            for records in batches:
                connection.executemany(
                    "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)",
                    ((model.features_key, *row) for row in records.features),
                )
                connection.executemany(
                    "INSERT OR IGNORE INTO detections VALUES (?, ?, ?, ?, ?)",
                    ((model.detector_key, *row) for row in records.detections),
                )
            connection.executemany(
                "REPLACE INTO files VALUES (?, ?, 1, ?, ?, ?)",
                ((low + os.fsencode(name), *rest) for name, *rest in files),
            )
            _touch(connection, folder)

    def features(self, model: Model, digests: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Packed patch features and embeddings."""
        rows = self._rows("patches, embedding FROM features", model.features_key, digests)
        patches, embeddings = zip(*rows, strict=True)
        return as_rows(patches, "u1"), as_rows(embeddings, "i1")

    def maps(self, model: Model, digests: Sequence[bytes]) -> np.ndarray:
        """Patch probabilities as bytes, shape (images, concepts, patches)."""
        rows = self._rows("maps FROM detections", model.detector_key, digests)
        maps = np.frombuffer(b"".join(zlib.decompress(row[0]) for row in rows), np.uint8)
        return maps.reshape(len(digests), len(model.concepts), model.patches)

    def scan(self, folder: Path, model: Model) -> Iterator[list[tuple[bytes, ...]]]:
        """Blocks of (name, digest, embedding, summary, counts) for indexed files, by name."""
        span = _span(folder)
        query = f"""
            SELECT substr(path, :start), files.digest, embedding, summary, counts FROM files
            CROSS JOIN detections d ON d.layer = :detector AND d.digest = files.digest
            CROSS JOIN features f ON f.layer = :features AND f.digest = files.digest
            WHERE {UNDER} AND present ORDER BY path
        """
        layers = {"detector": model.detector_key, "features": model.features_key}
        with self.database.reading() as connection:
            cursor = connection.execute(query, span | layers | {"start": len(span["low"]) + 1})
            while block := cursor.fetchmany(ROWS_AT_ONCE):
                yield block

    def _rows(self, columns: str, layer: str, digests: Sequence[bytes]) -> list[tuple[bytes, ...]]:
        query = f"SELECT {columns} WHERE layer = ? AND digest = ?"
        with self.database.reading() as connection:
            return [connection.execute(query, (layer, digest)).fetchone() for digest in digests]


def as_rows(blobs: Sequence[bytes], dtype: str) -> np.ndarray:
    return np.frombuffer(b"".join(blobs), dtype).reshape(len(blobs), -1)


def _blobs(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows]


def _span(folder: Path) -> dict[str, bytes]:
    """Every path under a folder sorts between these two."""
    low = os.fsencode(os.path.join(folder, ""))
    return {"low": low, "high": low[:-1] + bytes([low[-1] + 1])}


def _touch(connection: sqlite3.Connection, folder: Path) -> None:
    # The clock keeps a rebuilt index from repeating the revision of a view that outlived it.
    connection.execute(
        "REPLACE INTO revisions SELECT ?, max(?, 1 + ifnull(max(revision), 0)) FROM revisions",
        (_span(folder)["low"], time.time_ns()),
    )
