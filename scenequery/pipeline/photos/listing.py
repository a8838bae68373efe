"""Which files of a folder are images, and whether any has changed."""

import os
from array import array
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".bmp", ".gif"),
)
MAX_MEGAPIXELS = 300.0


@dataclass(frozen=True)
class Skipped:
    """A file or folder that could not be read."""

    path: str
    reason: str


@dataclass
class Listing:
    """Files under a folder. A file's stamp changes whenever its content may have."""

    names: list[str] = field(default_factory=list)
    stamps: array = field(default_factory=lambda: array("q"))
    unreadable: list[Skipped] = field(default_factory=list)

    def digest(self) -> str:
        names = os.fsencode("\0".join(self.names))
        return xxhash.xxh3_128_hexdigest(names) + xxhash.xxh3_128_hexdigest(self.stamps)


def list_files(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Listing:
    """Walk a folder, passing over hidden entries. Names are relative to it.

    Linked folders are followed last and no folder is entered twice, so loops end and a file
    keeps its real name. A link to a folder above this one is a loop too.
    """
    listing = Listing()
    pending, linked, entered = [""], list[str](), set()
    above = {_identity(parent) for parent in folder.resolve().parents}
    while pending or linked:
        prefix = (pending or linked).pop()
        directory = os.path.join(folder, prefix)
        try:
            identity = _identity(directory)
            if identity in entered or identity in above:
                continue
            entered.add(identity)
            with os.scandir(directory) as entries:
                for entry in entries:
                    name = entry.name
                    if name.startswith("."):
                        continue
                    try:
                        if entry.is_dir():
                            (linked if entry.is_symlink() else pending).append(
                                prefix + name + os.sep
                            )
                        elif name.lower().endswith(suffixes):
                            status = entry.stat()
                            if entry.is_file():
                                listing.stamps.append(_stamp(status))
                                listing.names.append(prefix + name)
                    except OSError as error:
                        listing.unreadable.append(Skipped(entry.path, str(error.strerror)))
        except OSError as error:
            listing.unreadable.append(Skipped(directory, str(error.strerror)))
    return listing


def content_digest(path: str | Path) -> bytes:
    """The 16 bytes by which the index and the label store know a file's content."""
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.digest()


def is_unchanged(path: str, stamp: int) -> bool:
    try:
        return _stamp(os.stat(path)) == stamp
    except OSError:
        return False


def _identity(directory: str | Path) -> tuple[int, int | str]:
    status = os.stat(directory)
    return status.st_dev, status.st_ino or os.path.realpath(directory)


def _stamp(status: os.stat_result) -> int:
    # The change time catches an edit that restored the size and the modification time.
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
