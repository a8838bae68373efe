"""Class lists: the names behind a mask's ids or colours."""

import re
from dataclasses import dataclass
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.datasets.source import IGNORE
from scenequery.pipeline.datasets.tables import read_rows, whole_number
from scenequery.retrieval.query import concept_name

FILE_NAMES = (
    *("labelmap.txt", "classes.txt", "class_names.txt", "labels.txt", "label_colors.txt"),
    *("classes.csv", "class_dict.csv", "labelmap.csv"),
)
MOST_CLASSES = 65536

_GAP = r"[\s,;:=|]+"
_COLOUR = rf"(?P<r>\d{{1,3}}){_GAP}(?P<g>\d{{1,3}}){_GAP}(?P<b>\d{{1,3}})"
_ID = r"(?P<id>-?\d{1,5})(?:\.0*)?"
_NAME = r"(?P<name>.*?[^\s,;:|])"
_LINE_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_ID}{_GAP}{_NAME}{_GAP}{_COLOUR}",
        rf"{_NAME}{_GAP}{_COLOUR}(?::.*)?",
        rf"{_COLOUR}{_GAP}{_NAME}",
        rf"{_ID}{_GAP}{_NAME}",
        rf"{_NAME}\s*[,;:=|\t]\s*{_ID}",
    )
]
_HEADING_WORDS = {
    *("class", "classes", "label", "labels", "name", "names", "category", "categories", "list"),
    *("concept", "concepts", "id", "index", "value", "pixel", "classname"),
}
_COLUMNS = {
    "name": ("name", "class name", "label name", "concept", "class", "label", "category"),
    "id": ("id", "class id", "label id", "index", "value", "pixel value"),
    **{colour[0]: (colour[0], colour) for colour in ("red", "green", "blue")},
}
_HEX = re.compile(r"#([0-9a-fA-F]{6})\b")
_MOST_LINE_LENGTH = 500


@dataclass(frozen=True)
class ClassList:
    """Names by id and, where the list gives them, by colour (as 0xRRGGBB)."""

    source: str
    by_id: dict[int, str]
    by_colour: dict[int, str]

    def describe(self) -> dict[str, str]:
        values: dict[str, list[str]] = {}
        for value, name in (self.by_colour or self.by_id).items():
            values.setdefault(name, []).append(colour_text(value) if self.by_colour else str(value))
        return {name: " ".join(texts) for name, texts in values.items()}


def colour_text(colour: int) -> str:
    return f"{colour >> 16},{colour >> 8 & 255},{colour & 255}"


def numbered(source: str, names: list[str]) -> ClassList:
    """Ids count from 0. LabelMe's lists put `__ignore__` before that, as -1."""
    return ClassList(source, dict(enumerate(names, -(names[:1] == [IGNORE]))), {})


def read_class_list(path: Path) -> ClassList:
    """One class a line: a name alone, or with its id, or with its colour."""
    lines = [line.replace('"', "").strip().strip(",;|").strip() for line in _lines(path)]
    if entries := _table_entries(path):
        return _from_entries(path, entries)
    lines = [
        _HEX.sub(_as_channels, line)
        for line in lines
        if line and not line.lower().startswith(("#", "sep="))
    ]
    if not lines:
        raise SceneQueryError(f"{path} lists no classes.")
    for form in _LINE_FORMS:
        matches = [form.fullmatch(line) for line in lines]
        entries = [match.groupdict() for match in matches if match]
        # Up to three lines of titles and headings may come first.
        titles = len(lines) - len(entries)
        if entries and titles <= min(3, len(entries) + 1) and all(matches[titles:]):
            return _from_entries(path, entries)
        if len(entries) > max(1, titles):
            odd = next(line for line, m in zip(lines[::-1], matches[::-1], strict=True) if not m)
            raise SceneQueryError(f"{path}: {odd!r} lacks the id or colour that other lines give.")
    headings = [row for row, line in enumerate(lines[:3]) if _is_heading(line)]
    names = [concept_name(line) for line in lines[max(headings, default=-1) + 1 :]]
    return numbered(str(path), names)


def _lines(path: Path) -> list[str]:
    lines = read_text(path).splitlines()
    if len(lines) > MOST_CLASSES or any(len(line) > _MOST_LINE_LENGTH for line in lines):
        raise SceneQueryError(
            f"{path} is not a class list: that has one class a line, at most {MOST_CLASSES} lines "
            f"of {_MOST_LINE_LENGTH} characters."
        )
    return lines


def _table_entries(path: Path) -> list[dict[str, str]]:
    """The rows under a header that names its columns. Columns that it adds are passed over."""
    rows = read_rows(path)
    for position, (_, header) in enumerate(rows[:5]):
        headings = [concept_name(cell.replace("_", " ")) for cell in header]
        found = {
            key: [headings.index(n) for n in names if n in headings]
            for key, names in _COLUMNS.items()
        }
        columns = {key: places[0] for key, places in found.items() if places}
        coloured = {*"rgb"} <= columns.keys()
        if "name" not in columns or not (
            coloured or ("id" in columns and not _names_colour(headings))
        ):
            continue
        entries = []
        for line, cells in rows[position + 1 :]:
            entry = {key: "".join(cells[column : column + 1]) for key, column in columns.items()}
            for key in entry.keys() - {"name"}:
                entry[key] = str(whole_number(entry[key]))
            if not entry["name"] or "None" in entry.values():
                raise SceneQueryError(f"{path}, line {line}: expected {', '.join(header)}.")
            entries.append(entry)
        return entries
    return []


def _names_colour(headings: list[str]) -> bool:
    return any(heading.startswith(("colo", "rgb", "hex")) for heading in headings)


def _as_channels(colour: re.Match[str]) -> str:
    return ",".join(map(str, bytes.fromhex(colour[1])))


def _is_heading(line: str) -> bool:
    words = set(re.findall(r"[a-z]+", line.lower()))
    plural = words & {"classes", "labels", "names", "categories"}
    return line.endswith(":") or bool(plural) or (bool(words) and words <= _HEADING_WORDS)


def _from_entries(path: Path, entries: list[dict[str, str]]) -> ClassList:
    classes = ClassList(str(path), {}, {})
    for position, entry in enumerate(entries):
        name = concept_name(entry["name"])
        claims = [(classes.by_id, int(entry.get("id", position)))]
        if entry.keys() >= {*"rgb"}:
            channels = [int(entry[channel]) for channel in "rgb"]
            if not 0 <= min(channels) <= max(channels) <= 255:
                raise SceneQueryError(f"{path}: the colour of {name!r} is not within 0-255.")
            claims.append((classes.by_colour, int.from_bytes(bytes(channels))))
        for names, value in claims:
            if names.setdefault(value, name) != name:
                raise SceneQueryError(f"{path} gives {names[value]!r} and {name!r} the same value.")
    return classes
