"""The user's painted patches. These cannot be rebuilt, so they live apart from any index."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.files import StrPath, data_folder
from scenequery.pipeline.database import Database

FORMAT = 1
FILE_NAME = "labels.sqlite3"

# A painted image's features are copied here, so a concept outlives the index and the photo.
SCHEMA = """
CREATE TABLE paintings (
    concept TEXT NOT NULL, digest BLOB NOT NULL, patches BLOB NOT NULL, fair INTEGER NOT NULL,
    path BLOB NOT NULL, painted_at REAL NOT NULL, PRIMARY KEY (concept, digest)
);
CREATE TABLE features (
    layer TEXT NOT NULL, digest BLOB NOT NULL, embedding BLOB NOT NULL, patches BLOB NOT NULL,
    UNIQUE (layer, digest)
)
"""


@dataclass(frozen=True)
class Painting:
    """One image's patches, a byte each. It is `fair` if chance, not the detector, chose it."""

    digest: bytes
    patches: bytes
    fair: bool
    path: str

    @property
    def mask(self) -> np.ndarray:
        return np.frombuffer(self.patches, bool)


class LabelStore:
    """The file is not created until there is something to keep in it."""

    def __init__(self, directory: StrPath | None = None) -> None:
        self.path = Path(directory or data_folder(), FILE_NAME)
        self._database: Database | None = None

    def concepts(self) -> list[str]:
        query = "SELECT concept FROM paintings GROUP BY concept ORDER BY min(painted_at)"
        return [concept for (concept,) in self._select(query)]

    def paintings(self, concept: str) -> list[Painting]:
        query = "SELECT digest, patches, fair, path FROM paintings WHERE concept = ? ORDER BY rowid"
        rows = self._select(query, concept)
        return [
            Painting(d, patches, bool(fair), os.fsdecode(path)) for d, patches, fair, path in rows
        ]

    def features(self, layer: str, digest: bytes) -> tuple[bytes, bytes] | None:
        """A painted image's packed patch features and embedding."""
        query = "SELECT patches, embedding FROM features WHERE layer = ? AND digest = ?"
        return next(iter(self._select(query, layer, digest)), None)

    def save(self, concept: str, painting: Painting) -> None:
        """Painting an image again replaces its patches, and keeps its place in the fair sample."""
        row = (painting.digest, painting.patches, painting.fair, os.fsencode(painting.path))
        self._change(
            """INSERT INTO paintings VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (concept, digest)
               DO UPDATE SET patches = excluded.patches, path = excluded.path""",
            *(concept, *row, time.time()),
        )

    def save_features(self, layer: str, digest: bytes, patches: bytes, embedding: bytes) -> None:
        statement = "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)"
        self._change(statement, layer, digest, embedding, patches)

    def remove(self, concept: str, digest: bytes) -> None:
        self._change("DELETE FROM paintings WHERE concept = ? AND digest = ?", concept, digest)

    def _opened(self) -> Database:
        remedy = "It holds your painted labels: restore it from a backup, or move it aside."
        self._database = self._database or Database(self.path, SCHEMA, FORMAT, remedy)
        return self._database

    def _select(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._opened().reading() as connection:
            return connection.execute(query, values).fetchall()

    def _change(self, statement: str, *values: object) -> None:
        with self._opened().transaction() as connection:
            connection.execute(statement, values)
