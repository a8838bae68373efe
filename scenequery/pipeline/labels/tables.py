"""Delimited text as spreadsheets save it."""

import csv
import io
import re
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import read_text

DELIMITERS = ",;\t|"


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


def whole_number(cell: str) -> int | None:
    """The value of `3`, or of `3.0` as a spreadsheet or pandas may write it."""
    match = re.fullmatch(r"([-+]?[0-9]{1,9})([.,]0*)?", cell)
    return int(match[1]) if match else None


def read_numbers(path: Path) -> tuple[str, np.ndarray]:
    """The lower-case text of any title rows, and the table of numbers below them."""
    heading, table = "", []
    for line, cells in read_rows(path):
        cells = " ".join(cells).replace("%", "").replace(",", ".").strip("[]").split()
        try:
            table.append([float(cell) for cell in cells])
        except ValueError:
            if table:
                raise SceneQueryError(f"{path}, line {line}: expected numbers.") from None
            heading += " ".join(cells).lower()
    if len({len(row) for row in table}) != 1 or not table[0]:
        raise SceneQueryError(f"{path} must hold rows of numbers, all of one length.")
    return heading, np.array(table)
