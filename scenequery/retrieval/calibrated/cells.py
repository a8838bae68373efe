"""The distribution of true coverage for each kind of image.

Images with the same group, and nearly the same estimate, ambiguity and novelty, share a cell. So a
million images cost some thousands of cells, and then one look-up each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property

import numpy as np

from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, TrackRecord
from scenequery.retrieval.calibrated.error_model import ImageErrors
from scenequery.retrieval.calibrated.error_table import (
    ANCHORS,
    ERRORS,
    TELLING,
    ambiguity_of,
    angle_of,
    nearest,
    tabulate,
)
from scenequery.retrieval.calibrated.shift import Shift
from scenequery.retrieval.estimates import FULL, NOVELTY_STEPS, Estimates
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.normal import bell

NOVELTIES = np.linspace(-0.6, 0.9, 6, dtype=np.float32)
"""The log of an image's novelty over the typical one."""
ANGLES = np.linspace(0, np.pi / 2, 400, dtype=np.float32)
AMBIGUITIES = np.geomspace(0.15, 0.75, 12, dtype=np.float32)
SHAPE = MOST_GROUPS, len(NOVELTIES), len(ANGLES), len(AMBIGUITIES)
TRACE = np.float32(angle_of(0.01))
"""Below this, a concept counts as absent."""
USUAL_AGREEMENT = 0.7
RARE = 0.2
"""Under this frequency, what is missed stays in proportion to what is detected."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Every array but `tables` has an entry for each cell.

    `row` is the cell's row in both `tables`, and `own_images` how many images stand behind it.
    `signs` are those of strangeness. A coverage that was counted is not `fallible`.
    """

    tables: np.ndarray
    row: np.ndarray
    own_images: np.ndarray
    group: np.ndarray
    angle: np.ndarray
    ambiguity: np.ndarray
    signs: np.ndarray
    frequency: np.ndarray
    fallible: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def subset(self, cells: np.ndarray) -> "Cells":
        return replace(self, **{f.name: getattr(self, f.name)[cells] for f in fields(self)[1:]})

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        starts = np.cumsum([0, *(part.tables.shape[1] for part in parts[:-1])])
        moved = [replace(p, row=p.row + start) for p, start in zip(parts, starts, strict=True)]
        rest = (np.concatenate([getattr(p, f.name) for p in moved]) for f in fields(cls)[1:])
        return cls(np.concatenate([part.tables for part in parts], axis=1), *rest)


@dataclass(frozen=True, eq=False)
class Distributions:
    """Of the true coverage in each cell, as an angle."""

    cells: Cells
    errors: ImageErrors

    @cached_property
    def strangeness(self) -> np.ndarray:
        e = self.errors
        weights = e.by_own_novelty, e.by_novelty, e.by_hesitancy, e.by_weakness
        return self.cells.signs @ np.array(weights, np.float32)

    def below(self, angle: np.ndarray | float) -> np.ndarray:
        """The chance of lying below an angle. What would fall below zero belongs to zero."""
        share, (absent, odds) = self._mixed(np.asarray(angle, np.float32)), self._presence
        kept = np.minimum(share, absent) + odds * (share - absent).clip(min=0)
        return kept / (absent + odds * (1 - absent))

    @cached_property
    def _presence(self) -> tuple[np.ndarray, np.ndarray]:
        """What is seldom detected in a group is seldom there unnoticed, either."""
        frequency = self.cells.frequency
        odds = frequency.clip(min=RARE) ** self.errors.rarity * (frequency / RARE).clip(max=1)
        return self._mixed(np.asarray(TRACE)), odds ** bell(self.cells.angle / TELLING)

    @cached_property
    def _mixture(self) -> tuple[np.ndarray, ...]:
        cells, errors, strangeness = self.cells, self.errors, self.strangeness
        doubt = (cells.ambiguity**2 / 4.6 - 0.005) / (np.sin(cells.angle) ** 2 + 0.01)
        # Recorded errors hold the usual phantoms and misses, so only what strangeness adds counts.
        excess = strangeness.clip(min=0)
        phantom = np.exp(errors.phantom + errors.phantom_by_doubt * doubt.clip(max=1)) * np.expm1(
            excess
        )
        miss = np.exp(errors.miss) * np.expm1(errors.miss_by_strangeness * excess)
        unit = cells.ambiguity * np.exp(errors.widening_by_strangeness * strangeness)
        own = cells.own_images / (cells.own_images + errors.peer_images)
        return unit, own, phantom * cells.fallible, miss * cells.fallible

    def _mixed(self, angle: np.ndarray) -> np.ndarray:
        cells, errors, (unit, own, phantom, miss) = self.cells, self.errors, self._mixture
        gap = angle - cells.angle
        position = ((gap / unit - ERRORS[0]) / (ERRORS[1] - ERRORS[0])).clip(0, len(ERRORS) - 1.001)
        slots, tables = cells.row * len(ERRORS) + position.astype(int), cells.tables.reshape(2, -1)
        before, after = tables.take(slots, axis=1), tables.take(slots + 1, axis=1)
        by_own, by_peers = before + (after - before) * (position - np.floor(position))
        lesser = (angle / cells.angle.clip(min=1e-6)).clip(max=1)
        as_phantom = errors.phantom_absent + (1 - errors.phantom_absent) * lesser
        as_miss = 1 - np.exp(-gap.clip(min=0) / errors.miss_size)
        recorded = by_peers + own * (by_own - by_peers)
        return (recorded + phantom * as_phantom + miss * as_miss) / (1 + phantom + miss)


def sort_into_cells(
    record: TrackRecord | None, images: Estimates, shift: Shift | None
) -> tuple[Cells, np.ndarray]:
    """The cells that are in use, and each image's among them."""
    typical = shift.typical_novelty if shift else 0
    ratios = np.log((np.arange(256) / NOVELTY_STEPS + 0.05) / (typical + 0.05))
    by_novelty = (nearest(ratios, NOVELTIES) * SHAPE[2] * SHAPE[3]).astype(np.int32)
    by_angle, by_ambiguity = _cell_tables()
    keys = images.groups * np.int32(np.prod(SHAPE[1:]))
    keys += by_novelty.take(images.novelty)
    keys += by_angle.take(images.coverage)
    keys += by_ambiguity.take(images.doubt)
    used, places = distinct(keys, int(np.prod(SHAPE)))
    group, novelty, angle, ambiguity = np.unravel_index(used, SHAPE)
    (tables, own_images), row = tabulate(record), nearest(ANGLES[angle], ANCHORS)
    signs, frequency = np.zeros((len(used), 4), np.float32), np.ones(len(used), np.float32)
    # A handful of images cannot say what is strange.
    if record and shift and record.labelled >= LEAST_IMAGES:
        of_groups = shift.novelty, shift.hesitancy
        signs[:, 3] = max(np.log(USUAL_AGREEMENT / record.agreement), 0)
        signs[:, 0], signs[:, 1:3] = NOVELTIES[novelty], np.transpose(of_groups)[group]
        frequency[:] = shift.frequency[group]
    sizes = ANGLES[angle], AMBIGUITIES[ambiguity]
    fallible, own = np.full(len(used), record is not None), own_images[row].astype(np.float32)
    return Cells(tables, row, own, group, *sizes, signs, frequency, fallible), places


def distinct(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """np.unique with its inverse, and no sorting, for keys that are all below a limit."""
    marks, places = np.zeros(limit, bool), np.empty(limit, np.int32)
    marks[keys] = True
    used = np.flatnonzero(marks)
    places[used] = np.arange(len(used))
    return used, places.take(keys)


@cache
def _cell_tables() -> tuple[np.ndarray, np.ndarray]:
    """What each stored coverage and each stored doubt add to an image's key."""
    stored = np.arange(FULL + 1, dtype=np.float32)
    angle = nearest(angle_of(stored / FULL), ANGLES) * len(AMBIGUITIES)
    ambiguity = nearest(np.log(ambiguity_of(stored)), np.log(AMBIGUITIES))
    return angle.astype(np.uint16), ambiguity.astype(np.uint16)
