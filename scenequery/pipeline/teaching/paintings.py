"""The user's painted patches. These cannot be rebuilt, so they live apart from any index."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.features.packing import Features
from scenequery.files import StrPath, data_folder
from scenequery.pipeline.database import Database, Schema
from scenequery.pipeline.index.store import Store, stored_features
from scenequery.pipeline.model import Model

FILE_NAME = "labels.sqlite3"

# A painted image's features are copied here, so a concept outlives the index and the photo.
_FORMAT_1 = """
CREATE TABLE paintings (
    concept TEXT NOT NULL, digest BLOB NOT NULL, patches BLOB NOT NULL, fair INTEGER NOT NULL,
    path BLOB NOT NULL, painted_at REAL NOT NULL, PRIMARY KEY (concept, digest)
);
CREATE TABLE features (
    layer TEXT NOT NULL, digest BLOB NOT NULL, embedding BLOB NOT NULL, patches BLOB NOT NULL,
    UNIQUE (layer, digest)
)
"""
# `corrections` are the lessons that began from a model's own guess. The others keep their meaning
# when a later model has a word of the same name.
_FORMAT_2 = """
CREATE TABLE corrections (concept TEXT PRIMARY KEY);
DELETE FROM features WHERE digest NOT IN (SELECT digest FROM paintings)
"""
SCHEMA = Schema(
    (_FORMAT_1, _FORMAT_2),
    remedy="It holds your painted labels: restore it from a backup, or move it aside.",
    precious=True,
)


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
        self.path = Path(directory or data_folder(), FILE_NAME).expanduser()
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

    def is_correction(self, concept: str) -> bool:
        return bool(self._select("SELECT 1 FROM corrections WHERE concept = ?", concept))

    def described(self, model: Model) -> set[bytes]:
        """The painted contents whose features under this model are kept here."""
        query = "SELECT digest FROM features WHERE layer = ?"
        return {digest for (digest,) in self._select(query, model.extractor.key)}

    def features(self, model: Model, digest: bytes) -> Features:
        query = "SELECT patches, embedding FROM features WHERE layer = ? AND digest = ?"
        [(patches, embedding)] = self._select(query, model.extractor.key, digest)
        return stored_features([patches], [embedding], [None], model.patches)

    def save(self, concept: str, painting: Painting, correction: bool) -> None:
        """Painting an image again replaces its patches, and keeps its place in the fair sample."""
        row = (painting.digest, painting.patches, painting.fair, os.fsencode(painting.path))
        with self._opened().transaction() as connection:
            connection.execute(
                """INSERT INTO paintings VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (concept, digest)
                   DO UPDATE SET patches = excluded.patches, path = excluded.path""",
                (concept, *row, time.time()),
            )
            if correction:
                connection.execute("INSERT OR IGNORE INTO corrections VALUES (?)", (concept,))

    def keep_features(self, store: Store, model: Model) -> None:
        """Copy from the index the features of painted images that are not here yet."""
        painted = {digest for (digest,) in self._select("SELECT digest FROM paintings")}
        if not (digests := [d for d in painted - self.described(model) if store.has(model, d)]):
            return
        features = store.features(model, digests)
        rows = zip(
            digests, map(bytes, features.embeddings), map(bytes, features.packed), strict=True
        )
        with self._opened().transaction() as connection:
            insert = "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)"
            connection.executemany(insert, [(model.extractor.key, *row) for row in rows])

    def remove(self, concept: str, digests: Sequence[bytes]) -> None:
        """Delete paintings, and whatever was kept only for their sake."""
        if not self.path.exists():
            return
        with self._opened().transaction() as connection:
            delete = "DELETE FROM paintings WHERE concept = ? AND digest = ?"
            connection.executemany(delete, [(concept, digest) for digest in digests])
            for table, key in (("features", "digest"), ("corrections", "concept")):
                connection.execute(
                    f"DELETE FROM {table} WHERE {key} NOT IN (SELECT {key} FROM paintings)"
                )

    def _opened(self) -> Database:
        self._database = self._database or Database(self.path, SCHEMA)
        return self._database

    def _select(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._opened().reading() as connection:
            return connection.execute(query, values).fetchall()
