"""One folder under one detector, as columns mapped from disk.

SQLite holds the records, but reading a million rows from it takes seconds. A view is a copy of what
queries need, column after column in one file. It is named after the index's revision, and so is
never stale.
"""

import json
import mmap
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import xxhash

from scenequery.files import replacing
from scenequery.pipeline.index.store import Store, as_rows
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.listing import Skipped
from scenequery.retrieval.estimates import Estimates

ALIGNMENT = 64
ABANDONED_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class View:
    """Rows are files in order of name. `counts` is (concepts, images, family members)."""

    path: Path
    digests: np.ndarray
    estimates: Estimates
    counts: np.ndarray
    skipped: list[Skipped]
    name_text: np.ndarray
    name_spans: np.ndarray

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def content_keys(self) -> np.ndarray:
        """Half of each digest: equal for exact copies, and quick to compare."""
        return self.digests[:, 0]

    def paths(self, folder: Path, rows: np.ndarray) -> list[str]:
        prefix, text = os.fsencode(os.path.join(folder, "")), self.name_text.data
        return [os.fsdecode(prefix + text[a:b]) for a, b in self.name_spans[rows].tolist()]

    def digests_of(self, rows: Iterable[int]) -> list[bytes]:
        return [self.digests[row].tobytes() for row in rows]

    def rows_of(self, digest: bytes) -> np.ndarray:
        """The rows with this content: a file and its exact copies."""
        first, second = np.frombuffer(digest, np.uint64)
        rows = np.flatnonzero(self.content_keys == first)
        return rows[self.digests[rows, 1] == second]

    def other_than(self, digests: Iterable[bytes]) -> np.ndarray:
        """A mask of the rows that have none of these contents."""
        return ~np.isin(self.content_keys, np.frombuffer(b"".join(digests), np.uint64)[::2])

    def is_complete_for(self, listing: str) -> bool:
        return self.path.with_suffix(f".{listing}").exists()

    def mark_complete_for(self, listing: str) -> None:
        self.path.with_suffix(f".{listing}").touch()


class _Column(NamedTuple):
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


def saved_view(store: Store, folder: Path, model: Model) -> View | None:
    """The current view, if it has been built and is whole."""
    try:
        return _load(_path(store, folder, model), model)
    except (OSError, ValueError):
        return None


def current_view(store: Store, folder: Path, model: Model) -> View:
    if (view := saved_view(store, folder, model)) is not None:
        return view
    with store.database.transaction("DEFERRED"):
        path = _path(store, folder, model)
        with replacing(path) as draft, draft.open("wb") as file:
            _write(file, store, folder, model)
    _clear_older(path)
    try:
        return _load(path, model)
    except FileNotFoundError:  # Another command has just built a newer one.
        return current_view(store, folder, model)


def _path(store: Store, folder: Path, model: Model) -> Path:
    key = f"{model.detector_key}-{xxhash.xxh3_64_hexdigest(os.fsencode(folder))}"
    return store.directory / "views" / key / f"{store.revision(folder)}.view"


def _layout(model: Model, room: int, name_bytes: int) -> dict[str, _Column]:
    """Where each column lies in a file with room for so many images."""
    concepts, members = model.families.level.shape
    shapes: dict[str, tuple[str, *tuple[int, ...]]] = {
        "coverage": ("u2", concepts, room),
        "doubt": ("u2", concepts, room),
        "counts": (np.min_scalar_type(model.patches).str, concepts, room, members),
        "novelty": ("u1", room),
        "digests": ("u8", room, 2),
        "embeddings": ("i1", room, model.landmarks.shape[1]),
        "spans": ("i8", room, 2),
        "names": ("u1", name_bytes),
        "skipped": ("u1", 0),
    }
    layout, offset = {}, ALIGNMENT
    for name, (dtype, *shape) in shapes.items():
        layout[name] = column = _Column(offset, np.dtype(dtype), tuple(shape))
        offset += -(-prod(column.shape) * column.dtype.itemsize // ALIGNMENT) * ALIGNMENT
    return layout


def _write(file: BinaryIO, store: Store, folder: Path, model: Model) -> None:
    """Write through the file, not a mapping, on which a full disk would be a crash."""
    room, name_bytes = store.size(folder)
    layout, concepts = _layout(model, room, name_bytes), len(model.concepts)

    def put(name: str, row: int, values: np.ndarray) -> None:
        file.seek(layout[name].offset + row * values[:1].nbytes)
        file.write(values.tobytes())

    images = name_end = 0
    for block in store.scan(folder, model):
        names, digests, embeddings, summaries, counts = zip(*block, strict=True)
        edges = np.cumsum([name_end, *map(len, names)], dtype=np.int64)
        summary = as_rows(summaries, "<u2")
        put("names", name_end, np.frombuffer(b"".join(names), np.uint8))
        put("spans", images, np.stack([edges[:-1], edges[1:]], axis=1))
        put("digests", images, as_rows(digests, "u1"))
        put("embeddings", images, as_rows(embeddings, "u1"))
        put("novelty", images, summary[:, -1].astype(np.uint8))
        for c, members in enumerate(np.split(as_rows(counts, "u1"), concepts, axis=1)):
            put("coverage", c * room + images, summary[:, c])
            put("doubt", c * room + images, summary[:, concepts + c])
            put("counts", c * room + images, members)
        images, name_end = images + len(block), int(edges[-1])
    file.seek(layout["skipped"].offset)
    file.write(json.dumps([asdict(problem) for problem in store.problems(folder)]).encode())
    file.seek(0)
    file.write(np.array([images, room, name_bytes], np.int64).tobytes())


def _load(path: Path, model: Model) -> View:
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    images, room, name_bytes = np.frombuffer(content, np.int64, 3).tolist()
    layout = _layout(model, room, name_bytes)
    skipped = [Skipped(**problem) for problem in json.loads(content[layout["skipped"].offset :])]

    def column(name: str) -> np.ndarray:
        offset, dtype, shape = layout[name]
        return np.frombuffer(content, dtype, prod(shape), offset).reshape(shape)

    coverage, doubt, counts = (column(n)[:, :images] for n in ("coverage", "doubt", "counts"))
    novelty, embeddings, digests = (
        column(n)[:images] for n in ("novelty", "embeddings", "digests")
    )
    estimates = Estimates(coverage, doubt, novelty, embeddings)
    return View(path, digests, estimates, counts, skipped, column("names"), column("spans"))


def _clear_older(path: Path) -> None:
    """Commands that are still reading an older view keep their mapping of it."""
    for other in path.parent.iterdir():
        with suppress(OSError):
            if other.stem.isdigit() and int(other.stem) < int(path.stem):
                other.unlink()
            elif other.is_dir() and time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(other)
