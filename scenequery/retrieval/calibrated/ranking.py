"""Images in order of their chance of matching, and what every cut of that order should give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenequery.probability import log_odds
from scenequery.retrieval.estimates import FULL

MOST_CUTS = 1024
SETTLED = 0.002
"""An image whose chance is this near 0 or 1 is not worth a second look."""


class Replies(NamedTuple):
    """The rows about which the user has answered, and whether each was said to match."""

    rows: np.ndarray = np.zeros(0, int)
    said: np.ndarray = np.zeros(0, bool)


@dataclass(frozen=True)
class Ranking:
    """Rows in `order`, likeliest first. `found` is the matches expected up to each of `cuts`."""

    probability: np.ndarray
    order: np.ndarray
    cuts: np.ndarray
    found: np.ndarray

    @property
    def matches(self) -> float:
        return float(self.found[-1])

    @property
    def precision(self) -> np.ndarray:
        return self.found / self.cuts

    @property
    def recall(self) -> np.ndarray:
        return self.found / self.matches if self.matches else np.ones(len(self.found))

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.found / (self.cuts + self.matches)

    @property
    def stand_ins(self) -> np.ndarray:
        """The middle row of each run, from one cut to the next."""
        return self.order[self.cuts - (np.diff(self.cuts, prepend=0) + 1) // 2]

    def undecided(self, selected: int, most: int) -> np.ndarray:
        """Up to `most` rows that could most easily end on the other side of a cut."""
        start = max(selected - most, 0)
        near = self.order[start : selected + most]
        chances = self.probability[near]
        at_cut = chances[min(selected - start, len(near) - 1)].clip(0.2, 0.8)
        nearest = np.abs(log_odds(chances) - log_odds(at_cut)).argsort(kind="stable")[:most]
        return np.sort(near[nearest][np.abs(chances[nearest] - 0.5) < 0.5 - SETTLED])


def rank(probability: np.ndarray, replies: Replies, purity: np.ndarray | None = None) -> Ranking:
    """An image that the user said yes to comes first, and one that they said no to comes last.

    `purity`, from 0 to 1, has a say in the order of the images that are likelier than not.
    """
    merit = probability
    if purity is not None:
        merit = np.minimum(probability, 0.5 + (probability - 0.5).clip(min=0) * purity)
    # Sixteen-bit keys get NumPy's radix sort, several times faster than comparing floats.
    unlikeliness = (FULL - 1.001 - (FULL - 3) * np.sqrt(merit)).astype(np.uint16)
    unlikeliness[replies.rows] = np.where(replies.said, 0, FULL)
    order = np.argsort(unlikeliness, kind="stable")
    if len(order) <= MOST_CUTS:
        cuts = np.arange(1, len(order) + 1)
    else:
        cuts = _cuts(np.bincount(unlikeliness, minlength=FULL + 1))
    runs = np.add.reduceat(probability.take(order), np.append(0, cuts[:-1]))
    return Ranking(probability, order, cuts, runs.cumsum(dtype=np.float64))


def _cuts(tied: np.ndarray) -> np.ndarray:
    """Split a ranking into runs, shorter where matches are likely, from its count of each key."""
    keys = np.flatnonzero(tied)
    # Few images may be likely among very many, and they still need cuts close together.
    likeliness = 1 - keys / FULL
    masses = (tied[keys] * weight for weight in (likeliness + 1e-3, likeliness**4 + 1e-12))
    images, stops = np.append(0, tied[keys].cumsum()), np.linspace(0, 1, MOST_CUTS // 2 - 1)
    ends = [np.interp(stops, np.append(0, mass.cumsum() / mass.sum()), images) for mass in masses]
    replied = tied[0], images[-1] - tied[FULL]
    return np.unique(np.concatenate([*ends, replied]).round().clip(1, images[-1]).astype(int))
