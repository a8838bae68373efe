"""What people's masks say about every word of a vocabulary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenequery.pipeline.datasets.dataset import Dataset
from scenequery.pipeline.training.words.vocabulary import LAYERS, Vocabulary
from scenequery.retrieval.calibrated.calibration import MOST_UNKNOWN
from scenequery.retrieval.lexicon import unknown_concept


@dataclass(frozen=True)
class Masks:
    """Images of several datasets. A pixel has one class: a dataset's own, or its background.

    `shares` is (images, patches, classes). `shows` and `settles` are (datasets, classes, words):
    whether a class's pixels show a word, and whether they say either way.
    """

    dataset: np.ndarray
    shares: np.ndarray
    shows: np.ndarray
    settles: np.ndarray

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, rows: np.ndarray) -> "Masks":
        return replace(self, dataset=self.dataset[rows], shares=self.shares[rows])

    @property
    def labelled(self) -> np.ndarray:
        """Whether each dataset has a class that shows each word, shape (datasets, words)."""
        return np.any(self.shows, axis=1)

    def patches(self, row: int, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The present and the known share of each patch, both of shape (patches, words)."""
        shares, dataset = self.shares[row], self.dataset[row]
        used = np.flatnonzero(shares.any(axis=0))
        present, known = (
            shares[:, used] @ table[dataset, used][:, words] for table in (self.shows, self.settles)
        )
        return present, known

    def truth(self) -> np.ndarray:
        """Coverage of shape (images, words); NaN where the masks do not measure a word."""
        totals, truth = self.shares.mean(axis=1), np.full((len(self), self.shows.shape[2]), np.nan)
        for dataset, labelled in enumerate(self.labelled):
            own = self.dataset == dataset
            known = totals[own] @ self.settles[dataset] >= 1 - MOST_UNKNOWN
            truth[own] = np.where(known & labelled, totals[own] @ self.shows[dataset], np.nan)
        return truth.clip(max=1)

    def without(self, words: np.ndarray) -> "Masks":
        """As if these words, given as a mask, had never been labelled."""
        kept = ~(self.shows & words).any(axis=2, keepdims=True)
        return replace(self, shows=self.shows & kept, settles=self.settles & kept & ~words)


def masks_of(datasets: Sequence[Dataset], vocabulary: Vocabulary) -> Masks:
    width = max(len(dataset.concepts) for dataset in datasets) + 1
    shows, settles = np.zeros((2, len(datasets), width, len(vocabulary)), bool)
    shares = []
    for number, dataset in enumerate(datasets):
        for name in set(dataset.concepts) - vocabulary.words.keys():
            raise unknown_concept(name, vocabulary.names)
        count = len(dataset.concepts) + 1
        shows[number, :count], settles[number, :count] = _meanings(dataset.concepts, vocabulary)
        background = (dataset.known.min(axis=2) - dataset.present.sum(axis=2)).clip(min=0)
        classes = np.dstack([dataset.present, background])
        shares.append(np.pad(classes, [(0, 0), (0, 0), (0, width - count)]))
    numbers = np.repeat(np.arange(len(datasets)), [len(dataset.images) for dataset in datasets])
    return Masks(numbers, np.concatenate(shares), shows, settles)


def _meanings(classes: Sequence[str], vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """`shows` and `settles` for each class, and then for the background."""
    within, columns = vocabulary.within, vocabulary.columns_of(classes)
    shows, kinds = within[columns], within[:, columns].T
    # Dog says nothing about poodle, unless the dataset has a class that would have taken it.
    finer = within[np.ix_(columns, columns)].T & ~np.eye(len(columns), dtype=bool)
    open_kinds = kinds & ~shows & ~(finer @ kinds)
    # Nor does it say whether it is a pet, if some of its kinds are.
    open_kinds |= (open_kinds.astype(np.float32) @ within.astype(np.float32) > 0) & ~shows
    settles = ~open_kinds & (vocabulary.layers == LAYERS.index("surface"))
    return np.vstack([shows, np.zeros_like(shows[0])]), np.vstack([settles, kinds.any(axis=0)])
