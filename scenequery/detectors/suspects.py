"""Masks that are probably wrong, going by a detector that was not trained on them."""

from collections.abc import Sequence
from itertools import combinations
from math import isqrt
from typing import NamedTuple

import numpy as np

CONSIDERED = 6
FLOOR = 0.06
"""Added to every squared error, so that mending a small one counts for little."""
USUAL_BY_DOUBT, USUAL = 2.0, 0.1
LEAST_SUSPICION = 0.25


class Suspicion(NamedTuple):
    """`weight` is the log of how much a mend would cut the disagreement. `reason` has a {} for
    each of the `concepts`."""

    weight: float
    reason: str
    concepts: tuple[int, ...] = ()

    def explained(self, names: Sequence[str]) -> str:
        return self.reason.format(*(names[concept] for concept in self.concepts))


def suspicion_of(chance: np.ndarray, present: np.ndarray, known: np.ndarray) -> Suspicion:
    """One image's arrays, each of shape (patches, concepts)."""
    if known.max(axis=1).mean() < 0.01:
        return Suspicion(3, "no pixel is labelled")
    columns = np.argsort(-(chance * known + present).sum(axis=0))[:CONSIDERED]
    chance, present, known = chance[:, columns], present[:, columns], known[:, columns]
    labelled = known.max(axis=1).sum() + 1e-6

    def error(present: np.ndarray, known: np.ndarray) -> float:
        return (np.square(chance * known - present).sum() / labelled) + FLOOR

    side, gaps = isqrt(len(chance)), (present - chance * known).sum(axis=0)
    mirrored = np.arange(len(chance)).reshape(side, side)[:, ::-1].ravel()
    usual = USUAL + USUAL_BY_DOUBT * (chance * (1 - chance) * known).sum() / labelled + FLOOR
    general: tuple[str, tuple] = (
        "{} is labelled where {} is detected",
        (gaps.argmax(), gaps.argmin()),
    )
    if not present.any():
        general = "the mask is empty, but {} is detected", (gaps.argmin(),)
    elif gaps.max() < -gaps.min() / 4:
        general = "{} is detected, and not labelled", (gaps.argmin(),)
    elif -gaps.min() < gaps.max() / 4:
        general = "{} is labelled, and not detected", (gaps.argmax(),)
    mends = [
        (usual, *general),
        (error(present[mirrored], known[mirrored]), "the mask looks mirrored", ()),
    ]
    for pair in combinations(range(len(columns)), 2):
        order = np.arange(len(columns))
        order[[*pair]] = pair[::-1]
        # The detector too mistakes one concept for another, but seldom both ways at once.
        exchanged = present[:, pair].mean(axis=0).min() > 0.02
        mends.append(
            (
                error(present[:, order], known) * (1 if exchanged else 2),
                "{} and {} look swapped",
                pair,
            )
        )
    least, reason, concepts = min(mends, key=lambda mend: mend[0])
    weight = float(np.log(error(present, known) / least))
    return Suspicion(weight, reason, tuple(columns[[*concepts]].tolist()))
