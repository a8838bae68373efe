"""Where a model and some labels disagree: by concept, by image, and which of the two is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.detectors.maps import LEVELS, PLAIN_LEVEL, as_levels
from scenequery.detectors.suspects import LEAST_SUSPICION, Suspicion, suspicion_of
from scenequery.pipeline.datasets.dataset import Dataset

WORST = 4
MOST_CONFUSED = 40
OTHER = "(other)"


@dataclass(frozen=True)
class Suspect:
    path: str
    reason: str


@dataclass(frozen=True)
class Mistake:
    """One concept in one image. The maps have a level from 0 to 255 for each patch."""

    path: str
    truth: list[int]
    detected: list[int]


@dataclass(frozen=True)
class Diagnosis:
    """`images` has a path, then each concept's true and estimated coverage in percent.

    `confusion` counts patches by their largest true class, and then by the likeliest detected one.
    """

    images: list[list[str | float | None]]
    confusion: dict[str, dict[str, int]]
    worst: dict[str, list[Mistake]]


def diagnose(dataset: Dataset, maps: np.ndarray) -> Diagnosis:
    """`maps` has levels of shape (images, patches, concepts)."""
    paths, present, known = list(map(str, dataset.images)), dataset.present, dataset.known
    shares = 100 * np.stack([dataset.truth, maps.mean(axis=1) / LEVELS], axis=2).reshape(
        len(paths), -1
    )
    images: list = [
        [path, *(None if np.isnan(share) else share for share in own)]
        for path, own in zip(paths, shares.round(2).tolist(), strict=True)
    ]
    errors = np.abs(maps / np.float32(LEVELS) * known - present).sum(axis=1)
    worst = {
        name: [
            Mistake(
                paths[row],
                as_levels(present[row, :, column]).tolist(),
                maps[row, :, column].tolist(),
            )
            for row in np.argsort(-errors[:, column])[:WORST]
        ]
        for column, name in enumerate(dataset.concepts)
    }
    return Diagnosis(images, _confusion(dataset, maps), worst)


def suspicions_of(dataset: Dataset, maps: np.ndarray) -> list[Suspicion]:
    return list(map(suspicion_of, (own / LEVELS for own in maps), dataset.present, dataset.known))


def suspects_among(
    suspicions: Sequence[Suspicion], images: Sequence[Path], concepts: Sequence[str]
) -> list[Suspect]:
    """The likeliest first."""
    ranked = sorted(zip(suspicions, images, strict=True), key=lambda pair: -pair[0].weight)
    return [
        Suspect(str(i), s.explained(concepts)) for s, i in ranked if s.weight >= LEAST_SUSPICION
    ]


def _confusion(dataset: Dataset, maps: np.ndarray) -> dict[str, dict[str, int]]:
    columns = np.sort(np.argsort(-dataset.present.sum(axis=(0, 1)))[:MOST_CONFUSED])
    present, maps, known = (
        dataset.present[..., columns],
        maps[..., columns],
        dataset.known.max(axis=2),
    )
    names = [*(dataset.concepts[column] for column in columns), OTHER]
    truth = np.dstack([present, known - present.sum(axis=2)]).argmax(axis=2)
    guess = np.where(maps.max(axis=2) >= PLAIN_LEVEL, maps.argmax(axis=2), len(columns))
    counts = np.bincount((truth * len(names) + guess)[known >= 0.5], minlength=len(names) ** 2)
    rows = counts.reshape(len(names), -1).tolist()
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, rows, strict=True)}
