"""Measuring word heads on what they did not learn from, and admitting the words that pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenequery.detectors.maps import LEVELS, PLAIN_LEVEL, without_blank
from scenequery.detectors.word_head import WordHead
from scenequery.features.packing import Features
from scenequery.pipeline.training.cross_fit import OutOfFold
from scenequery.pipeline.training.words.labeller import Labels
from scenequery.pipeline.training.words.masks import Masks
from scenequery.pipeline.words import GOOD
from scenequery.retrieval.estimates import FULL, summarise

LEAST_PHOTOS = 2
LEAST_PATCHES = 3
LEAST_LIFT, LEAST_AGREEMENT = 20, 0.01
"""A word must be found so many times better than by chance, unless it is GOOD in any case."""
DOUBTFUL_LEVEL = 0.2 * LEVELS
"""A photo in which the teacher gives a word more than this somewhere is not held against it."""


@dataclass(frozen=True)
class Agreement:
    """For each word: how many photos the teacher sees it in, and a head's average precision."""

    photos: np.ndarray
    precision: np.ndarray
    among: int

    @property
    def needed(self) -> np.ndarray:
        return np.clip(LEAST_LIFT * self.photos / self.among, LEAST_AGREEMENT, GOOD)

    @property
    def passed(self) -> np.ndarray:
        return (self.photos >= LEAST_PHOTOS) & (self.precision >= self.needed)

    def quality(self, word: int) -> dict[str, float]:
        return {
            "agreement": round(float(self.precision[word]), 3),
            "images": int(self.photos[word]),
        }


def maps_of(head: WordHead, features: Features, words: Sequence[int]) -> np.ndarray:
    """Levels of shape (images, words, patches), by way of the codes that an index would keep."""
    codes = head.encode(features.patches(), features.embeddings)
    return without_blank(head.decode(codes, words, features.blank.shape[1]), features.blank)


def coverage_of(head: WordHead, features: Features, words: Sequence[int]) -> np.ndarray:
    """Shape (images, words), from 0 to 1."""
    batches = features.batches(16)
    return np.concatenate(
        [summarise(maps_of(head, b, words))[0] / np.float32(FULL) for b in batches]
    )


def agreement_with(labels: Labels, words: Sequence[int], coverage: np.ndarray) -> Agreement:
    """`coverage` is (photos, words), each from a head that did not learn from that photo."""
    verdicts = np.zeros((len(coverage), max(labels.words.max(), *words) + 1), np.int8)
    shown = (labels.levels >= PLAIN_LEVEL).sum(axis=2) >= LEAST_PATCHES
    doubtful = labels.levels.max(axis=2) > DOUBTFUL_LEVEL
    np.put_along_axis(verdicts, labels.words, np.where(shown, 1, -1 * doubtful), axis=1)
    ranked = np.take_along_axis(verdicts[:, words], np.argsort(-coverage, axis=0), axis=0)
    hits, judged = (ranked > 0).cumsum(axis=0), (ranked >= 0).cumsum(axis=0).clip(min=1)
    return Agreement(
        hits[-1], (hits / judged * (ranked > 0)).sum(axis=0) / hits[-1].clip(min=1), len(coverage)
    )


def sit_masks(
    held_out: OutOfFold,
    head: WordHead,
    columns: Sequence[int],
    features: Features,
    masks: Masks,
    rows: np.ndarray,
    words: np.ndarray,
) -> None:
    """Add some rows to `held_out`. The head's `columns` are the vocabulary's `words`."""
    for some in np.array_split(rows, -(-len(rows) // 16)):
        present, known = np.array([masks.patches(row, words) for row in some]).swapaxes(0, 1)
        # A dataset that has no class for a word would only count it wrong, and never right.
        known *= masks.labelled[masks.dataset[some]][:, None, words]
        levels = maps_of(head, features[some], columns).swapaxes(1, 2)
        held_out.add(some, levels[:, :, None], present, known)
