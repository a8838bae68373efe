"""One folder's images, in order of name, as arrays mapped from disk.

SQLite holds the records, but reading a million rows from it takes seconds. A catalogue is named
after the index's revision, and so is never stale.
"""

import json
import os
import shutil
import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from scenequery.pipeline.index.array_files import (
    Append,
    Arrays,
    load_arrays,
    save_arrays,
    writing_arrays,
)
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.index.store import Store, as_rows
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.photos.tiles import Box, split_tile
from scenequery.retrieval.facts import FileFacts
from scenequery.retrieval.groups import look_alikes

ABANDONED_SECONDS = 3600
DIGEST_BYTES, EMBEDDING_BYTES = 16, 128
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
    return _load(home / f"{files.revision()}.catalogue")


def build_catalogue(home: Path, store: Store, files: FileTable, layer: str) -> Catalogue:
    with store.database.transaction("DEFERRED"):
        path, (count, name_bytes) = home / f"{files.revision()}.catalogue", files.size()
        skipped = json.dumps([(file.name, file.problem) for file in files.problems()]).encode()
        room = {"digests": DIGEST_BYTES * count, "embeddings": EMBEDDING_BYTES * count}
        room |= {"names": name_bytes, "spans": 16 * count, "skipped": len(skipped), "about": 16}
        room |= dict.fromkeys(FACT_TYPES, 8 * count) | {"folder": 4 * count}
        room["folders"] = name_bytes + count  # Last, so that what it leaves unused is cut off.
        with writing_arrays(path, room) as append:
            unseen = _append_images(append, files.scan(layer))
            append("skipped", np.frombuffer(skipped, np.uint8))
            append("about", np.array([store.generation(), unseen], np.int64))
    _clear_older(path)
    built = _load(path)  # Gone if another command has just built a newer one.
    return build_catalogue(home, store, files, layer) if built is None else built


def _append_images(append: Append, blocks: Iterable[list[tuple]]) -> int:
    """Returns how many files have no features."""
    append("digests", np.zeros((0, 2), np.uint64))
    append("embeddings", np.zeros((0, EMBEDDING_BYTES), np.int8))
    append("names", np.zeros(0, np.uint8))
    append("spans", np.zeros((0, 2), np.int64))
    for name, kind in (FACT_TYPES | {"folder": "u4"}).items():
        append(name, np.zeros(0, kind))
    unseen, name_end, separator, folders = 0, 0, os.fsencode(os.sep), dict[bytes, int]()
    for block in blocks:
        described = [row for row in block if row[2] is not None]
        unseen += len(block) - len(described)
        if described:
            names, digests, embeddings, *facts = zip(*described, strict=True)
            edges = np.cumsum([name_end, *map(len, names)], dtype=np.int64)
            append("digests", as_rows(digests, "u8"))
            append("embeddings", as_rows(embeddings, "i1"))
            append("names", np.frombuffer(b"".join(names), np.uint8))
            append("spans", np.stack([edges[:-1], edges[1:]], axis=1))
            name_end = int(edges[-1])
            for (name, kind), values in zip(FACT_TYPES.items(), facts, strict=True):
                append(name, np.array([v or 0 for v in values] if kind == "u4" else values, kind))
            own = (name[: name.rfind(separator) + 1] for name in names)
            append("folder", np.array([folders.setdefault(f, len(folders)) for f in own], "u4"))
    append("folders", np.frombuffer(b"\0".join(folders), np.uint8))
    return unseen


def _load(path: Path) -> Catalogue | None:
    if (arrays := load_arrays(path)) is None:
        return None
    generation, unseen = arrays["about"].tolist()
    skipped = [Skipped(*problem) for problem in json.loads(arrays["skipped"].tobytes())]
    names = arrays["names"], arrays["spans"]
    return Catalogue(
        path, generation, arrays["digests"], arrays["embeddings"], *names, skipped, unseen, arrays
    )


def _clear_older(path: Path) -> None:
    """Commands that are still reading an older catalogue keep their mapping of it."""
    for other in path.parent.iterdir():
        with suppress(OSError):
            revision = other.name.partition(".")[0]
            if revision.isdigit() and int(revision) < int(path.stem):
                other.unlink()
            elif other.is_dir() and time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(other)
