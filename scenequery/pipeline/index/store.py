"""The index's records, keyed by file content: features for each extractor, codes for each detector.

Nothing here is precious. Everything can be rebuilt from the photos.
"""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from scenequery.errors import SceneQueryError
from scenequery.features.packing import Features
from scenequery.files import StrPath, data_folder
from scenequery.pipeline.database import Database
from scenequery.pipeline.index.file_table import EVERYWHERE, touch
from scenequery.pipeline.index.schema import FILE_NAME, RETIRED_CACHES, SCHEMA
from scenequery.pipeline.model import Codes, Model

DIGESTS_A_QUERY = 500

_one_reader = threading.Lock()


@dataclass(frozen=True)
class Records:
    """Rows that are ready to be written. Workers make them, to spare the one writer."""

    digests: Sequence[bytes]
    features: list[tuple]
    codes: list[tuple]

    @classmethod
    def of(cls, model: Model, digests: Sequence[bytes], features: Features) -> "Records":
        layer, blanks = model.extractor.key, map(_blank_blob, features.blank)
        blobs = zip(
            digests,
            map(bytes, features.embeddings),
            map(bytes, features.packed),
            blanks,
            strict=True,
        )
        rows = [(layer, digest, *row, _checksum(*row)) for digest, *row in blobs]
        return cls(digests, rows, code_rows(model, digests, model.encode(features)))


class Store:
    def __init__(self, directory: StrPath | None = None) -> None:
        self.directory = Path(directory).expanduser() if directory else data_folder() / "index"
        self.database = Database(self.directory / FILE_NAME, SCHEMA)
        for pattern in RETIRED_CACHES if self.database.migrated else ():
            for path in self.directory.glob(pattern):
                with suppress(OSError):  # It only takes room.
                    path.unlink()

    def generation(self) -> int:
        """A number that changes when some content's features are no longer what they were."""
        with self.database.reading() as connection:
            query = "SELECT ifnull(max(revision), 0) FROM revisions WHERE folder = ?"
            return connection.execute(query, (EVERYWHERE,)).fetchone()[0]

    def has(self, model: Model, digest: bytes) -> bool:
        """Whether this content has the model's features."""
        query = "SELECT EXISTS (SELECT 1 FROM features WHERE layer = ? AND digest = ?)"
        with self.database.reading() as connection:
            return connection.execute(query, (model.extractor.key, digest)).fetchone()[0]

    def save(self, connection: sqlite3.Connection, records: Records) -> None:
        insert = "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?, ?, ?)"
        connection.executemany(insert, records.features)
        connection.executemany("REPLACE INTO codes VALUES (?, ?, ?, ?, ?, ?)", records.codes)

    def features(self, model: Model, digests: Sequence[bytes]) -> Features:
        columns = "checksum, embedding, patches, blank FROM features"
        found = self._rows(columns, model.extractor.key, digests)
        lost = {d for d in digests if d not in found}
        lost |= {d for d, (_, kept, *row) in found.items() if kept not in (None, _checksum(*row))}
        if lost:
            self.settle((), lost)
            raise SceneQueryError(
                f"The index's records of {len(lost):,} images were damaged, and have been dropped. "
                "Run the command again to index them anew."
            )
        _, _, embeddings, patches, blanks = zip(*map(found.__getitem__, digests), strict=True)
        return stored_features(patches, embeddings, blanks, model.patches)

    def embeddings(self, layer: str, digests: Sequence[bytes]) -> np.ndarray:
        """Of contents that are known to have features."""
        found = self._rows("embedding FROM features", layer, digests)
        return as_rows([found[digest][1] for digest in digests], "i1")

    def codes(self, model: Model, digests: Sequence[bytes]) -> Codes:
        """Codes that are missing or damaged are made from the features, and kept."""
        with _one_reader:  # SQLite lets go of the GIL at every row, so two would only trade it.
            rows = self._rows("checksum, novelty, blank, code FROM codes", model.codes_key, digests)
            found = {d: r for d, r in rows.items() if r[1] == _checksum(r[4], r[3]) ^ r[2]}
        if missing := list(dict.fromkeys(d for d in digests if d not in found)):
            made = code_rows(model, missing, model.encode(self.features(model, missing)))
            with self.database.transaction() as connection:
                self.save(connection, Records(missing, [], made))
            found |= {row[1]: row[1:] for row in made}
        _, _, novelty, blanks, codes = zip(*map(found.__getitem__, digests), strict=True)
        return Codes(codes, np.array(novelty, np.uint8), _blank_rows(blanks, model.patches))

    def settle(self, sound: Iterable[bytes], wrong: Iterable[bytes]) -> None:
        """Record that some contents' features are right, and drop all that is known of others."""
        dropped = [(digest,) for digest in wrong]
        with self.database.transaction() as connection:
            checked = [*((digest,) for digest in sound), *dropped]
            connection.executemany("DELETE FROM unchecked WHERE digest = ?", checked)
            if not dropped:
                return
            for table in ("features", "codes"):
                for (layer,) in connection.execute(
                    f"SELECT DISTINCT layer FROM {table}"
                ).fetchall():
                    delete = f"DELETE FROM {table} WHERE layer = ? AND digest = ?"
                    connection.executemany(delete, [(layer, *row) for row in dropped])
            touch(connection, EVERYWHERE)

    def _rows(self, columns: str, layer: str, digests: Sequence[bytes]) -> dict[bytes, tuple]:
        found: dict[bytes, tuple] = {}
        with self.database.reading() as connection:
            for start in range(0, len(digests), DIGESTS_A_QUERY):
                some = digests[start : start + DIGESTS_A_QUERY]
                marks = ",".join("?" * len(some))
                query = f"SELECT digest, {columns} WHERE layer = ? AND digest IN ({marks})"
                found |= {row[0]: row for row in connection.execute(query, (layer, *some))}
        return found


def code_rows(model: Model, digests: Sequence[bytes], codes: Codes) -> list[tuple]:
    parts = zip(
        digests, codes.novelty.tolist(), map(_blank_blob, codes.blank), codes.codes, strict=True
    )
    return [
        (model.codes_key, digest, _checksum(code, blank) ^ novelty, novelty, blank, code)
        for digest, novelty, blank, code in parts
    ]


def stored_features(
    packed: Sequence[bytes],
    embeddings: Sequence[bytes],
    blanks: Sequence[bytes | None],
    patches: int,
) -> Features:
    return Features(as_rows(packed, "u1"), as_rows(embeddings, "i1"), _blank_rows(blanks, patches))


def as_rows(blobs: Sequence[bytes], dtype: str) -> np.ndarray:
    return np.frombuffer(b"".join(blobs), dtype).reshape(len(blobs), -1)


def _blank_blob(blank: np.ndarray) -> bytes | None:
    return blank.tobytes() if blank.any() else None


def _blank_rows(blobs: Sequence[bytes | None], patches: int) -> np.ndarray:
    nothing = bytes(patches)
    return as_rows([blob or nothing for blob in blobs], "u1")


def _checksum(*blobs: bytes | None) -> int:
    """Within SQLite's signed integers."""
    return xxhash.xxh3_64_intdigest(b"".join(filter(None, blobs))) >> 1
