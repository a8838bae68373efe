"""Distribution files: how many images there are of each coverage."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import read_text
from scenequery.pipeline.datasets.tables import number, read_rows

Row = tuple[int, list[str]]

_ROLES = {
    "weight": {"weight", "weights", "frequency", "freq", "probability", "density", "images", "n"},
    "count": {"count", "counts"},
    "patches": {"patch", "patches"},
    "fraction": {"fraction"},
    "percent": {"percent", "percentage", "pct", "%"},
    "coverage": {"coverage", "coverages", "cover"},
    "id": {"id", "index", "image", "photo", "file", "filename", "name", "path"},
}
"""What a word in a heading says of its column. The first role that fits is taken."""
_AMOUNTS = ("coverage", "percent", "fraction", "patches")
_NO_VALUE = {
    "na",
    "n/a",
    "#n/a",
    "nan",
    "inf",
    "null",
    "none",
    "nil",
    "missing",
    "unknown",
    "error",
}
_SUMMARIES = {"total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Column:
    path: Path
    heading: str
    cells: list[tuple[int, str]]
    """Each with its line number."""

    @property
    def role(self) -> str | None:
        return _role(self.heading)

    @property
    def is_text(self) -> bool:
        cells = [cell for _, cell in self.cells]
        return all(_value(cell) is None for cell in cells) and any(map(str.isalpha, "".join(cells)))

    def values(self) -> np.ndarray:
        values = []
        for line, cell in self.cells:
            if (value := _value(cell)) is None or value < 0:
                raise SceneQueryError(
                    f"{self.path}, line {line}: expected a number from 0 up, not {cell!r}."
                )
            values.append(value)
        return np.array(values)


def read_distribution(path: Path, patches: int) -> np.ndarray:
    """A weight for each count from 0 to `patches`, not yet normalised."""
    columns = _columns(path, patches)
    if len(columns) == 1 and _holds_weights(columns[0], patches):
        return _weights(columns[0])
    amounts, weights = (columns[0], None) if len(columns) == 1 else _chosen(columns, patches)
    in_patches = amounts.role in ("count", "patches") or bool(weights and not amounts.role)
    counts = _counts(amounts, patches, in_patches)
    return np.bincount(counts, _weights(weights) if weights else None, patches + 1)


def _value(cell: str) -> float | None:
    value = number(cell)
    return value if value is not None and math.isfinite(value) else None


def _role(heading: str) -> str | None:
    words = set(re.findall(r"[a-z]+|%", heading.lower()))
    return next((role for role, names in _ROLES.items() if words & names), None)


def _is_heading(cells: list[str]) -> bool:
    """Words, as opposed to a first value that is mistyped or missing."""
    filled = [cell for cell in cells if cell]
    if any(_value(cell) is not None or cell.lower() in _NO_VALUE for cell in filled):
        return False
    return any(re.search(r"[^\W\d]{2}", cell) or cell.isalpha() or cell == "%" for cell in filled)


def _names_columns(cells: list[str]) -> bool:
    return any(_role(cell) not in (None, "id") and len(cell.split()) == 1 for cell in cells)


def _columns(path: Path, patches: int) -> list[Column]:
    rows = [(line, _split_at_spaces(cells)) for line, cells in read_rows(path)]
    start = next((row for row, (_, cells) in enumerate(rows) if not _is_heading(cells)), len(rows))
    # Words below a header that names its columns are a faulty row, not a second header.
    start = max((row + 1 for row in range(start) if _names_columns(rows[row][1])), default=start)
    header, rows = rows[start - 1][1] if start else [], rows[start:]
    if not rows:
        raise SceneQueryError(f"{path} holds no numbers.")
    if len(rows) == 1 and len(rows[0][1]) > 2 and sum(map(bool, header)) < 2:
        rows = [(rows[0][0], [cell]) for cell in rows[0][1] if cell]
    elif _has_split_decimals(path, header, rows, patches):
        rows = [(line, [",".join(filter(None, cells))]) for line, cells in rows]
    width = max(len(cells) for _, cells in rows)
    if len(header) == 1 and width > 1:
        header = header[0].split() if len(header[0].split()) == width else []
    for line, cells in rows:
        if header and any(cells[len(header) :]):
            raise SceneQueryError(
                f"{path}, line {line} has more cells than its header. With decimal commas, "
                "separate the columns by semicolons."
            )
        if cells[0].lower() in _SUMMARIES:
            raise SceneQueryError(f"{path}, line {line}: remove the row of the {cells[0]!r}.")
    columns = [
        Column(path, "".join(header[i : i + 1]), [(n, "".join(c[i : i + 1])) for n, c in rows])
        for i in range(width)
    ]
    return [column for column in columns if column.role or any(cell for _, cell in column.cells)]


def _split_at_spaces(cells: list[str]) -> list[str]:
    words = cells[0].split()
    return words if len(cells) == 1 and all(number(w) is not None for w in words) else cells


def _has_split_decimals(path: Path, header: list[str], rows: list[Row], patches: int) -> bool:
    """Whether `12,5` is one number with a decimal comma, rather than two columns."""
    lines = read_text(path).split("\n")
    if not all(
        re.fullmatch(r"\s*\d+(,\d+(e[-+]?\d+)?)?\s*%?\s*", lines[n - 1], re.I) for n, _ in rows
    ):
        return False
    paired = [(line, cells) for line, cells in rows if len(cells) == 2]
    if not paired or len(header) > 1:
        return False
    if len(paired) < len(rows) or {cells[0] for _, cells in rows} == {"0"}:
        return True
    if [cells[0] for _, cells in rows] == [str(count) for count in range(patches + 1)]:
        return False
    if header and _role(header[0]) and len(header[0].split()) <= 2:
        return True
    line, (whole, rest) = paired[0]
    raise SceneQueryError(
        f"{path} can be read in two ways: line {line} is the number {whole}.{rest}, or the count "
        f"{whole} with weight {rest}. Head it `coverage`, `weight` or `count,weight`."
    )


def _holds_weights(column: Column, patches: int) -> bool:
    """Whether a lone column is a weight for each count, rather than a coverage for each image."""
    values = column.values()
    if column.role == "id":
        raise SceneQueryError(
            f"{column.path} has only {column.heading!r}; add a `coverage` column."
        )
    if column.role in ("weight", *_AMOUNTS):
        return column.role == "weight"
    if column.heading and len(values) == patches and column.role is None:
        raise SceneQueryError(
            f"{column.path} can be read in two ways: {column.heading!r} heads {patches} coverages, "
            f"or stands for the first of {patches + 1} weights. Head it `coverage`, or mend it."
        )
    if len(values) != patches + 1:
        return False
    if (
        column.heading
        and values.max() <= 100
        and not np.isclose(values.sum(), [1, 100], 0.01).any()
    ):
        raise SceneQueryError(
            f"{column.path} can be read in two ways: as a weight for each count, or as the "
            f"coverages of {patches + 1} images. Head it `weight` or `coverage`."
        )
    return True


def _chosen(columns: list[Column], patches: int) -> tuple[Column, Column | None]:
    """Among several columns, that of coverages or counts, and that of weights if there is one."""
    path = columns[0].path
    headed = any(column.heading for column in columns)
    # pandas leaves the heading of its index empty.
    numeric = [
        column
        for column in columns
        if column.role != "id" and not column.is_text and (column.heading or not headed)
    ]
    of_images = len(numeric) < len(columns)
    amounts, weights, counts, unnamed = (
        [column for column in numeric if column.role in roles]
        for roles in (_AMOUNTS, ["weight"], ["count"], [None])
    )
    match amounts, counts, weights, unnamed:
        case [share], [count], [], _ if (
            share.role in ("percent", "fraction") and count is numeric[0]
        ):
            pass  # This may be a count of patches with its share of the images.
        case (
            ([amount], [], [weight], _) | ([amount], [weight], [], _) | ([], [amount], [weight], _)
        ):
            return amount, weight
        case [], [], [weight], [amount]:
            return amount, weight
        case [], [amount], [], [weight] if amount is numeric[0]:
            return amount, weight
        case [amount], [], [], [weight] if weight.heading.lower() == "share":
            return amount, weight
        case ([amount], [], [], _) | ([], [amount], [], []) | ([], [], [], [amount]) if of_images:
            return amount, None
        case [], [], [], [amount, weight] if not of_images and not _may_be_ids(
            amount, weight, patches
        ):
            return amount, weight
    raise SceneQueryError(
        f"{path} can be read in more than one way: each row is an image with its coverage, or a "
        "coverage with its weight. Head the columns to use `id` and `coverage`, or `coverage` and "
        "`weight`."
    )


def _may_be_ids(first: Column, second: Column, patches: int) -> bool:
    """Whether rows of count and weight could as well be images, numbered in the first column."""
    values = first.values()
    if np.array_equal(values, np.arange(patches + 1)) or second.values().max() > 100:
        return False
    return bool(first.heading) or (np.diff(values) == 1).all() or len(set(values)) < len(values)


def _counts(column: Column, patches: int, in_patches: bool) -> np.ndarray:
    values = column.values()
    signed = any("%" in cell for _, cell in column.cells)
    whole = 100 if signed else patches if in_patches else 1 if column.role == "fraction" else 100
    if values.max() > whole:
        line, cell = column.cells[int(values.argmax())]
        raise SceneQueryError(
            f"{column.path}, line {line}: {cell} is over {whole}. Give {patches + 1} weights, or "
            "coverages in percent from 0 to 100."
        )
    stated = signed or column.role in ("percent", "fraction")
    if not stated and values.max() <= 1 and (values % 1).any():
        raise SceneQueryError(
            f"{column.path} can be read in two ways: {values.max():g} is {values.max():g}% or "
            f"{100 * values.max():g}%. Head the column `percent` or `fraction`."
        )
    return np.rint(values * patches / whole).astype(int)


def _weights(column: Column) -> np.ndarray:
    """Beside 900 or 0.5, 1,234 is as likely to be a thousand as a little over 1."""
    values = column.values()
    for mark in ",.":
        marked = [(line, cell) for line, cell in column.cells if mark in cell]
        grouped = all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked)
        if marked and grouped and np.count_nonzero(values) > len(marked):
            line, cell = marked[0]
            raise SceneQueryError(
                f"{column.path}, line {line}: {cell} is {number(cell)} or "
                f"{cell.replace(mark, '')}. Save the weights without thousands separators, or "
                "with another number of decimals."
            )
    return values
