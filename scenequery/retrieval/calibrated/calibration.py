"""How a detector's coverage estimates have erred on images that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenequery.retrieval.estimates import FULL, directions, even_sample, stored_sum, summarise
from scenequery.retrieval.regions import REGIONS, patch_weights

LEAST_IMAGES = 15
"""With fewer distinct labelled images than this, no forecast is made."""

MOST_UNKNOWN = 0.2
"""An image with more of its pixels unknown still trains a concept, but does not measure it."""

MOST_IMAGES = 4000
MOST_PEERS = 8
REPEAT_COSINE = 0.85
SAME_PICTURE_COSINE = 0.99

PLAIN, UNRECORDED = -1, -2
NO_REGIONS = np.zeros((0, 3, len(REGIONS)), np.float16)
BY_CONCEPT = ("truth", "coverage", "doubt", "detail")
BY_IMAGE = ("novelty", "embeddings", "weight", "distinct")


@dataclass(frozen=True)
class Calibration:
    """Labelled images. `truth`, `coverage` and `doubt` are (concepts, images); NaN is unknown.

    `weight` is 1 for an image that stands alone, and is shared out among near-duplicates.
    `distinct` is False for an image that only repeats an earlier one.

    `regions` holds truth, coverage and doubt in each region, shape (entries, 3, REGIONS), and
    `detail` each concept and image's entry. Where nothing is present or detected, that is PLAIN.
    """

    truth: np.ndarray
    coverage: np.ndarray
    doubt: np.ndarray
    novelty: np.ndarray
    embeddings: np.ndarray
    weight: np.ndarray
    distinct: np.ndarray
    detail: np.ndarray
    regions: np.ndarray

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        summary: np.ndarray,
        novelty: np.ndarray,
        embeddings: np.ndarray,
        regional: np.ndarray | None = None,
    ) -> "Calibration":
        """Keep an even sample. `truth` is (images, concepts), `summary` (2, images, concepts).

        `regional` is what `by_region` gives.
        """
        rows = even_sample(len(truth), MOST_IMAGES)
        unit = directions(embeddings[rows])
        cosines = unit @ unit.T
        likeness = ((cosines - REPEAT_COSINE) / (1 - REPEAT_COSINE)).clip(min=0)
        detail, regions = np.full(truth[rows].shape, UNRECORDED, np.int32), NO_REGIONS
        if regional is not None:
            telling = np.isfinite(truth[rows]) & (truth[rows] + summary[0, rows] / FULL > 0.003)
            detail = np.where(telling, telling.cumsum().reshape(telling.shape) - 1, PLAIN)
            regions = regional[rows][telling]
        return cls(
            truth[rows].T.astype(np.float32),
            *(summary[0, rows].T, summary[1, rows].T, novelty[rows], embeddings[rows]),
            1 / likeness.sum(axis=1).clip(min=1),
            ~np.tril(cosines > SAME_PICTURE_COSINE, -1).any(axis=1),
            detail.T.astype(np.int32),
            regions,
        )

    @property
    def labelled(self) -> np.ndarray:
        """How many distinct images measure each concept."""
        return (np.isfinite(self.truth) & self.distinct).sum(axis=1)

    def concepts(self, rows: Sequence[int] | np.ndarray) -> "Calibration":
        """Only these concepts, in this order."""
        rows = np.asarray(rows, int)
        return replace(self, **{name: getattr(self, name)[rows] for name in BY_CONCEPT})

    def images(self, rows: np.ndarray) -> "Calibration":
        by_concept = {name: getattr(self, name)[:, rows] for name in BY_CONCEPT}
        return replace(self, **by_concept, **{name: getattr(self, name)[rows] for name in BY_IMAGE})

    def in_region(self, region: str) -> "Calibration":
        """Where no region was recorded, the whole frame stands in."""
        truth, coverage, doubt = self.truth.copy(), self.coverage.copy(), self.doubt.copy()
        own = (self.detail >= 0) & np.isfinite(truth)
        found = self.regions[self.detail[own], :, list(REGIONS).index(region)].T.astype(np.float32)
        truth[own], (coverage[own], doubt[own]) = found[0], found[1:] * FULL
        return replace(self, truth=truth, coverage=coverage, doubt=doubt)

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
        chosen = {
            name: np.take_along_axis(getattr(self, name), rows, axis=0) for name in BY_CONCEPT
        }
        return replace(self, **chosen).compacted()

    def compacted(self) -> "Calibration":
        """Without the entries of `regions` that are no longer used."""
        used = np.unique(self.detail[self.detail >= 0])
        detail = np.where(self.detail >= 0, np.searchsorted(used, self.detail), self.detail)
        return replace(self, detail=detail.astype(np.int32), regions=self.regions[used])

    def rearranged(self, names: Sequence[str], wanted: Sequence[str]) -> "Calibration":
        """From rows for `names` to rows for `wanted`. No image measures those that are new."""
        rows = {name: row for row, name in enumerate(names)}
        arranged = self.concepts([rows.get(name, 0) for name in wanted])
        arranged.truth[[name not in rows for name in wanted]] = np.nan
        return arranged

    def superseded_by(self, new: "Calibration") -> "Calibration":
        """Use `new` for the concepts that it measures, and keep this one for the others."""
        renewed = np.isfinite(new.truth).any(axis=1, keepdims=True)
        old = replace(self, truth=np.where(renewed, np.nan, self.truth))
        old = old.images(np.isfinite(old.truth).any(axis=0)).compacted()
        new = replace(new, detail=new.detail + (new.detail >= 0) * np.int32(len(old.regions)))
        axes = dict.fromkeys(BY_CONCEPT, 1)
        return Calibration(
            *(np.concatenate([a, getattr(new, n)], axes.get(n, 0)) for n, a in vars(old).items())
        )


def by_region(maps: np.ndarray, present: np.ndarray, known: np.ndarray) -> np.ndarray:
    """From arrays of shape (images, concepts, patches), to (images, concepts, 3, REGIONS)."""
    weights = np.transpose([patch_weights(region, maps.shape[-1]) for region in REGIONS])
    truth = np.where(
        known @ weights >= 1 - MOST_UNKNOWN - 1e-6, (present @ weights).clip(max=1), np.nan
    )
    estimates = np.stack([summarise(maps, region) for region in REGIONS], axis=-1) / FULL
    return np.stack([truth, *estimates], axis=2).astype(np.float16)


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """One concept's errors: `own` has that concept alone, and `peers` others that steady it.

    A record is `borrowed` if no mask shows the concept, so that only `peers` can speak for it.
    """

    own: Calibration
    peers: Calibration
    borrowed: bool = False
    whole_frames: bool = False
    """It stands in for a region's, which was not recorded."""
    agreement: float = 1
    """For a borrowed record, how well the word agrees with its teacher."""

    def in_region(self, region: str | None) -> "TrackRecord":
        if region is None:
            return self
        unrecorded = bool((self.own.detail[0, self.measured] == UNRECORDED).any())
        own, peers = self.own.in_region(region), self.peers.in_region(region)
        return replace(self, own=own, peers=peers, whole_frames=unrecorded)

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
    first = records[0].own if isinstance(rows[0], slice) else records[0].own.images(rows[0])
    total = np.minimum(truth.sum(axis=0), 1)
    own = replace(first, truth=total, coverage=stored_sum(coverage), doubt=stored_sum(doubt))
    least_known = max(records, key=lambda record: (record.borrowed, -record.agreement))
    return replace(least_known, own=own, whole_frames=any(r.whole_frames for r in records))
