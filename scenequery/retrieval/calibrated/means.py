"""A collection's mean coverage, with a 90% interval that allows for the detector's bias."""

from dataclasses import dataclass

import numpy as np

from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.estimates import FULL, directions, even_sample
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.query import Interval

LEAST_LABELLED = 10
PRIOR_LABELS = 7
"""As how many labelled images the model's own idea of its errors counts."""
SPENT = 5
"""Degrees of freedom: two for the fitted line, and three in place of Student's t."""
Z = 1.645
DRAWS, MOST_COMPARED = 200, 300
MOST_ODDITY = 10
"""Chance passes it once in 10,000 samples, even if the images differ in one way alone."""
_ANGLES = np.linspace(0, np.pi / 2, 41)


@dataclass(frozen=True)
class Sample:
    """Randomly drawn images whose true coverage is known. `part` is -1 for one from elsewhere."""

    truth: np.ndarray
    estimate: np.ndarray
    part: np.ndarray


@dataclass(frozen=True)
class Means:
    """Shares from 0 to 1, for each part of a collection."""

    mean: np.ndarray
    variance: np.ndarray
    spread: np.ndarray
    """The variance of a single image's error."""

    def intervals(self) -> np.ndarray:
        """Shape (2, parts). Even on the angle, so one near zero reaches farther up than down."""
        mean = self.mean.clip(1e-5, 1 - 1e-5)
        reach = Z * np.sqrt(self.variance / (4 * mean * (1 - mean) + self.variance))
        angles = np.arcsin(np.sqrt(mean)) + np.array([-reach, reach])
        return np.sin(angles.clip(0, np.pi / 2)) ** 2


def unlabelled_means(belief: Belief, parts: np.ndarray, scenes: np.ndarray | None = None) -> Means:
    """`parts` numbers each image's part. What the images' errors share does not average out.

    For tiles, `scenes` numbers each one's scene, and a scene's tiles follow one another.
    """
    sizes, edges = np.bincount(parts), np.sin(_ANGLES) ** 2
    if belief.record is None:
        return Means(
            np.bincount(parts, belief.images.coverage) / FULL / sizes, 0 * sizes, 0 * sizes
        )
    above = np.array([1 - belief.distributions.below(a) for a in (_ANGLES[1:] + _ANGLES[:-1]) / 2])
    mean = np.diff(edges) @ above
    deviation = np.sqrt((np.diff(edges**2) @ above - mean**2).clip(min=0)).take(belief.places)
    slots = parts * MOST_GROUPS + belief.images.groups
    by_group = np.bincount(slots, deviation, len(sizes) * MOST_GROUPS).reshape(-1, MOST_GROUPS)
    reach = Inquiry.within(belief, Interval(5, 100)).drift().reach[:, 0]
    shared = by_group @ (reach / np.sqrt(1 + np.square(reach).sum(axis=1, keepdims=True)))
    own = np.bincount(parts, deviation**2)
    variance = belief.errors.mean_drift * np.square(shared).sum(axis=1) + own
    if scenes is not None:
        variance += belief.errors.scene_share * within_scenes(deviation, parts, scenes)
    means = np.bincount(parts, mean.take(belief.places)) / sizes
    return Means(means, variance / sizes**2, own / sizes)


def within_scenes(values: np.ndarray, parts: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """For each part, the sum of the products of two different tiles' values in one scene."""
    starts = np.flatnonzero(np.diff(scenes, prepend=-1) | np.diff(parts, prepend=-1))
    totals, squares = (np.add.reduceat(v, starts, dtype=float) for v in (values, values**2))
    return np.bincount(parts[starts], totals**2 - squares).clip(min=0)


def corrected_means(
    estimates: np.ndarray, parts: np.ndarray, sample: Sample, prior: Means
) -> Means:
    """Prediction-powered inference, with the estimates' weight tuned (Angelopoulos et al., 2023).

    A part's correction moves from the whole sample's towards its own, as it has more of the labels.
    """
    sizes, count = np.bincount(parts), len(sample.truth)
    centred = sample.estimate - sample.estimate.mean()
    # Held towards 1 by one typical image's worth, in case the sample shows next to none.
    pull = estimates.var() + 1e-12
    slope = np.clip((centred @ sample.truth + pull) / (centred @ centred + pull), 0, 1.25)
    errors = sample.truth - slope * sample.estimate
    usual = np.average(prior.spread, weights=sizes)
    spread = (count * errors.var() + PRIOR_LABELS * usual) / (count - SPENT + PRIOR_LABELS) + 1e-12

    inside = sample.part >= 0
    labelled, summed = (
        np.bincount(sample.part[inside], w, len(sizes)) for w in (None, errors[inside])
    )
    apart = prior.variance / 2 * (len(sizes) > 1)
    trust = apart * labelled / (apart * labelled + spread)
    trust[labelled == sizes] = 1
    correction = trust * summed / labelled.clip(min=1) + (1 - trust) * errors.mean()
    own = (1 - trust) * apart * (1 - labelled / sizes)
    # Labels that crowd into a few parts hand those parts' own bias on to the others.
    share = labelled / count
    lent = (share**2 @ apart - 2 * share * apart - apart.mean() / count).clip(min=0)
    overall = (1 - trust) * (spread / count * (1 - inside.sum() / sizes.sum()) + lent)
    mean = slope * np.bincount(parts, estimates) / sizes + correction
    return Means(mean.clip(0, 1), own.clip(min=0) + overall.clip(min=0), prior.spread)


def oddity(looks: np.ndarray, part: np.ndarray, embeddings: np.ndarray, parts: np.ndarray) -> float:
    """How far a sample's mean look lies from its collection's, in standard deviations beyond that
    of random samples with as many images from each part. `part` is as in a `Sample`."""
    kept = even_sample(len(looks), MOST_COMPARED)
    looks, part, sizes = looks[kept], part[kept], np.bincount(parts)
    first, count = np.append(sizes.cumsum() - sizes, 0)[part], np.append(sizes, len(parts))[part]
    places = first + np.random.default_rng(0).integers(count, size=(DRAWS, len(part)))
    drawn = embeddings[np.argsort(parts, kind="stable")[places.ravel()]]
    means = directions(drawn).reshape(DRAWS, len(part), -1).mean(axis=1)
    centre = means.mean(axis=0)
    # Beside images from outside it, the collection is only another sample.
    usual = np.square(means - centre).sum(axis=1) * (1 + (part < 0).sum() / len(parts))
    own = np.square(directions(looks).mean(axis=0) - centre).sum()
    return float((own - usual.mean()) / (usual.std() + 1e-6))
