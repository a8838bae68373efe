"""A versioned SQLite file that several commands may use at once."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scenequery.errors import SceneQueryError

WAIT_SECONDS = 600


class Database:
    """Each thread gets its own connection. `remedy` tells the user what to do about damage."""

    def __init__(self, path: Path, schema: str, version: int, remedy: str) -> None:
        self.path, self._remedy = path, remedy
        self._local = threading.local()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self.reading() as connection:
            if _version(connection) == 0:
                self._create(connection, schema, version)
            if (found := _version(connection)) > version:
                raise SceneQueryError(
                    f"{path} is from a newer version of scenequery (format {found}; this one "
                    f"reads {version}). Upgrade scenequery."
                )

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            if not hasattr(self._local, "connection"):
                self._local.connection = sqlite3.connect(
                    self.path, timeout=WAIT_SECONDS, isolation_level=None
                )
            yield self._local.connection
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(
                ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
            ):
                raise SceneQueryError(
                    f"Cannot write {self.path} ({error}). Check the disk's free space and "
                    "permissions, then run again: what was finished is kept."
                ) from error
            if name.startswith("SQLITE_BUSY"):
                raise SceneQueryError(f"Another command has locked {self.path}.") from error
            raise SceneQueryError(f"{self.path} is damaged ({error}). {self._remedy}") from error

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """All or nothing. The mode DEFERRED is for a series of reads that must agree."""
        with self.reading() as connection, connection:
            connection.execute(f"BEGIN {mode}")
            yield connection

    def _create(self, connection: sqlite3.Connection, schema: str, version: int) -> None:
        from filelock import FileLock

        # Switching to the write-ahead log fails at once, with no waiting, if two try together.
        with FileLock(self.path.with_suffix(".lock")):
            if _version(connection) == 0:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(
                    f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT"
                )


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]
