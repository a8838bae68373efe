"""Building a folder's catalogue from the index's records."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from scenequery.pipeline.index.array_files import Append, writing_arrays
from scenequery.pipeline.index.catalogue import DIGEST_BYTES, FACT_TYPES, Catalogue, load_catalogue
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.index.store import Store, as_rows

ABANDONED_SECONDS = 3600
EMBEDDING_BYTES = 128

Embeddings = Callable[[Sequence[bytes]], np.ndarray]


def build_catalogue(home: Path, store: Store, files: FileTable, layer: str) -> Catalogue:
    with store.database.transaction("DEFERRED"):
        path, (count, name_bytes) = home / f"{files.revision()}.catalogue", files.size()
        skipped = json.dumps([(file.name, file.problem) for file in files.problems()]).encode()
        room = {"digests": DIGEST_BYTES * count, "embeddings": EMBEDDING_BYTES * count}
        room |= {"names": name_bytes, "spans": 16 * count, "skipped": len(skipped), "about": 16}
        room |= dict.fromkeys(FACT_TYPES, 8 * count) | {"folder": 4 * count}
        room["folders"] = name_bytes + count  # Last, so that what it leaves unused is cut off.
        with writing_arrays(path, room) as append:
            unseen = _append_images(append, files.scan(layer), _embeddings(home, store, layer))
            append("skipped", np.frombuffer(skipped, np.uint8))
            append("about", np.array([store.generation(), unseen], np.int64))
    _clear_older(path)
    built = load_catalogue(path)  # Gone if another command has just built a newer one.
    return build_catalogue(home, store, files, layer) if built is None else built


def _append_images(append: Append, blocks: Iterable[list[tuple]], embeddings: Embeddings) -> int:
    """Returns how many files have no features."""
    append("digests", np.zeros((0, 2), np.uint64))
    append("embeddings", np.zeros((0, EMBEDDING_BYTES), np.int8))
    append("names", np.zeros(0, np.uint8))
    append("spans", np.zeros((0, 2), np.int64))
    for name, kind in (FACT_TYPES | {"folder": "u4"}).items():
        append(name, np.zeros(0, kind))
    unseen, name_end, separator, folders = 0, 0, os.fsencode(os.sep), dict[bytes, int]()
    for block in blocks:
        described = [row for row in block if row[2]]
        unseen += len(block) - len(described)
        if described:
            names, digests, _, *facts = zip(*described, strict=True)
            edges = np.cumsum([name_end, *map(len, names)], dtype=np.int64)
            append("digests", as_rows(digests, "u8"))
            append("embeddings", embeddings(digests))
            append("names", np.frombuffer(b"".join(names), np.uint8))
            append("spans", np.stack([edges[:-1], edges[1:]], axis=1))
            name_end = int(edges[-1])
            for (name, kind), values in zip(FACT_TYPES.items(), facts, strict=True):
                append(name, np.array([v or 0 for v in values] if kind == "u4" else values, kind))
            own = (name[: name.rfind(separator) + 1] for name in names)
            append("folder", np.array([folders.setdefault(f, len(folders)) for f in own], "u4"))
    append("folders", np.frombuffer(b"\0".join(folders), np.uint8))
    return unseen


def _embeddings(home: Path, store: Store, layer: str) -> Embeddings:
    """From the last catalogue where it has them. In the index each lies on another page of disk."""
    last = next(filter(None, map(load_catalogue, home.glob("*.catalogue"))), None)
    if not last or last.generation != store.generation():
        return lambda digests: store.embeddings(layer, digests)
    order = last.content_keys.argsort()
    keys = last.content_keys[order]

    def embeddings(digests: Sequence[bytes]) -> np.ndarray:
        wanted = as_rows(digests, "u8")
        rows = order[np.searchsorted(keys, wanted[:, 0]).clip(max=len(keys) - 1)]
        found, new = (
            last.embeddings[rows],
            np.flatnonzero((last.digests[rows] != wanted).any(axis=1)),
        )
        if len(new):
            found[new] = store.embeddings(layer, [digests[place] for place in new.tolist()])
        return found

    return embeddings


def _clear_older(path: Path) -> None:
    """Commands that are still reading an older catalogue keep their mapping of it."""
    for other in path.parent.iterdir():
        with suppress(OSError):
            revision = other.name.partition(".")[0]
            if revision.isdigit() and int(revision) < int(path.stem):
                other.unlink()
            elif other.is_dir() and time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(other)
