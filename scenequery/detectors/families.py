"""Families of yes-or-no detectors for each concept, made by thresholding a detector's voices."""

from dataclasses import dataclass

import numpy as np

from scenequery.detectors.maps import PLAIN_LEVEL

ENVELOPE_SIZE = 13
POSITIVE_SHARE = 0.5


def patch_truth(present: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which patches are positive, and which count at all.

    A patch is positive if the concept fills half of its known pixels; one that is mostly unknown
    is not counted.
    """
    return present >= POSITIVE_SHARE * known, known >= 0.5


def positive_patches(present: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How many patches of each image each concept mostly fills, shape (images, concepts)."""
    positive, counted = patch_truth(present, known)
    return (positive & counted).sum(axis=1)


def tally(levels: np.ndarray, present: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Count patches by concept, voice, truth and level: shape (concepts, voices, 2, 256).

    `levels` has shape (images, patches, voices, concepts).
    """
    voices, concepts = levels.shape[2:]
    positive, counted = (mask[:, :, None] for mask in patch_truth(present, known))
    slot = (np.arange(concepts) * voices + np.arange(voices)[:, None]) * 2 + positive
    counted = np.broadcast_to(counted, levels.shape)
    counts = np.bincount((slot * 256 + levels)[counted], minlength=concepts * voices * 512)
    return counts.reshape(concepts, voices, 2, 256)


@dataclass(frozen=True)
class Curves:
    """The quality of every threshold of a tally. Each array has the tally's shape, less truth."""

    p: np.ndarray
    q: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> "Curves":
        accepted = counts[..., ::-1].cumsum(axis=-1)[..., ::-1]
        false, true = accepted[..., 0, :], accepted[..., 1, :]
        return cls(
            true / true[..., :1].clip(min=1),
            1 - false / false[..., :1].clip(min=1),
            true / (true + false).clip(min=1),
        )

    @property
    def plain_f1(self) -> np.ndarray:
        """Each concept's patch F1 under the first voice at probability 0.5."""
        precision, recall = self.precision[:, 0, PLAIN_LEVEL], self.p[:, 0, PLAIN_LEVEL]
        return 2 * precision * recall / (precision + recall).clip(min=1e-12)


@dataclass(frozen=True)
class Families:
    """For each concept, the plain detector and then 13 from its precision-recall envelope.

    Every array has shape (concepts, 14). A member says yes where its voice reaches its level.
    """

    voice: np.ndarray
    level: np.ndarray
    p: np.ndarray
    q: np.ndarray
    precision: np.ndarray

    @classmethod
    def from_tally(cls, counts: np.ndarray) -> "Families":
        curves = Curves.of(counts)
        members = np.array(
            [_envelope(*pair) for pair in zip(curves.precision, curves.p, strict=True)]
        )
        voice, level = np.divmod(members, 256)
        where = (np.arange(len(counts))[:, None], voice, level)
        return cls(
            voice, level.astype(np.uint8), curves.p[where], curves.q[where], curves.precision[where]
        )

    def count(self, column: int, levels: np.ndarray) -> np.ndarray:
        """How many patches each of one concept's members accepts, shape (images, members).

        `levels` has shape (images, voices, patches).
        """
        accepted = levels[:, self.voice[column]] >= self.level[column, :, None]
        return accepted.sum(axis=2, dtype=np.min_scalar_type(levels.shape[2]))


def _envelope(precision: np.ndarray, recall: np.ndarray) -> list[int]:
    """Flat (voice, level) indices: the plain detector, then unbeaten ones evenly spaced."""
    order = np.lexsort((-precision.ravel(), -recall.ravel()))
    if len(precision) > 1:  # Where there are other voices, the first only pools them.
        order = order[order >= 256]
    precision, recall = precision.ravel(), recall.ravel()
    best_before = np.maximum.accumulate(np.append(-1, precision[order]))[:-1]
    front = order[precision[order] > best_before]
    steps = np.hypot(np.diff(precision[front]), np.diff(recall[front]))
    travelled = np.append(0, steps.cumsum())
    # Both ends are useless: one accepts everything and the other next to nothing.
    stops = np.linspace(0, travelled[-1], ENVELOPE_SIZE + 2)[1:-1]
    return [PLAIN_LEVEL, *front[np.abs(travelled - stops[:, None]).argmin(axis=1)]]
