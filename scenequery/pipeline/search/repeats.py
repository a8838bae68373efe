"""Which of some ranked images repeat a better one."""

import numpy as np

from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.workers import map_in_batches, silent
from scenequery.retrieval.distinct import leaders_of, sketches_of


def leaders_among(collection: Collection, rows: np.ndarray) -> np.ndarray:
    """For rows in order of merit, the place of the best one that each repeats, or else its own."""
    catalogue, store = collection.catalogue, collection.index.store

    def sketch(some: np.ndarray) -> np.ndarray:
        batches = store.features(collection.model, catalogue.digests_of(some)).batches()
        return np.concatenate([sketches_of(batch.patches(), batch.embeddings) for batch in batches])

    if not len(rows):
        return rows
    sketches = np.concatenate(map_in_batches(sketch, rows, "", silent))
    return leaders_of(sketches, catalogue.facts.taken[rows], rows)


def enough_for(count: int, collection: Collection, rows: np.ndarray) -> int:
    """How many of the best rows hold `count` distinct images."""
    size = 4 * count
    while len(leaders := np.unique(leaders_among(collection, rows[:size]))) <= count:
        if size >= len(rows):
            return len(rows)
        size *= 4
    return int(leaders[count])
