"""Bursts and near-copies among ranked images."""

from math import isqrt

import numpy as np

from scenequery.retrieval.estimates import directions, even_sample

# The least likeness of two views of one scene: anywhere, among neighbours by name, and in a burst.
NEAR_COPY, IN_A_ROW, IN_A_BURST = 0.89, 0.805, 0.6
ROW_LENGTH, BURST_SECONDS = 10, 10
LAYOUT_CHANNELS, LAYOUT_SIDE = 24, 5
BLOCK = 2048
MOST_COMPARED = 4 * BLOCK


def sketches_of(patches: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """What an image shows, and where. The embedding alone takes any two roses for one."""
    grid = isqrt(patches.shape[1])
    edges = np.linspace(0, grid, LAYOUT_SIDE + 1)
    along = np.diff(np.arange(grid + 1).clip(edges[:-1, None], edges[1:, None]))
    layout = np.kron(along, along).astype(np.float32) @ patches[:, :, :LAYOUT_CHANNELS]
    layout = (layout - layout.mean(axis=1, keepdims=True)).reshape(len(layout), -1)
    return np.hstack([directions(layout), directions(embeddings)]).astype(np.float16)


def leaders_of(sketches: np.ndarray, taken: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For images in order of merit, the place of the best one that each repeats, or else its own.

    `names` are their places by name. If they are many, each is compared only with its neighbours
    by name, and then with those that look most like it.
    """
    seconds = np.where(np.isnat(taken), np.nan, taken.astype("datetime64[s]").astype(float))
    leaders = np.arange(len(sketches))

    def merge(places: np.ndarray) -> None:
        places = np.sort(places[leaders[places] == places])
        leaders[places] = places[
            _greedy(directions(sketches[places]), seconds[places], names[places])
        ]

    if len(leaders) <= MOST_COMPARED:
        merge(leaders.copy())
        return leaders
    for run in np.array_split(names.argsort(), len(names) // BLOCK * 2):
        merge(run)
    anchors = directions(sketches[even_sample(len(names), len(names) // BLOCK)])
    parts = np.array_split(sketches, len(anchors))
    nearest = np.concatenate(
        [(part.astype(np.float32) @ anchors.T).argmax(axis=1) for part in parts]
    )
    for anchor in range(len(anchors)):
        merge(np.flatnonzero(nearest == anchor))
    return leaders[leaders]


def _greedy(unit: np.ndarray, seconds: np.ndarray, names: np.ndarray) -> np.ndarray:
    leaders = np.arange(len(unit))
    for start in range(0, len(unit), BLOCK):
        block = np.arange(start, min(start + BLOCK, len(unit)))
        rivals = np.append(np.flatnonzero(leaders[:start] == np.arange(start)), block)
        cosines = unit[block] @ unit[rivals].T
        own, other = np.nonzero(cosines >= (IN_A_BURST if np.isfinite(seconds).any() else IN_A_ROW))
        later, earlier = block[own], rivals[other]
        least = np.where(np.abs(names[later] - names[earlier]) <= ROW_LENGTH, IN_A_ROW, NEAR_COPY)
        least[np.abs(seconds[later] - seconds[earlier]) <= BURST_SECONDS] = IN_A_BURST
        same = (earlier < later) & (cosines[own, other] >= least)
        images, firsts = np.unique(later[same], return_index=True)
        for image, like in zip(images, np.split(earlier[same], firsts)[1:], strict=True):
            leaders[image] = next(iter(like[leaders[like] == like]), image)
    return leaders
