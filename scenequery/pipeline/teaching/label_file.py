"""The one file of all that a user has painted or answered, which nothing can rebuild."""

import sqlite3
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from scenequery.files import StrPath, data_folder
from scenequery.pipeline.database import Database, Schema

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
# `painted_with` names the models in use while a concept was painted. Earlier formats did not say,
# so their paintings keep applying to every model, which '' stands for.
_FORMAT_3 = """
CREATE TABLE painted_with (concept TEXT NOT NULL, model TEXT NOT NULL, UNIQUE (concept, model));
INSERT INTO painted_with SELECT DISTINCT concept, '' FROM paintings;
CREATE TABLE edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT, concept TEXT NOT NULL, folder BLOB NOT NULL,
    kind TEXT NOT NULL, digest BLOB NOT NULL, path BLOB NOT NULL, fair INTEGER NOT NULL,
    before BLOB, after BLOB, made_at REAL NOT NULL, undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX edits_by_concept ON edits (concept, kind);
CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, folder BLOB NOT NULL,
    digest BLOB NOT NULL, path BLOB NOT NULL, said TEXT NOT NULL, made_at REAL NOT NULL
);
CREATE INDEX steps_by_topic ON steps (topic);
CREATE TABLE examples (
    digest BLOB PRIMARY KEY, path BLOB NOT NULL, layer TEXT NOT NULL, embedding BLOB NOT NULL,
    picture BLOB NOT NULL
)
"""
SCHEMA = Schema(
    (_FORMAT_1, _FORMAT_2, _FORMAT_3),
    remedy="It holds your paintings and answers: restore it from a backup, or move it aside.",
    precious=True,
)


class LabelFile:
    """It is not created until there is something to keep in it."""

    def __init__(self, directory: StrPath | None = None) -> None:
        self.path = Path(directory or data_folder(), FILE_NAME).expanduser()

    def select(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._database.reading() as connection:
            return connection.execute(query, values).fetchall()

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._database.transaction()

    def version(self) -> int:
        """A number that changes whenever anyone has written to the file."""
        return self.path.stat().st_mtime_ns if self.path.exists() else 0

    @cached_property
    def _database(self) -> Database:
        return Database(self.path, SCHEMA)
