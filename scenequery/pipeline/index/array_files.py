"""Files of arrays that are mapped from disk, and never used unless they are whole.

A file is a checksum of the rest, a JSON table of contents, and the arrays.
"""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from scenequery.files import replacing

CHECKSUM_BYTES = 16
HEADER_BYTES = 2048
ALIGNMENT = 64
ALWAYS_CHECKED_BYTES = 4 * 2**20
"""A larger file is checked again only once it has been written to, or after `distrust`."""

Arrays = dict[str, np.ndarray]
Append = Callable[[str, np.ndarray], None]


@contextmanager
def writing_arrays(path: Path, room: dict[str, int]) -> Iterator[Append]:
    """Append rows to arrays in any order. `room` is the most bytes that each will take.

    It writes through the file, not a mapping, on which a full disk would be a crash.
    """
    padded = [-(-size // ALIGNMENT) * ALIGNMENT for size in room.values()]
    starts = np.cumsum([HEADER_BYTES, *padded[:-1]]).tolist()
    contents: dict[str, tuple[int, str, tuple[int, ...]]] = {}

    def append(name: str, rows: np.ndarray) -> None:
        start = starts[list(room).index(name)]
        written = contents[name][2][0] if name in contents else 0
        file.seek(start + written * rows.itemsize * prod(rows.shape[1:]))
        file.write(rows.tobytes())
        contents[name] = start, rows.dtype.str, (written + len(rows), *rows.shape[1:])

    with replacing(path) as draft, draft.open("wb+") as file:
        yield append
        file.truncate(max(file.seek(0, os.SEEK_END), starts[-1]))
        file.seek(CHECKSUM_BYTES)
        file.write(json.dumps(contents).encode().ljust(HEADER_BYTES - CHECKSUM_BYTES))
        checksum = _checksum(file)
        file.seek(0)
        file.write(checksum)


def save_arrays(path: Path, arrays: Arrays) -> None:
    with writing_arrays(path, {name: array.nbytes for name, array in arrays.items()}) as append:
        for name, array in arrays.items():
            append(name, array)


def load_arrays(path: Path) -> Arrays | None:
    """None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            if not _is_whole(file, path.with_name(f"{path.name}.checked")):
                return None
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except FileNotFoundError:
        return None
    return {
        name: np.frombuffer(content, dtype, prod(shape), start).reshape(shape)
        for name, (start, dtype, shape) in json.loads(content[CHECKSUM_BYTES:HEADER_BYTES]).items()
    }


def distrust(folder: Path) -> None:
    """Have every file in a folder checked again when it is next loaded."""
    for note in folder.glob("*.checked"):
        note.unlink(missing_ok=True)


def _is_whole(file: BinaryIO, note: Path) -> bool:
    status = os.fstat(file.fileno())
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()
    with suppress(OSError):
        if note.read_bytes() == state:
            return True
    if file.read(CHECKSUM_BYTES) != _checksum(file):
        return False
    if status.st_size > ALWAYS_CHECKED_BYTES:
        with suppress(OSError):  # A note that cannot be written only costs time.
            note.write_bytes(state)
    return True


def _checksum(file: Any) -> bytes:
    file.seek(CHECKSUM_BYTES)
    return hashlib.file_digest(file, xxhash.xxh3_128).digest()
