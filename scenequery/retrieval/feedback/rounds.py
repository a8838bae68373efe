"""What goes into a round of feedback and what comes out, whichever strategy runs it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

EMBEDDING_SCALE = 127
"""The length of a stored embedding."""
BLOCK = 2048


@dataclass(frozen=True)
class Evidence:
    """The labelled embeddings (int8), which of them are relevant, and the unlabelled rows' mask.

    The first `queries` are the examples that the search began with. `confirmed` numbers others
    whose label is certain.
    """

    examples: np.ndarray
    relevant: np.ndarray
    unlabelled: np.ndarray
    queries: int = 1
    confirmed: tuple[int, ...] = ()

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.relevant, 1, -1).astype(np.float32)

    @property
    def trusted(self) -> np.ndarray:
        mask = np.arange(len(self.relevant)) < self.queries
        mask[list(self.confirmed)] = True
        return mask

    @property
    def points(self) -> np.ndarray:
        return as_points(self.examples)


@dataclass(frozen=True)
class Round:
    """A rank from -1 to 1 for every row, and a way to pick rows worth asking about.

    `ask(count, allowed)` gives up to `count` of the rows that the mask allows, best first.
    `doubts`, from a strategy that has any, is the chance that each example's label is wrong.
    """

    ranks: np.ndarray
    ask: Callable[[int, np.ndarray], np.ndarray]
    doubts: np.ndarray | None = None


def labelled_ranks(current: Round, evidence: Evidence) -> np.ndarray:
    """Each example's rank: 1 or -1, or nearer 0 while in doubt, but never on the other side."""
    return evidence.signs if current.doubts is None else evidence.signs * (1 - current.doubts)


def most_doubted(current: Round) -> np.ndarray:
    """The numbers of the doubted examples, the most doubtful first."""
    doubts = np.zeros(0) if current.doubts is None else current.doubts
    return best_rows(doubts, len(doubts), doubts > 0)


Strategy = Callable[[Evidence], Round]
Gists = Callable[[np.ndarray], np.ndarray]
"""For some rows, a vector each of what things the image shows. They cost more than embeddings."""


def as_points(embeddings: np.ndarray) -> np.ndarray:
    return embeddings * np.float32(1 / EMBEDDING_SCALE)


def in_blocks(embeddings: np.ndarray, score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Score int8 rows a cache-sized block at a time; `score` gets them as unscaled float32."""
    starts = range(0, len(embeddings), BLOCK)
    return np.concatenate([score(embeddings[at : at + BLOCK].astype(np.float32)) for at in starts])


def project(embeddings: np.ndarray, direction: np.ndarray) -> np.ndarray:
    scaled = (direction / EMBEDDING_SCALE).astype(np.float32)
    return in_blocks(embeddings, lambda block: block @ scaled)


def best_rows(merit: np.ndarray, count: int, allowed: np.ndarray | None = None) -> np.ndarray:
    """The `count` rows of highest merit, best first, without sorting the rest."""
    cost = -merit if allowed is None else np.where(allowed, -merit, np.inf)
    if 0 < count < len(cost):
        rows = np.flatnonzero(cost <= np.partition(cost, count - 1)[count - 1])
    else:
        rows = np.arange(len(cost))
    rows = rows[np.argsort(cost[rows], kind="stable")][:count]
    return rows[np.isfinite(cost[rows])]
