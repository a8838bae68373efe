"""CSV that a spreadsheet shows as it was written."""

import csv
from collections.abc import Iterable
from typing import IO

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(file: IO[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that would run as a formula gets the apostrophe that marks it as text."""
    csv.writer(file, lineterminator="\n").writerows(map(_escaped, row) for row in rows)


def unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _escaped(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
