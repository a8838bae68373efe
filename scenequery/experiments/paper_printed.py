"""The figures that Vogel and Schiele print, set beside ours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenequery.pipeline.reports.page import Table

AGREEMENT = 5
"""In points. Their images and detectors are not ours, so only uniform predictions can match."""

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
    width = len(printed[0])
    titles, rows, agreeing = table.header[-width:], [], 0
    for row, theirs in zip(table.rows, printed, strict=True):
        close = np.abs(np.array(row[-width:], float) - theirs) <= AGREEMENT
        rows.append((*row, *theirs, ", ".join(np.compress(close, titles)) or "nothing"))
        agreeing += int(close.sum())
    header = [*table.header, *(f"published {title}" for title in titles), "agrees on"]
    note = (
        f"{agreeing} of {np.size(printed)} figures are within {AGREEMENT} points of the published."
    )
    return replace(table, header=header, rows=rows, note=f"{table.note} {note}")
