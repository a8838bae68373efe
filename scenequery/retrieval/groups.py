"""A collection's groups of look-alikes. A mixed library is judged group by group."""

import numpy as np

from scenequery.retrieval.estimates import directions, even_sample

MOST_GROUPS = 12
USUAL_GROUP = 16
SAMPLE = 1024
REFINEMENTS = 8
BLOCK = 4096


def look_alikes(embeddings: np.ndarray) -> np.ndarray:
    """Each image's group, by spherical k-means.

    Each seed is the image farthest from those before, so a few strangers get a group of their own.
    """
    sample = directions(embeddings[even_sample(len(embeddings), SAMPLE)])
    centres = directions(sample.mean(axis=0, keepdims=True))
    for _ in range(1, min(MOST_GROUPS, len(sample) // USUAL_GROUP)):
        centres = np.vstack([centres, sample[(sample @ centres.T).max(axis=1).argmin()]])
    for _ in range(REFINEMENTS):
        members = (sample @ centres.T).argmax(axis=1) == np.arange(len(centres))[:, None]
        centres = directions(members @ sample)
    blocks = (embeddings[start : start + BLOCK] for start in range(0, len(embeddings), BLOCK))
    nearest = [(block.astype(np.float32) @ centres.T).argmax(axis=1) for block in blocks]
    return np.concatenate(nearest).astype(np.uint8)
