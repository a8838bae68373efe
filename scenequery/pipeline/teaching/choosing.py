"""Which image a lesson offers next."""

from collections.abc import Callable

import numpy as np
import xxhash

from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.retrieval.estimates import directions, even_sample
from scenequery.retrieval.feedback.rounds import best_rows, project

CANDIDATES = 300


def next_by_chance(catalogue: Catalogue, open_rows: np.ndarray, concept: str) -> int | None:
    """The first open image in an order that only content and the concept's name decide."""
    if not open_rows.any():
        return None
    scrambler = np.uint64(xxhash.xxh3_64_intdigest(concept.encode()) | 1)
    rows = np.flatnonzero(open_rows)
    return int(rows[(catalogue.content_keys[rows] * scrambler).argmin()])


def least_sure(
    catalogue: Catalogue,
    open_rows: np.ndarray,
    showing: np.ndarray | None,
    turn: int,
    guess: Callable[[np.ndarray], np.ndarray],
) -> int:
    """Among images that look like the embeddings `showing` the concept, and a changing sample."""
    rows = np.flatnonzero(open_rows)
    candidates = np.roll(rows, turn)[even_sample(len(rows), CANDIDATES)]
    if showing is not None:
        likeness = project(catalogue.embeddings, directions(showing).mean(axis=0))
        candidates = np.union1d(candidates, best_rows(likeness, CANDIDATES, open_rows))
    guesses = guess(candidates)
    return int(candidates[(guesses * (1 - guesses)).sum(axis=1).argmax()])
