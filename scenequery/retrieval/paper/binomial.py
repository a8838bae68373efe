"""Vogel and Schiele's (2006) model of retrieval, in which patches err independently.

Counts run from 0 to the number of patches, N. A distribution has shape (N + 1,) and gives the
share of images with each number of truly positive patches.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.retrieval.query import Interval

# Below this chance of retrieving anything, a precision is the ratio of two rounding errors.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Rates:
    """A detector's chance of being right on a positive patch (p) and on a negative one (q)."""

    p: float
    q: float

    def __post_init__(self) -> None:
        if not (0 <= self.p <= 1 and 0 <= self.q <= 1):
            raise SceneQueryError(f"p and q must be from 0 to 1, not {self.p:g} and {self.q:g}.")


class Counts(NamedTuple):
    """A range of patch counts, ends included."""

    low: int
    high: int

    def holds(self, counts: np.ndarray) -> np.ndarray:
        return (counts >= self.low) & (counts <= self.high)

    def percent(self, patches: int) -> list[float]:
        shares = [round(100 * count / patches, 2) for count in self]
        return [int(share) if share.is_integer() else share for share in shares]


def as_counts(interval: Interval, patches: int) -> Counts:
    low, high = (round(end * patches / 100, 9) for end in interval)
    if ceil(low) > floor(high):
        raise SceneQueryError(f"{interval} holds no whole number of the {patches} patches.")
    return Counts(ceil(low), floor(high))


def uniform_distribution(patches: int) -> np.ndarray:
    return np.full(patches + 1, 1 / (patches + 1))


def two_class_distribution(share_with_concept: float, patches: int) -> np.ndarray:
    """Images without the concept at 0, and the others spread evenly (section 4.3)."""
    if not 0 <= share_with_concept <= 1:
        raise SceneQueryError(f"A share must be from 0 to 1, not {share_with_concept:g}.")
    return np.append(1 - share_with_concept, np.full(patches, share_with_concept / patches))


def complete_distribution(counts: np.ndarray, patches: int) -> np.ndarray:
    return np.bincount(counts, minlength=patches + 1) / max(len(counts), 1)


def report_table(rates: Rates, patches: int) -> np.ndarray:
    """Equations 1-3: entry [n, i] is the chance of reporting i patches where n are positive.

    Each row is the convolution of the true and the false positives' distributions, so its Fourier
    transform is the product of their generating functions at the roots of unity.
    """
    roots = np.exp(-2j * np.pi * np.fft.rfftfreq(patches + 1))

    def generating(chance: float) -> np.ndarray:
        return np.vander(1 - chance + chance * roots, patches + 1, increasing=True).T

    spectrum = generating(rates.p) * generating(1 - rates.q)[::-1]
    return np.fft.irfft(spectrum, patches + 1).clip(min=0)


class Prediction:
    """Equations 10-14 for one query and detector. With S = U they are equations 4-9."""

    def __init__(self, wanted: Counts, rates: Rates, distribution: np.ndarray) -> None:
        joint = distribution[:, None] * report_table(rates, len(distribution) - 1)
        relevant = slice(wanted.low, wanted.high + 1)
        self.relevant = float(distribution[relevant].sum())
        self._retrieved = np.append(0, joint.sum(axis=0).cumsum())
        self._found = np.append(0, joint[relevant].sum(axis=0).cumsum())

    def __call__(
        self, low: np.ndarray | int, high: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Precision and recall of each system interval; 0 where they are undefined."""
        found = self._found[high + 1] - self._found[low]
        retrieved = self._retrieved[high + 1] - self._retrieved[low]
        precision = found / np.maximum(retrieved, NEGLIGIBLE) * (retrieved > NEGLIGIBLE)
        recall = found / max(self.relevant, NEGLIGIBLE)
        return np.minimum(precision, 1), np.minimum(recall, 1)


@lru_cache(maxsize=4)
def all_intervals(patches: int) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends of every system interval: 5,151 of them for 100 patches."""
    low, high = np.triu_indices(patches + 1)
    return low, high


def map_interval(wanted: Counts, rates: Rates, patches: int) -> Counts:
    """Shift an interval to the counts that this detector is expected to report.

    Equations 15-19.
    """
    ends = (rates.p * count + (1 - rates.q) * (patches - count) for count in wanted)
    return Counts(*sorted(floor(end + 0.5 + NEGLIGIBLE) for end in ends))


def flip_labels(
    counts: np.ndarray, rates: Rates, patches: int, random: np.random.Generator
) -> np.ndarray:
    """The counts reported when each patch's true label is falsified at random."""
    return random.binomial(counts, rates.p) + random.binomial(patches - counts, 1 - rates.q)
