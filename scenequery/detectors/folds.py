"""Folds of whole images that keep look-alikes together.

A video frame or a tile whose neighbour was trained on is detected too well, and a forecast built
on it would be too hopeful.
"""

from collections.abc import Sequence

import numpy as np

LOOK_ALIKE = 0.9
"""The cosine between two embeddings above which their images share a fold."""

NEIGHBOURS = 8
BLOCK = 512


def look_alike_groups(
    directions: np.ndarray, largest: int, scenes: Sequence[str] = ()
) -> np.ndarray:
    """A group number for each unit-length embedding, joining the closest pairs first.

    No group passes `largest` images, so that one long video can still be split into folds.
    The tiles of one of several `scenes` are a group from the start.
    """
    from scipy.cluster.hierarchy import DisjointSet

    count = len(directions)
    links: list[tuple[float, int, int]] = []
    for start in range(0, count, BLOCK):
        cosines = directions[start : start + BLOCK] @ directions.T
        nearest = np.argpartition(-cosines, min(NEIGHBOURS, count - 1), axis=1)[:, : NEIGHBOURS + 1]
        closeness = np.take_along_axis(cosines, nearest, axis=1)
        rows, ranks = np.nonzero(closeness > LOOK_ALIKE)
        links += zip(-closeness[rows, ranks], rows + start, nearest[rows, ranks], strict=True)
    groups = DisjointSet(range(count))
    firsts: dict[str, int] = {}
    for image, scene in enumerate(scenes if len({*scenes}) > 1 else ()):
        groups.merge(firsts.setdefault(scene, image), image)
    for _, first, second in sorted(links):
        if groups.subset_size(first) + groups.subset_size(second) <= largest:
            groups.merge(first, second)
    return np.unique([groups[image] for image in range(count)], return_inverse=True)[1]


def assign_folds(groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold for each image. Groups go, largest first, to the fold that is then smallest."""
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of, filled = np.zeros(len(sizes), int), np.zeros(folds, int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[groups]
