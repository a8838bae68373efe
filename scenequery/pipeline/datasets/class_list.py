"""Class lists: the names behind a mask's ids or colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.datasets.source import BACKGROUNDS, IGNORE, Doubt
from scenequery.pipeline.datasets.tables import read_rows, whole_number
from scenequery.pipeline.model import Model
from scenequery.retrieval.lexicon import concept_name

FILE_NAMES = (
    *("labelmap.txt", "classes.txt", "class_names.txt", "labels.txt", "label_colors.txt"),
    *("classes.csv", "_classes.csv", "class_dict.csv", "labelmap.csv"),
    *("objectinfo150.txt", "objectinfo150.csv"),
)
MOST_CLASSES = 65536

_MOST_LINE_LENGTH = 500
_MOST_TITLES = 3

_GAP = r"[\s,;:=|]+"
_MARK = r"\s*[,;:=|\t]\s*"
_COLOUR = rf"[(\[]?(?P<r>\d{{1,3}}){_GAP}(?P<g>\d{{1,3}}){_GAP}(?P<b>\d{{1,3}})[)\]]?"
_ID = r"(?P<id>-?\d{1,5})(?:\.0*)?"
_NAME = r"(?P<name>.*?[^\s,;:|])"
_LINE_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_ID}{_MARK}{_NAME}{_GAP}{_COLOUR}",
        rf"{_ID} +{_NAME}\s+{_COLOUR}",
        rf"{_NAME}{_GAP}{_COLOUR}(?::.*)?",
        rf"{_COLOUR}{_GAP}{_NAME}",
        rf"{_ID}{_MARK}{_NAME}",
        rf"{_NAME}{_MARK}{_ID}",
    )
]
_NUMBER_THEN_NAME = re.compile(rf"{_ID}{_GAP}{_NAME}", re.ASCII)
_HEX = re.compile(r"#([0-9a-fA-F]{6})\b")

_PLURALS = {"classes", "labels", "names", "categories", "concepts"}
_HEADING_WORDS = {
    *_PLURALS,
    *("class", "label", "name", "category", "concept", "classname", "list", "of", "id", "index"),
    *("value", "pixel", "r", "g", "b", "rgb", "color", "colour"),
}
_FILLERS = {"my", "our", "the", "for", "from", "by"}
_TITLE_WORDS = {
    *_PLURALS,
    *("legend", "dataset", "survey", "study", "project", "report", "export", "exported"),
    *("annotations", "segmentation", "labelmap", "mapping", "taxonomy", "vocabulary", "version"),
}
_CATCH_ALLS = {
    *(*BACKGROUNDS, IGNORE, "bg", "void", "unlabeled", "unlabelled", "unclassified", "undefined"),
    *("unknown", "ignore", "other", "none", "nothing", "empty", "nodata", "clutter"),
}
_COLUMNS = {
    "name": ("name", "class name", "label name", "concept", "class", "label", "category"),
    "id": ("id", "class id", "label id", "category id", "index", "idx", "value", "pixel value"),
    "colour": ("colour", "color", "rgb", "hex", "color rgb"),
    **{colour[0]: (colour[0], colour) for colour in ("red", "green", "blue")},
}
_GIVE_IDS = "start every class's line with its id and a comma"

Entry = dict[str, str]
"""A class's `name`, and any of `id`, `r`, `g` and `b`."""


@dataclass(frozen=True)
class ClassList:
    """Names by id and, where the list gives them, by colour (as 0xRRGGBB)."""

    source: str
    by_id: dict[int, str]
    by_colour: dict[int, str]
    doubt: Doubt | None = None

    def describe(self) -> dict[str, str]:
        values: dict[str, list[str]] = {}
        for value, name in (self.by_colour or self.by_id).items():
            values.setdefault(name, []).append(colour_text(value) if self.by_colour else str(value))
        return {name: " ".join(texts) for name, texts in values.items()}


def colour_text(colour: int) -> str:
    return f"{colour >> 16},{colour >> 8 & 255},{colour & 255}"


def numbered(source: str, names: Sequence[str]) -> ClassList:
    """Ids count from 0. LabelMe's lists put `__ignore__` before `_background_`, as -1."""
    first = -1 if list(names[:2]) == [IGNORE, "_background_"] else 0
    return ClassList(source, dict(enumerate(names, first)), {})


def read_names(path: Path) -> ClassList:
    """A list that a tool wrote, in which every line is a name."""
    return numbered(str(path), [concept_name(line) for line in _lines(path) if line.strip()])


def read_class_list(path: Path) -> ClassList:
    """One class a line: a name alone, or with its id, or with its colour."""
    lines = [line.replace('"', "").strip().strip(",;|").strip() for line in _lines(path)]
    if table := _read_table(path):
        return table
    lines = [line for line in lines if not re.match(r"#+(\s|$)|sep=", line, re.IGNORECASE)]
    if not any(lines):
        raise SceneQueryError(f"{path} lists no classes.")
    filled = [_HEX.sub(_as_channels, line) for line in lines if line]
    if entries := _entries(path, [line for line in filled if not line.startswith("#")]):
        return _from_entries(path, entries)
    return _read_bare_names(path, lines)


def _lines(path: Path) -> list[str]:
    lines = read_text(path).splitlines()
    too_many = sum(map(bool, lines)) > MOST_CLASSES + _MOST_TITLES
    if too_many or any(len(line) > _MOST_LINE_LENGTH for line in lines):
        raise SceneQueryError(
            f"{path} is not a class list: that has one class a line, at most {MOST_CLASSES} lines "
            f"of {_MOST_LINE_LENGTH} characters."
        )
    return lines


def _read_table(path: Path) -> ClassList | None:
    """The rows under a header that names its columns. Columns that it adds are passed over."""
    rows = read_rows(path)
    for position, (_, header) in enumerate(rows[:5]):
        headings = [concept_name(cell.replace("_", " ")) for cell in header]
        found = {
            key: [headings.index(n) for n in names if n in headings]
            for key, names in _COLUMNS.items()
        }
        columns = {key: places[0] for key, places in found.items() if places}
        if "name" not in columns or not (
            columns.keys() & {"id", "colour"} or {*"rgb"} <= {*columns}
        ):
            continue
        entries = []
        for line, cells in rows[position + 1 :]:
            if not (entry := _table_entry(cells, columns)):
                raise SceneQueryError(f"{path}, line {line}: expected {', '.join(header)}.")
            entries.append(entry)
        if headings[:2] == ["idx", "ratio"]:
            entries = _as_ade20k(entries)
        return _from_entries(path, entries)
    return None


def _table_entry(cells: list[str], columns: dict[str, int]) -> Entry | None:
    entry = {key: "".join(cells[column : column + 1]) for key, column in columns.items()}
    if "colour" in entry:
        # Without quotes, a last column of 70,130,180 spills over three cells.
        last = columns["colour"] == max(columns.values())
        text = ",".join(cells[columns["colour"] :]) if last else entry["colour"]
        colour = re.match(_COLOUR, _HEX.sub(_as_channels, text))
        del entry["colour"]
        entry |= colour.groupdict() if colour else {}
    numbers = {key: whole_number(entry[key]) for key in entry.keys() - {"name"}}
    if not entry["name"] or not numbers or None in numbers.values():
        return None
    return entry | {key: str(number) for key, number in numbers.items()}


def _as_ade20k(entries: list[Entry]) -> list[Entry]:
    """Its names are lists of synonyms, and its 0 is whatever was not labelled."""
    named = [entry | {"name": re.split("[,;]", entry["name"])[0]} for entry in entries]
    return [{"id": "0", "name": IGNORE}, *named]


def _entries(path: Path, lines: list[str]) -> list[Entry]:
    """The classes of a list whose lines give ids or colours; none if it has only names."""
    for form in (*_LINE_FORMS, _NUMBER_THEN_NAME):
        matches = [form.fullmatch(line) for line in lines]
        entries = [match.groupdict() for match in matches if match]
        others = [line for line, match in zip(lines, matches, strict=True) if not match]
        if not entries:
            continue
        on_top = len(others) <= _MOST_TITLES and all(matches[len(others) :])
        ids = [int(entry["id"]) for entry in entries if "id" in entry]
        titled = on_top and (not others or 0 in ids or _is_heading(others[-1]))
        if form is _NUMBER_THEN_NAME:
            repeated = len({entry["name"] for entry in entries}) < len(entries)
            if titled and (0 in ids or not repeated):
                return entries
            if titled or (len(entries) > max(1, len(others)) and min(ids) <= 1):
                line = next(filter(None, matches))
                raise SceneQueryError(
                    f"{path} can be read in two ways: {line[0]!r} is the class {line['name']!r} "
                    f"with id {line['id']}, or all of it is a name. To settle it, {_GIVE_IDS}."
                )
        elif titled or (on_top and len(ids) > 1):
            return entries
        elif on_top:
            raise SceneQueryError(
                f"{path} can be read in two ways: {others[-1]!r} is a title, or a class without "
                "the id or colour that the lines below give. Put `# ` before a title; otherwise "
                f"{_GIVE_IDS}."
            )
    _refuse_a_mixture(path, lines)
    return []


def _refuse_a_mixture(path: Path, lines: list[str]) -> None:
    for line in (line for line in lines if line.endswith("::")):
        if not any(form.fullmatch(line) for form in _LINE_FORMS):
            raise SceneQueryError(f"{path}: {line!r} should have the form `sky:70,130,180::`.")
    for form in _LINE_FORMS:
        others = [line for line in lines if not form.fullmatch(line)]
        if len(lines) - len(others) > max(1, len(others)):
            raise SceneQueryError(
                f"{path}: {others[-1]!r} lacks the id or colour that other lines give."
            )


def _read_bare_names(path: Path, lines: list[str]) -> ClassList:
    """A name's position is its id, so a line is dropped only if it cannot be a class."""
    filled = [line for line in lines if line]
    headings = [row for row, line in enumerate(filled[:-1][:_MOST_TITLES]) if _is_heading(line)]
    names = filled[max(headings, default=-1) + 1 :]
    classes = numbered(str(path), [concept_name(name) for name in names])
    if len(names) == 1 and re.search("[,;\t]", names[0]):
        raise SceneQueryError(
            f"{path} can be read in two ways: {names[0]!r} is one class, or several. "
            f"Give each a line of its own, or {_GIVE_IDS}."
        )
    set_apart = not headings and _is_set_apart(lines)
    row = 0 if set_apart else _doubtful_row(names)
    if row is None:
        return classes
    # Were that line no class, the last id would not exist.
    message = (
        f"{path} can be read in two ways: {names[row]!r} is class {row} and {names[row + 1]!r} is "
        f"{row + 1}, or it is not a class and {names[row + 1]!r} is {row}. If it is not, put `# ` "
        f"before it; if it is, {_GIVE_IDS}."
    )
    return replace(classes, doubt=Doubt(concept_name(names[-1]), message))


def _words(line: str) -> list[str]:
    return re.findall(r"[^\W_]+", line.lower())


def _is_heading(line: str) -> bool:
    """Nobody calls a class `Class names`, `Streets:` or `-----`."""
    words = _words(line)
    if re.fullmatch("[^:]+:|[-=]{3,}", line):
        return True
    return set(words) <= _HEADING_WORDS | _FILLERS and (
        len(words) > 1 or words in (["classes"], ["classname"])
    )


def _is_set_apart(lines: list[str]) -> bool:
    """Whether the only gap in a list comes after its first lines."""
    blocks = re.split("\n{2,}", "\n".join(lines).strip())
    return len(blocks) == 2 and blocks[0].count("\n") < min(_MOST_TITLES, blocks[1].count("\n"))


def _doubtful_row(names: list[str]) -> int | None:
    """The first line that may be a title, a heading or a comment as well as a class."""
    if len(names) < 2:
        return None
    first, words = names[0], _words(names[0])
    longest_other = max(len(_words(name)) for name in names[1:])
    capitalised_alone = not first.islower() and all(name.islower() for name in names[1:])
    if (
        (words and set(words) <= _HEADING_WORDS)
        or set(words) & _PLURALS
        or len(words) > longest_other + 1
        or (len(words) > 1 and capitalised_alone)
        or (first == IGNORE and names[1] in set(BACKGROUNDS) - {"_background_"})
        or (_stands_out(names) and not _is_usual_class(first))
    ):
        return 0
    return next((row for row, name in enumerate(names[:-1]) if name.startswith("#")), None)


def _stands_out(names: list[str]) -> bool:
    """Whether the first line differs from the rest as a title would, though a class might too."""
    first, *rest = names
    lower = [concept_name(name) for name in names]
    dated = re.compile(r"\b((19|20)\d\d|v\d+)\b", re.IGNORECASE).search
    return bool(
        set(_words(first)) & (_TITLE_WORDS | _FILLERS)
        or (dated(first) and not any(map(dated, rest)))
        or (first != first.lower() and all(name == name.lower() for name in rest))
        # A background comes first, unless the list is alphabetical.
        or (lower[1] in (*BACKGROUNDS, IGNORE) and rest[1:] and lower != sorted(lower))
    )


def _is_usual_class(name: str) -> bool:
    """A word that the built-in model knows is no title."""
    name = concept_name(name)
    return name in _CATCH_ALLS or Model.load("fast").lexicon.meaning(name) is not None


def _as_channels(colour: re.Match[str]) -> str:
    return ",".join(map(str, bytes.fromhex(colour[1])))


def _from_entries(path: Path, entries: list[Entry]) -> ClassList:
    if not entries:
        raise SceneQueryError(f"{path} lists no classes.")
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
