"""Delimited text as spreadsheets save it."""

import csv
import io
import re
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import read_text

DELIMITERS = ";\t|,"
"""The first wins a tie, since beside any other a comma is part of a number or a name."""


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is neither empty nor a comment."""
    text = read_text(path)
    # csv.Sniffer is misled by title rows; the delimiter is the one that most lines hold.
    lines = text.splitlines()[:1000]
    delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise SceneQueryError(f"{path}, line {reader.line_num}: {error}.") from None
    return [
        (line, cells)
        for line, cells in rows
        if any(cells) and not re.match(r"#(\s|$)|sep=", cells[0], re.IGNORECASE)
    ]


def number(cell: str) -> float | None:
    """The value of a cell, which may have a decimal comma or a percent sign."""
    try:
        return float(cell.replace(",", ".").strip("[]%"))
    except ValueError:
        return None


def whole_number(cell: str) -> int | None:
    """The value of `3`, or of `3.0` as a spreadsheet or pandas may write it."""
    value = number(cell)
    return int(value) if value is not None and value.is_integer() else None
