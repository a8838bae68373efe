"""The user's painted patches, with the features that let them outlive an index."""

import os
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scenequery.features.packing import Features
from scenequery.files import StrPath
from scenequery.pipeline.index.store import Store, stored_features
from scenequery.pipeline.model import Model
from scenequery.pipeline.teaching.label_file import LabelFile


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
    def __init__(self, directory: StrPath | None = None) -> None:
        self.file = LabelFile(directory)

    def concepts(self) -> list[str]:
        query = "SELECT concept FROM paintings GROUP BY concept ORDER BY min(painted_at)"
        return [concept for (concept,) in self.file.select(query)]

    def begun_concepts(self) -> list[str]:
        """With those that have only strokes so far."""
        query = "SELECT DISTINCT concept FROM edits WHERE kind = 'stroke' AND NOT undone"
        return list(dict.fromkeys([*self.concepts(), *(c for (c,) in self.file.select(query))]))

    def paintings(self, concept: str) -> list[Painting]:
        query = "SELECT digest, patches, fair, path FROM paintings WHERE concept = ? ORDER BY rowid"
        rows = self.file.select(query, concept)
        return [
            Painting(d, patches, bool(fair), os.fsdecode(path)) for d, patches, fair, path in rows
        ]

    def is_correction(self, concept: str) -> bool:
        return bool(self.file.select("SELECT 1 FROM corrections WHERE concept = ?", concept))

    def was_painted_with(self, concept: str, model: Model) -> bool:
        query = "SELECT 1 FROM painted_with WHERE concept = ? AND model IN ('', ?)"
        return bool(self.file.select(query, concept, _identity(model)))

    def note_model(self, concept: str, model: Model, correction: bool) -> None:
        """Remember under which model a concept is being painted, and whether that has the word."""
        if self.was_painted_with(concept, model) and self.is_correction(concept) >= correction:
            return
        with self.file.writing() as connection:
            insert = "INSERT OR IGNORE INTO painted_with VALUES (?, ?)"
            connection.execute(insert, (concept, _identity(model)))
            if correction:
                connection.execute("INSERT OR IGNORE INTO corrections VALUES (?)", (concept,))

    def described(self, model: Model) -> set[bytes]:
        """The painted contents whose features under this model are kept here."""
        query = "SELECT digest FROM features WHERE layer = ?"
        return {digest for (digest,) in self.file.select(query, model.extractor.key)}

    def features(self, model: Model, digest: bytes) -> Features:
        query = "SELECT patches, embedding FROM features WHERE layer = ? AND digest = ?"
        [(patches, embedding)] = self.file.select(query, model.extractor.key, digest)
        return stored_features([patches], [embedding], [None], model.patches)

    def keep_features(self, store: Store, model: Model) -> None:
        """Copy from the index the features of painted images that are not here yet."""
        painted = {digest for (digest,) in self.file.select("SELECT digest FROM paintings")}
        if not (digests := [d for d in painted - self.described(model) if store.has(model, d)]):
            return
        features = store.features(model, digests)
        rows = zip(
            digests, map(bytes, features.embeddings), map(bytes, features.packed), strict=True
        )
        with self.file.writing() as connection:
            insert = "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)"
            connection.executemany(insert, [(model.extractor.key, *row) for row in rows])

    def forget(self, concept: str, digests: Iterable[bytes]) -> None:
        """Delete for good these images' paintings and edits, and what was kept for their sake."""
        if not (rows := [(concept, digest) for digest in digests]):
            return
        with self.file.writing() as connection:
            for table in ("paintings", "edits"):
                delete = f"DELETE FROM {table} WHERE concept = ? AND digest = ?"
                connection.executemany(delete, rows)
            for table, key in _KEPT_FOR_PAINTINGS.items():
                used = f"SELECT {key} FROM paintings UNION SELECT {key} FROM edits"
                connection.execute(f"DELETE FROM {table} WHERE {key} NOT IN ({used})")


_KEPT_FOR_PAINTINGS = {"features": "digest", "corrections": "concept", "painted_with": "concept"}


def put_painting(connection: sqlite3.Connection, concept: str, painting: Painting) -> None:
    """Painting an image again replaces its patches, and keeps its place in the fair sample."""
    row = (painting.digest, painting.patches, painting.fair, os.fsencode(painting.path))
    connection.execute(
        """INSERT INTO paintings VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (concept, digest)
           DO UPDATE SET patches = excluded.patches, path = excluded.path""",
        (concept, *row, time.time()),
    )


def _identity(model: Model) -> str:
    """A built-in model stays the same one from version to version."""
    return model.name or model.maps_key
