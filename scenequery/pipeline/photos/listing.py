"""Which files of a folder are images, and whether any has changed."""

import os
import re
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress, islice
from pathlib import Path

import xxhash

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos.companions import RAW_SUFFIXES, is_housekeeping, paired_raws
from scenequery.pipeline.photos.tiles import split_tile

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".bmp", ".gif"),
    *RAW_SUFFIXES,
)
MAX_MEGAPIXELS = 300.0
MAX_COUNTED_ENTRIES = 2000
"""How far the folders that are passed over are looked into, only to count their images."""

_one_scene_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Skipped:
    """A file or folder that could not be read."""

    path: str
    reason: str


@dataclass
class Listing:
    """Files under a folder. A file's stamp changes whenever its content may have.

    `passed_over` counts previews, deleted photos and the RAW halves of pairs, but nothing hidden
    or excluded. Unless `counted_all`, there may be more of them.
    """

    names: list[str] = field(default_factory=list)
    stamps: array = field(default_factory=lambda: array("q"))
    unreadable: list[Skipped] = field(default_factory=list)
    sidecars: list[str] = field(default_factory=list)
    passed_over: int = 0
    counted_all: bool = True

    def digest(self) -> str:
        names = os.fsencode("\0".join(self.names + self.sidecars))
        return xxhash.xxh3_128_hexdigest(names) + xxhash.xxh3_128_hexdigest(self.stamps)


def list_files(
    folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES, exclude: Iterable[str] = ()
) -> Listing:
    """Walk a folder, passing over hidden entries and companions. Names are relative to it.

    Linked folders are followed last and no folder is entered twice, so loops end and a file
    keeps its real name. A link to a folder above this one is a loop too.
    """
    listing, is_excluded = Listing(), exclusion(exclude)
    pending, linked, housekeeping, entered = [""], list[str](), list[str](), set()
    root = folder.resolve()
    above = {_identity(parent) for parent in root.parents}
    while pending or linked:
        prefix = (pending or linked).pop()
        directory = os.path.join(folder, prefix)
        try:
            identity = _identity(directory)
            if identity in entered or identity in above:
                continue
            entered.add(identity)
            with os.scandir(directory) as scan:
                entries = list(scan)
        except OSError as error:
            listing.unreadable.append(Skipped(directory, str(error.strerror)))
            continue
        parent = os.path.basename(prefix[:-1]) or root.name
        for entry in _add_files(listing, entries, prefix, suffixes, is_excluded):
            if is_excluded(name := prefix + entry.name + os.sep):
                continue
            if is_housekeeping(parent, entry.name, entries):
                housekeeping.append(entry.path)
            else:
                (linked if entry.is_symlink() else pending).append(name)
    seen = list(islice(_names_below(housekeeping), MAX_COUNTED_ENTRIES + 1))
    listing.passed_over += sum(name.lower().endswith(suffixes) for name in seen)
    listing.counted_all = len(seen) <= MAX_COUNTED_ENTRIES
    return listing


def exclusion(globs: Iterable[str]) -> Callable[[str], bool]:
    """Tell whether a relative name is excluded, by the rules of gitignore.

    A folder's name ends with a separator.
    """
    lines = [_as_gitignore(glob) for glob in ([globs] if isinstance(globs, str) else globs)]
    if not lines:
        return frozenset[str]().__contains__
    from pathspec import GitIgnoreSpec

    try:
        matches = GitIgnoreSpec.from_lines(lines).match_file
    except (ValueError, re.error) as error:
        raise SceneQueryError(f"Cannot read a glob to exclude. {error}") from None

    def is_excluded(name: str) -> bool:
        parent = name.rstrip(os.sep).rpartition(os.sep)[0]
        return (parent != "" and is_excluded_folder(parent + os.sep)) or matches(name)

    is_excluded_folder = cache(is_excluded)
    return is_excluded


def content_digest(path: str | Path) -> bytes:
    """The 16 bytes by which the index and the label store know a file's content, or a tile's."""
    file, box = split_tile(path)
    if box is None:
        return _file_digest(file)
    with _one_scene_at_a_time:
        return xxhash.xxh3_128_digest(
            _scene_digest(file, stamp_of(os.stat(file))) + f"{[*box]}".encode()
        )


def is_unchanged(path: str, stamp: int) -> bool:
    try:
        return stamp_of(os.stat(split_tile(path)[0])) == stamp
    except OSError:
        return False


def _file_digest(path: str) -> bytes:
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.digest()


@lru_cache(maxsize=64)
def _scene_digest(path: str, stamp: int) -> bytes:
    return _file_digest(path)


def _add_files(
    listing: Listing,
    entries: list[os.DirEntry[str]],
    prefix: str,
    suffixes: tuple[str, ...],
    is_excluded: Callable[[str], bool],
) -> list[os.DirEntry[str]]:
    """Add one folder's files to the listing, and return its subfolders."""
    names, stamps, first = listing.names, listing.stamps, len(listing.names)
    folders = []
    for entry in entries:
        name = entry.name
        if name[0] == ".":
            continue
        try:
            if entry.is_dir():
                folders.append(entry)
            elif name.lower().endswith(suffixes) and not is_excluded(path := prefix + name):
                status = entry.stat()
                if not status.st_ctime_ns:  # Python 3.12.0 to 3.12.2 leaves it out on Windows.
                    status = os.stat(entry.path)
                if entry.is_file():
                    stamps.append(stamp_of(status))
                    names.append(path)
            elif name.endswith(".json"):
                listing.sidecars.append(prefix + name)
        except OSError as error:
            listing.unreadable.append(Skipped(entry.path, str(error.strerror)))
    if paired := paired_raws(names[first:]):
        kept = [name not in paired for name in names[first:]]
        names[first:] = compress(names[first:], kept)
        stamps[first:] = array("q", compress(stamps[first:], kept))
        listing.passed_over += len(paired)
    return folders


def _names_below(folders: list[str]) -> Iterator[str]:
    """The name of every entry, files and folders alike, read no further than is asked for."""
    pending = list(folders)
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name[0] != ".":
                    yield entry.name + os.sep * entry.is_dir()
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def _as_gitignore(glob: str) -> str:
    # Shells complete a name to ./name, and no one passes a comment as an argument.
    line = re.sub(r"^\./", "/", glob.replace(os.sep, "/"))
    return re.sub("^#", r"\\#", line)


def _identity(directory: str | Path) -> tuple[int, int | str]:
    status = os.stat(directory)
    return status.st_dev, status.st_ino or os.path.realpath(directory)


def stamp_of(status: os.stat_result) -> int:
    # The change time catches an edit that restored the size and the modification time.
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
