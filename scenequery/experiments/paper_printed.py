"""The figures that Vogel and Schiele print, set beside ours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenequery.pipeline.reports.page import Table

AGREEMENT = 5
"""In points."""

# For each row, the last columns of our table of the same number. Table 1 has three rows for each
# query: complete, two-class and uniform.
TABLE_1 = (
    *((85.4, 88.9, 85.2, 88.9), (82.8, 86.4, 86.7, 86.6), (85.5, 86.4, 86.9, 86.3)),
    *((78.6, 80.8, 78.7, 81.2), (79.6, 81.7, 79.8, 79.1), (77.8, 84.6, 76.6, 83.6)),
    *((62.9, 74.6, 62.9, 74.6), (49.4, 71.9, 64.1, 71.8), (64.0, 81.0, 53.6, 81.3)),
    *((50.0, 67.1, 51.2, 67.4), (63.1, 73.7, 45.1, 66.9), (62.8, 77.7, 38.4, 73.4)),
)
TABLE_2 = ((94, 72, 98, 61), (94, 72, 94, 72), (88, 85, 94, 72), (88, 83, 85, 89))
TABLE_3 = ((86, 90), (88, 91), (77, 79), (77, 79), (70, 85), (71, 85), (85, 87), (89, 89))


def beside(table: Table, printed: Sequence[Sequence[float]]) -> Table:
    width, agreeing = len(printed[0]), _gaps(table, printed) <= AGREEMENT
    titles, rows, short = table.header[-width:], [], []
    for row, theirs, close in zip(table.rows, printed, agreeing, strict=True):
        rows.append((*row, *theirs, ", ".join(np.compress(close, titles)) or "nothing"))
        both = (
            f"{'-' if ours is None else f'{ours:.{table.digits}f}'} ({other}){' ✓' * int(agrees)}"
            for ours, other, agrees in zip(row[-width:], theirs, close, strict=True)
        )
        short.append((*row[:-width], *both))
    header = [*table.header, *(f"published {title}" for title in titles), "agrees on"]
    note = f"{table.note} The published figure is in brackets; ✓ is within {AGREEMENT} points."
    return replace(table, header=header, rows=rows, brief=replace(table, rows=short, note=note))


def agreement(first: Table, second: Table, third: Table) -> Table:
    """From our Tables 1-3."""
    gaps, uniform = _gaps(first, TABLE_1), np.array(["uniform" in row for row in first.rows])
    kinds = {
        "Table 1: predictions from the uniform distribution": gaps[uniform, :2],
        "Table 1: other predictions": gaps[~uniform, :2],
        "Table 1: retrieved": gaps[:, 2:],
        "Table 2: the best detectors": _gaps(second, TABLE_2),
        "Table 3: retrieved": _gaps(third, TABLE_3),
    }
    rows = [
        (name, own.size, int((own <= AGREEMENT).sum()), float(np.fmax.reduce(own, axis=None)))
        for name, own in kinds.items()
    ]
    header = ["figures", "published", f"ours within {AGREEMENT} points", "largest gap"]
    note = (
        "The paper's images and detectors are not ours. Only the first row does not depend on "
        "images, so only it can match exactly, and then only at the paper's p and q."
    )
    return Table("Agreement with the paper", header, rows, note, 1)


def _gaps(table: Table, printed: Sequence[Sequence[float]]) -> np.ndarray:
    return np.abs(np.array([row[-len(printed[0]) :] for row in table.rows], float) - printed)
