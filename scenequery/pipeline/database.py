"""A versioned SQLite file that several commands may use at once."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import replacing

WAIT_SECONDS = 600


@dataclass(frozen=True)
class Schema:
    migrations: tuple[str, ...]
    """Script n turns format n into n + 1; a new file runs them all. Released ones never change."""
    remedy: str
    """What the user should do about damage."""
    precious: bool = False
    """The one file is whole after every save, what is deleted is wiped, and an empty one is damage.

    Otherwise it has a write-ahead log, so that a search need not wait for indexing.
    """


class Database:
    """Each thread gets its own connection."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.path, self._schema = path, schema
        self._local = threading.local()
        self.migrated = False
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._explaining():
            if not (path.exists() and self._is_current()):
                self._upgrade()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explaining():
            yield self._connection()

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """All or nothing. The mode DEFERRED is for a series of reads that must agree."""
        with self.reading() as connection, connection:
            connection.execute(f"BEGIN {mode}")
            yield connection

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
            connection.execute(f"PRAGMA secure_delete = {self._schema.precious}")
            self._local.connection = connection
        return self._local.connection

    def _is_current(self) -> bool:
        found, newest = _version(self._connection()), len(self._schema.migrations)
        if found > newest:
            raise SceneQueryError(
                f"{self.path} is from a newer version of scenequery (format {found}; this one "
                f"reads {newest}). Upgrade scenequery."
            )
        if not found and self._schema.precious:
            raise SceneQueryError(f"{self.path} is damaged (it is empty). {self._schema.remedy}")
        return found == newest

    def _upgrade(self) -> None:
        from filelock import FileLock

        # Changing the journal fails at once, with no waiting, if two commands try together.
        with FileLock(self.path.with_suffix(".lock")):
            if self.path.exists():
                self._migrate(self._connection())
                self.migrated = True
                return
            with replacing(self.path) as draft, closing(sqlite3.connect(draft)) as connection:
                self._migrate(connection)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        # Leaving the write-ahead log takes in whatever it still holds.
        connection.execute(f"PRAGMA journal_mode = {'DELETE' if self._schema.precious else 'WAL'}")
        for done, script in list(enumerate(self._schema.migrations, 1))[_version(connection) :]:
            with connection:
                connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {done}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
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
            raise SceneQueryError(
                f"{self.path} is damaged ({error}). {self._schema.remedy}"
            ) from error


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]
