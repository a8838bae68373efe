"""The one guard on files that a user names as outputs.

An output may replace only an empty file or an earlier output of its own kind. That is judged by
content, which neither a link nor a misleading name can disguise.
"""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES

HEAD_BYTES = 1 << 20
DETAILS = (
    "path",
    "x",
    "y",
    "width",
    "height",
    "folder",
    "taken",
    "latitude",
    "longitude",
    "foreign",
)
OTHER_TABLE_SUFFIXES = (
    *(".json", ".geojson", ".jsonl", ".ndjson", ".xml", ".kml", ".gpkg", ".shp", ".html", ".htm"),
    *(".parquet", ".feather", ".arrow", ".h5", ".npy", ".npz", ".pkl", ".db", ".sqlite"),
    *(".sqlite3", ".tsv", ".xls", ".xlsx", ".ods", ".pdf", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)


@dataclass(frozen=True)
class Kind:
    """`recognises` gets a file's two ends. `misleading` suffixes promise another format."""

    name: str
    suffix: str
    recognises: Callable[[bytes], object]
    misleading: tuple[str, ...] = IMAGE_SUFFIXES


def starts(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _page(name: str, first_release_mark: bytes) -> Kind:
    """A page names its generator. Those of the first release did not, and are known by a mark."""
    marks = (f'name="generator" content="scenequery {name}"'.encode(), first_release_mark)
    return Kind(name, ".html", starts(b"<!doctype html>.*?(%b)" % b"|".join(map(re.escape, marks))))


def _holds_coverages(head: bytes) -> bool:
    """Paths, details and then only decimals, which a user's own table of labels is not."""
    if not head.startswith(b"path,"):
        return False
    whole_lines = head.rpartition(b"\n")[0].decode(errors="replace")
    try:
        rows = list(islice(csv.DictReader(io.StringIO(whole_lines)), 10))
    except csv.Error:
        return False
    cells = [cell for row in rows for title, cell in row.items() if title not in DETAILS]
    return all(re.fullmatch(r"(\d+\.\d+)?", str(cell)) for cell in cells) and bool(cells)


MODEL = Kind("model", ".safetensors", starts(rb'.{8}\{"__metadata__":\{"scenequery":'))
SESSION = Kind("feedback session", ".json", starts(rb'\W*"format":\s*\d+,\s*"features":'))
COVERAGES = Kind("CSV export", ".csv", _holds_coverages, IMAGE_SUFFIXES + OTHER_TABLE_SUFFIXES)
FEATURES = Kind(
    "GeoJSON export", ".geojson", starts(rb'\{"type": "\w+", "generator": "scenequery"')
)
PARQUET = Kind("Parquet export", ".parquet", starts(rb"PAR1.*scenequery export"))
CONTACT_SHEET = _page("contact sheet", b'<input type="checkbox" id="patches" checked> Patches')
REPORT = _page("report", b".table { max-height: 38rem; width: fit-content;")


def output_file(path: StrPath, kind: Kind, inputs: Iterable[StrPath | None] = ()) -> Path:
    """The path, once it is known that writing a file of this kind there loses nothing.

    Call it before the work that makes the file, and again just before writing.
    """
    target = Path(path).expanduser()
    if target.is_fifo() or target.is_char_device():
        return target
    if target.is_dir():
        raise SceneQueryError(f"{target} is a folder. Name a file for the {kind.name}.")
    if target.exists():
        _check_replaceable(target, kind, inputs)
    real = Path(os.path.realpath(target))
    for suffix in (target.suffix, real.suffix):
        if suffix.lower() in kind.misleading:
            raise SceneQueryError(
                f"{target}: a {kind.name} cannot be written as {suffix}. "
                f"End its name in {kind.suffix}."
            )
    output_folder(real.parent)
    return target


def output_folder(path: StrPath, empty: bool = False) -> Path:
    """The path, once it is known to be a folder that can be written in, or can be made one."""
    target = Path(path).expanduser()
    nearest = next(folder for folder in (target, *target.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise SceneQueryError(f"{nearest} is not a folder, so nothing can be written in it.")
    if not os.access(nearest, os.W_OK):
        raise SceneQueryError(f"There is no permission to write in {nearest}.")
    if empty and nearest == target and any(target.iterdir()):
        raise SceneQueryError(f"{target} is not empty; name a new folder.")
    return target


def _check_replaceable(target: Path, kind: Kind, inputs: Iterable[StrPath | None]) -> None:
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    if any(source.exists() and source.samefile(target) for source in sources):
        raise SceneQueryError(f"{target} is an input, and would be lost. Name another file.")
    with target.open("rb") as file:
        head = file.read(HEAD_BYTES)
        file.seek(max(file.tell(), target.stat().st_size - HEAD_BYTES))
        head += file.read()
    if head and not kind.recognises(head):
        raise SceneQueryError(
            f"{target} is not an earlier {kind.name}, or is damaged, so it is not replaced. "
            "Write somewhere else, or move it away first."
        )
    if not os.access(target, os.W_OK):
        raise SceneQueryError(f"{target} is read-only. Name another file.")
