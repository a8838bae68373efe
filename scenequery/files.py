"""Where the program keeps things, and how it reads and writes whole files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from scenequery.errors import SceneQueryError

HOME_VARIABLE = "SCENEQUERY_HOME"

StrPath = str | os.PathLike[str]


def data_folder() -> Path:
    """The home of the user's labels and of the default index."""
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_data_dir("scenequery", False))


def cache_folder() -> Path:
    """The home of built backbone graphs."""
    return platformdirs.user_cache_path("scenequery", False)


def data_sets_folder() -> Path:
    """Where the shipped configs and the benchmarks look for the public data sets."""
    return Path(os.environ.get("SCENEQUERY_DATA") or "data")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SceneQueryError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path whose file takes the place of `path` only once it is whole.

    A link is written through, and a file that is replaced hands on its permissions.
    """
    if path.exists() and not path.is_file():  # A pipe or a device must be written, not replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            _copy_permissions(path, draft)
        draft.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(OSError):  # Users may set a group of their own; only root may set the owner.
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    written = new.stat()
    shutil.copystat(old, new)  # Unlike `copymode`, this brings Linux's access lists along.
    os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))
