"""How a detector's coverage estimates have erred on images that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from scenequery.retrieval.estimates import Estimates, directions

LEAST_IMAGES = 15
"""With fewer distinct labelled images than this, no forecast is made."""

MOST_IMAGES = 4000
REPEAT_COSINE = 0.85
SAME_PICTURE_COSINE = 0.99


@dataclass(frozen=True)
class Calibration:
    """Labelled images with their estimates. `truth` is (concepts, images), NaN where unknown.

    `weight` is 1 for an image that stands alone, and is shared out among near-duplicates.
    `distinct` is False for an image that only repeats an earlier one.
    """

    truth: np.ndarray
    coverage: np.ndarray
    doubt: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray
    weight: np.ndarray
    distinct: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, estimates: Estimates) -> "Calibration":
        """Keep an even sample of images, whose truth has shape (images, concepts)."""
        rows = even_sample(len(truth), MOST_IMAGES)
        kept = estimates.subset(rows)
        unit = directions(kept.embeddings)
        cosines = unit @ unit.T
        likeness = ((cosines - REPEAT_COSINE) / (1 - REPEAT_COSINE)).clip(min=0)
        return cls(
            truth[rows].T.astype(np.float32),
            *(kept.coverage, kept.doubt, kept.novelty, kept.embeddings),
            1 / likeness.sum(axis=1).clip(min=1),
            ~np.tril(cosines > SAME_PICTURE_COSINE, -1).any(axis=1),
        )

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.coverage, self.doubt, self.novelty, self.embeddings)

    def summed_truth(self, columns: Sequence[int]) -> np.ndarray:
        return np.minimum(self.truth[list(columns)].sum(axis=0), 1)

    def images_for(self, columns: Sequence[int]) -> int:
        """How many distinct images measure these concepts together."""
        return int((np.isfinite(self.summed_truth(columns)) & self.distinct).sum())

    def superseded_by(self, new: "Calibration") -> "Calibration":
        """Use `new` for the concepts that it measures, and keep this one for the others."""
        renewed = np.isfinite(new.truth).any(axis=1, keepdims=True)
        old = vars(self) | {"truth": np.where(renewed, np.nan, self.truth)}
        still_used = np.isfinite(old["truth"]).any(axis=0)
        arrays = {}
        for name in (field.name for field in fields(self)):
            axis = 0 if name == "embeddings" else -1
            kept = old[name].compress(still_used, axis=axis)
            arrays[name] = np.concatenate([kept, getattr(new, name)], axis=axis)
        return Calibration(**arrays)


def side_by_side(parts: Sequence[tuple[Calibration, int]]) -> Calibration:
    """One concept from each of several calibrations, which share no images.

    Their images are paired off in order, which takes their errors to be independent.
    """
    measured = [np.flatnonzero(np.isfinite(part.truth[column])) for part, column in parts]
    size = min(map(len, measured))
    rows = [own[even_sample(len(own), size)] for own in measured]
    truth, coverage, doubt = (
        np.array([getattr(part, name)[c, r] for (part, c), r in zip(parts, rows, strict=True)])
        for name in ("truth", "coverage", "doubt")
    )
    first = parts[0][0]
    rest = (first.novelty, first.embeddings, first.weight, first.distinct)
    return Calibration(truth, coverage, doubt, *(array[rows[0]] for array in rest))


def even_sample(count: int, most: int) -> np.ndarray:
    """Up to `most` row numbers, spread evenly over `count` rows."""
    size = min(count, most)
    return np.arange(size) * count // max(size, 1)
