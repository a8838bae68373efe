"""What NAS boxes, recycle bins, photo managers and cameras keep beside the photos."""

import os
import re
from collections.abc import Container, Iterable

RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf"),
    *(".rw2", ".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".erf", ".mef", ".mos", ".mrw"),
    *(".dcr", ".kdc", ".x3f"),
)
LONGEST_SIDECAR_TITLE = 46
CAMERA_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".heic", ".heif", ".hif")

# A name that someone might give a folder of their own, such as "Trash" or "thumbs", needs more
# evidence: the folder that it is in, or an entry beside it.
_BY_NAME = re.compile(
    r"""
      @eaDir | \#recycle | \#snapshot | @sharebin | @sharesnap | @Synology\w+   # Synology
    | @Recycle | @Recently-Snapshot | @__thumb | @Transcode                     # QNAP
    | ~snapshot | lost\+found | files_trashbin | files_versions                 # NetApp, Nextcloud
    | \$RECYCLE\.BIN | (?-i:RECYCLER) | System\ Volume\ Information             # Windows
    | __MACOSX | Network\ Trash\ Folder | iPod\ Photo\ Cache                    # macOS
    | .*\.lrdata | .*\.lrcat-data                                               # Lightroom
    | (?-i:THMBNL)                                                              # Sony's cards
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BY_PARENT = re.compile(
    r"""
      ( .*\.(photoslibrary | (migrated)?(photo|ap)library | cocatalog) | iPhoto\ Library )
      / (?!(originals|masters)$) .*                  # Photos, iPhoto, Aperture, Capture One
    | CaptureOne / (Cache | Settings\d*)
    | appdata_\w+ / preview                          # Nextcloud
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BY_NEIGHBOUR = {
    "Trash": ".cosessiondb",  # A Capture One session
    "thumbs": "encoded-video",  # Immich
}


def is_housekeeping(parent: str, folder: str, neighbours: Iterable[os.DirEntry[str]]) -> bool:
    """Whether a folder holds only previews, deleted files or snapshots, going by names alone."""
    if _BY_NAME.fullmatch(folder) or _BY_PARENT.fullmatch(f"{parent}/{folder}"):
        return True
    sign = _BY_NEIGHBOUR.get(folder)
    return sign is not None and any(entry.name.endswith(sign) for entry in neighbours)


def paired_raws(names: list[str]) -> set[str]:
    """The RAW files whose shot is also among the names as a camera's JPEG or HEIF."""
    # A folder has few distinct endings, so one without RAW files costs next to nothing.
    endings = {name[-4:] for name in names}
    if not any(ending.lower() in RAW_SUFFIXES for ending in endings):
        return set()
    shots = {_shot(name) for name in names if name.lower().endswith(CAMERA_SUFFIXES)}
    return {name for name in names if name.lower().endswith(RAW_SUFFIXES) and _shot(name) in shots}


def _shot(name: str) -> str:
    # Pixel phones name a pair X.RAW-01.COVER.jpg and X.RAW-02.ORIGINAL.dng.
    return name.lower().rpartition(".")[0].partition(".raw-0")[0]


def sidecar_of(name: str, sidecars: Container[str]) -> str | None:
    """Which of some JSON files Google Takeout wrote for a photo.

    It cuts long names short, moves a copy's number to the end, and has none for an edited copy.
    """
    folder, own = os.path.split(name)
    stem, suffix = os.path.splitext(own)
    copy = re.fullmatch(r"(.+?)(?:-edited)?(\(\d+\))?", stem)
    for original, number in ((stem, ""), copy.groups("") if copy else (stem, "")):
        for title in (f"{original}{suffix}.supplemental-metadata", original + suffix, original):
            for cut in (title, title[:LONGEST_SIDECAR_TITLE]):
                if (sidecar := os.path.join(folder, f"{cut}{number}.json")) in sidecars:
                    return sidecar
    return None
