"""A round without any relevant example: the rows' own order, less what has been rejected."""

from functools import partial

import numpy as np

from scenequery.retrieval.estimates import even_sample
from scenequery.retrieval.feedback.rounds import (
    EMBEDDING_SCALE,
    Evidence,
    Round,
    as_points,
    best_rows,
    in_blocks,
)

MOST_PUSH, MOST_PUSH_FROM = 2.0, 16
"""One No moves its twin down the whole list. Each further No discredits the order a little more."""
CONSIDERED = 500


def without_positives(
    embeddings: np.ndarray, evidence: Evidence, most_push: float = MOST_PUSH
) -> Round:
    """Rank rows that come best first, given only negatives, or no examples at all."""
    order = np.linspace(1, 0, len(embeddings), dtype=np.float32)
    push = float(np.interp(len(evidence.relevant), (1, MOST_PUSH_FROM), (1, most_push)))
    merit = order - push * _resemblance(embeddings, evidence.points)
    ranks = np.where(merit < 0, merit / push, merit)
    return Round(ranks, partial(_of_other_kinds, embeddings, order, merit, push))


def _resemblance(embeddings: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each row's cosine with the nearest of the points, from 0 to 1."""
    if not len(points) or not len(embeddings):
        return np.zeros(len(embeddings), np.float32)
    nearest = in_blocks(embeddings, lambda block: (points @ block.T).max(axis=0))
    return (nearest / EMBEDDING_SCALE).clip(0, 1)


def _of_other_kinds(
    embeddings: np.ndarray,
    order: np.ndarray,
    merit: np.ndarray,
    push: float,
    count: int,
    allowed: np.ndarray,
) -> np.ndarray:
    """Each question is the row that would lead if the questions before it were rejected too."""
    rows = np.flatnonzero(allowed)
    # The leaders may all be of one kind, so rows from all the way down are considered as well.
    sample = rows[even_sample(len(rows), CONSIDERED)]
    pool = np.union1d(best_rows(merit, max(count, CONSIDERED), allowed), sample)
    points, worth, picks = as_points(embeddings[pool]), merit[pool], []
    for _ in range(min(count, len(pool))):
        picks.append(pick := worth.argmax())
        worth = np.minimum(worth, order[pool] - push * (points @ points[pick]))
        worth[pick] = -np.inf
    return pool[picks]
