"""How a detector's coverage estimates have erred on images that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from scenequery.retrieval.estimates import directions, even_sample, stored_sum

LEAST_IMAGES = 15
"""With fewer distinct labelled images than this, no forecast is made."""

MOST_IMAGES = 4000
MOST_PEERS = 8
REPEAT_COSINE = 0.85
SAME_PICTURE_COSINE = 0.99


@dataclass(frozen=True)
class Calibration:
    """Labelled images. `truth`, `coverage` and `doubt` are (concepts, images); NaN is unknown.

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
    def of(
        cls, truth: np.ndarray, summary: np.ndarray, novelty: np.ndarray, embeddings: np.ndarray
    ) -> "Calibration":
        """Keep an even sample. `truth` is (images, concepts), `summary` (2, images, concepts)."""
        rows = even_sample(len(truth), MOST_IMAGES)
        unit = directions(embeddings[rows])
        cosines = unit @ unit.T
        likeness = ((cosines - REPEAT_COSINE) / (1 - REPEAT_COSINE)).clip(min=0)
        return cls(
            truth[rows].T.astype(np.float32),
            *(summary[0, rows].T, summary[1, rows].T, novelty[rows], embeddings[rows]),
            1 / likeness.sum(axis=1).clip(min=1),
            ~np.tril(cosines > SAME_PICTURE_COSINE, -1).any(axis=1),
        )

    @property
    def labelled(self) -> np.ndarray:
        """How many distinct images measure each concept."""
        return (np.isfinite(self.truth) & self.distinct).sum(axis=1)

    def concepts(self, rows: Sequence[int] | np.ndarray) -> "Calibration":
        """Only these concepts, in this order."""
        rows = np.asarray(rows, int)
        return replace(
            self, truth=self.truth[rows], coverage=self.coverage[rows], doubt=self.doubt[rows]
        )

    def peers(self) -> "Calibration":
        """So few concepts that a large vocabulary neither slows a query nor drowns its errors."""
        return self.concepts(even_sample(len(self.truth), MOST_PEERS))

    def pooled(self) -> "Calibration":
        """MOST_PEERS rows that draw on all of a vocabulary: for each image, the concepts that were
        detected most and two others. The choice is blind to the truth, so it biases no error."""
        random, measured = np.random.default_rng(0), np.isfinite(self.truth)
        merit = np.where(measured, self.coverage + random.random(measured.shape), -1)
        largest, rest = np.split(np.argsort(-merit, axis=0), [MOST_PEERS - 2])
        luck = random.random(rest.shape) - np.take_along_axis(measured, rest, axis=0)
        others = np.take_along_axis(rest, luck.argsort(axis=0)[:2], axis=0)
        rows = random.permuted(np.vstack([largest, others]), axis=0)
        names = ("truth", "coverage", "doubt")
        return replace(
            self, **{n: np.take_along_axis(getattr(self, n), rows, axis=0) for n in names}
        )

    def rearranged(self, names: Sequence[str], wanted: Sequence[str]) -> "Calibration":
        """From rows for `names` to rows for `wanted`. No image measures those that are new."""
        rows = {name: row for row, name in enumerate(names)}
        arranged = self.concepts([rows.get(name, 0) for name in wanted])
        arranged.truth[[name not in rows for name in wanted]] = np.nan
        return arranged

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


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """One concept's errors: `own` has that concept alone, and `peers` others that steady it.

    A record is `borrowed` if no mask shows the concept, so that only `peers` can speak for it.
    """

    own: Calibration
    peers: Calibration
    borrowed: bool = False

    @property
    def truth(self) -> np.ndarray:
        return self.own.truth[0]

    @property
    def measured(self) -> np.ndarray:
        return np.isfinite(self.truth)

    @property
    def labelled(self) -> int:
        return int(self.own.labelled[0])

    def shares_images_with(self, other: "TrackRecord") -> bool:
        return self.own.weight is other.own.weight and not (self.borrowed or other.borrowed)


def record_of_sum(records: Sequence[TrackRecord]) -> TrackRecord:
    """The errors of several concepts' summed coverage.

    Unless enough images measure them all, each one's images are paired off in order, which takes
    their errors to be independent.
    """
    first, *others = records
    if not others:
        return first
    if all(map(first.shares_images_with, others)):
        together = _added(records, [np.s_[:]] * len(records))
        if together.labelled >= LEAST_IMAGES:
            return together
    records = sorted(records, key=lambda record: record.measured.sum())
    measured = [np.flatnonzero(record.measured) for record in records]
    size = len(measured[0])
    # Shifted, so that two words that borrow one record are not given the same errors.
    rows = [np.roll(own[even_sample(len(own), size)], turn) for turn, own in enumerate(measured)]
    return _added(records, rows)


def _added(records: Sequence[TrackRecord], rows: Sequence[np.ndarray | slice]) -> TrackRecord:
    truth, coverage, doubt = (
        np.array([getattr(r.own, name)[:, own] for r, own in zip(records, rows, strict=True)])
        for name in ("truth", "coverage", "doubt")
    )
    first, kept = records[0].own, rows[0]
    images = [first.novelty, first.embeddings, first.weight, first.distinct]
    if not isinstance(kept, slice):
        images = [array[kept] for array in images]
    total = np.minimum(truth.sum(axis=0), 1)
    own = Calibration(total, stored_sum(coverage), stored_sum(doubt), *images)
    least_known = max(records, key=lambda record: record.borrowed)
    return TrackRecord(own, least_known.peers, least_known.borrowed)
