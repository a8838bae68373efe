"""One folder's images, in order of name, as arrays mapped from disk.

SQLite holds the records, but reading a million rows from it takes seconds. A catalogue is named
after the index's revision, and so is never stale.
"""

import json
import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from scenequery.pipeline.index.array_files import (
    Arrays,
    load_arrays,
    save_arrays,
)
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.photos.tiles import Box, split_tile
from scenequery.retrieval.facts import FileFacts
from scenequery.retrieval.groups import look_alikes

DIGEST_BYTES = 16
FACT_TYPES = {"taken": "M8[s]", "latitude": "f8", "longitude": "f8", "width": "u4", "height": "u4"}


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`unseen` counts the files that are left out because only other models have indexed them."""

    path: Path
    generation: int
    digests: np.ndarray
    embeddings: np.ndarray
    name_text: np.ndarray
    name_spans: np.ndarray
    skipped: list[Skipped]
    unseen: int
    _facts: Arrays

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def revision(self) -> int:
        return int(self.path.stem)

    @property
    def content_keys(self) -> np.ndarray:
        """Half of each digest: equal for exact copies, and quick to compare."""
        return self.digests[:, 0]

    @cached_property
    def groups(self) -> np.ndarray:
        """Each image's group of look-alikes."""
        path = self.path.with_suffix(".groups")
        if (arrays := load_arrays(path)) is None:
            arrays = {"groups": look_alikes(self.embeddings)}
            with suppress(OSError):  # It only costs time.
                save_arrays(path, arrays)
        return arrays["groups"]

    @cached_property
    def facts(self) -> FileFacts:
        folders = os.fsdecode(self._facts["folders"].tobytes()).replace(os.sep, "/").split("\0")
        return FileFacts(**{n: self._facts[n] for n in (*FACT_TYPES, "folder")}, folders=folders)

    def paths(self, folder: Path, rows: np.ndarray) -> list[str]:
        prefix, text = os.fsencode(os.path.join(folder, "")), self.name_text.data
        return [os.fsdecode(prefix + text[a:b]) for a, b in self.name_spans[rows].tolist()]

    def names(self, rows: np.ndarray) -> list[str]:
        """Within the folder."""
        return [os.fsdecode(bytes(self.name_text[a:b])) for a, b in self.name_spans[rows].tolist()]

    def boxes(self, rows: np.ndarray) -> list[Box]:
        """Each tile's, and for a whole image all of it."""
        sizes = zip(self.facts.width[rows].tolist(), self.facts.height[rows].tolist(), strict=True)
        return [
            split_tile(n)[1] or Box(0, 0, *size)
            for n, size in zip(self.names(rows), sizes, strict=True)
        ]

    def digests_of(self, rows: np.ndarray | Sequence[int]) -> list[bytes]:
        return self.digests[np.asarray(rows, int)].view(f"V{DIGEST_BYTES}").ravel().tolist()

    def row_named(self, name: str) -> int | None:
        def name_in(row: int) -> bytes:
            return self.name_text[slice(*self.name_spans[row])].tobytes()

        row = bisect_left(range(len(self)), wanted := os.fsencode(name), key=name_in)
        return row if row < len(self) and name_in(row) == wanted else None

    def rows_of(self, digest: bytes) -> np.ndarray:
        """The rows with this content: a file and its exact copies."""
        first, second = np.frombuffer(digest, np.uint64)
        rows = np.flatnonzero(self.content_keys == first)
        return rows[self.digests[rows, 1] == second]

    def rows_among(self, digests: Iterable[bytes]) -> dict[int, bytes]:
        """Every row that has one of these contents, with its digest."""
        rows = np.flatnonzero(~self.other_than(digests))
        return dict(zip(rows.tolist(), self.digests_of(rows), strict=True))

    def other_than(self, digests: Iterable[bytes]) -> np.ndarray:
        """A mask of the rows that have none of these contents."""
        return ~np.isin(self.content_keys, np.frombuffer(b"".join(digests), np.uint64)[::2])

    def is_complete_for(self, state: str) -> bool:
        return self.path.with_suffix(f".{state}").exists()

    def mark_complete_for(self, state: str) -> None:
        self.path.with_suffix(f".{state}").touch()


def saved_catalogue(home: Path, files: FileTable) -> Catalogue | None:
    """The current catalogue, if it has been built and is whole."""
    return load_catalogue(home / f"{files.revision()}.catalogue")


def load_catalogue(path: Path) -> Catalogue | None:
    if (arrays := load_arrays(path)) is None:
        return None
    generation, unseen = arrays["about"].tolist()
    skipped = [Skipped(*problem) for problem in json.loads(arrays["skipped"].tobytes())]
    names = arrays["names"], arrays["spans"]
    return Catalogue(
        path, generation, arrays["digests"], arrays["embeddings"], *names, skipped, unseen, arrays
    )
