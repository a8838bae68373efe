"""Bursts and near-copies among ranked images."""

import numpy as np

from scenequery.retrieval.estimates import directions, even_sample

NEAR_COPY = 0.88
"""The cosine between two embeddings from which their images are one view."""
BURST, BURST_SECONDS = 0.7, 10
BLOCK = 2048
MOST_COMPARED = 16 * BLOCK


def leaders_of(embeddings: np.ndarray, taken: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For images in order of merit, the place of the best one that each repeats, or else its own.

    `names` sorts them by name. Too many to compare all with all are compared with their neighbours
    by name, and then with those that look most alike.
    """
    seconds = np.where(np.isnat(taken), np.nan, taken.astype("datetime64[s]").astype(float))
    leaders = np.arange(len(embeddings))

    def merge(places: np.ndarray) -> None:
        places = np.sort(places[leaders[places] == places])
        leaders[places] = places[_greedy(directions(embeddings[places]), seconds[places])]

    if len(leaders) <= MOST_COMPARED:
        merge(leaders.copy())
        return leaders
    for run in np.array_split(names.argsort(), len(names) // BLOCK * 4):
        merge(run)
    anchors = directions(embeddings[even_sample(len(names), len(names) // BLOCK)])
    parts = np.array_split(embeddings, len(anchors))
    nearest = np.concatenate(
        [(part.astype(np.float32) @ anchors.T).argmax(axis=1) for part in parts]
    )
    for anchor in range(len(anchors)):
        merge(np.flatnonzero(nearest == anchor))
    return leaders[leaders]


def _greedy(unit: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    leaders = np.arange(len(unit))
    for start in range(0, len(unit), BLOCK):
        block = np.arange(start, min(start + BLOCK, len(unit)))
        rivals = np.append(np.flatnonzero(leaders[:start] == np.arange(start)), block)
        cosines = unit[block] @ unit[rivals].T
        own, other = np.nonzero(cosines >= (BURST if np.isfinite(seconds).any() else NEAR_COPY))
        later, earlier = block[own], rivals[other]
        together = np.abs(seconds[later] - seconds[earlier]) <= BURST_SECONDS
        same = (earlier < later) & (together | (cosines[own, other] >= NEAR_COPY))
        images, firsts = np.unique(later[same], return_index=True)
        for image, like in zip(images, np.split(earlier[same], firsts)[1:], strict=True):
            leaders[image] = next(iter(like[leaders[like] == like]), image)
    return leaders
