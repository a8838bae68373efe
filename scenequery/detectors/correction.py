"""A small change to a detector's log odds, learned from a few painted images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from scenequery.detectors.maps import LEVELS, StoredAsMaps
from scenequery.probability import log_odds, sigmoid

Arrays = dict[str, np.ndarray]

STIFFNESSES = (300, 30, 3)
FOLDS = 4
LEAST_IMAGES = 3
NEWTON_STEPS = 5


@dataclass(frozen=True)
class CorrectedDetector(StoredAsMaps):
    """`first` gives one concept's levels from features and embeddings. Every column is that one."""

    kind: ClassVar[str] = "corrected"
    voices: ClassVar[tuple[str, ...]] = ("corrected",)

    arrays: Arrays
    first: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def encode(self, features: np.ndarray, embeddings: np.ndarray) -> list[bytes]:
        inputs = correction_inputs(features, self.first(features, embeddings))
        return self.stored(corrected(inputs, self.arrays["weights"])[:, :, None])

    def decode(self, codes: Sequence[bytes], columns: Sequence[int], patches: int) -> np.ndarray:
        return super().decode(codes, [0] * len(columns), patches)


def correction_inputs(features: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each patch's log odds so far, a one, and its features."""
    before = log_odds(levels.clip(0.4, LEVELS - 0.4) / LEVELS)[..., None]
    return np.concatenate([before, np.ones_like(before), features], axis=-1, dtype=np.float32)


def corrected(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sigmoid(inputs[..., 0] + inputs @ weights)


def fit_correction(
    inputs: np.ndarray, painted: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each painted image's probabilities from the weights of the others.

    They stay zero unless a change clearly helps on images that it was not fitted to. `usual` are
    the inputs of some unpainted images, on which a change is costly.
    """
    best = np.zeros(inputs.shape[-1], np.float32)
    chances = corrected(inputs, best)
    rows = np.concatenate([usual, inputs]).reshape(-1, len(best))
    second_moments = rows.T @ rows / len(rows)
    penalty = second_moments + np.diag(0.3 * rows.var(axis=0) + 1e-4)
    folds = np.arange(len(inputs)) % FOLDS
    for stiffness in STIFFNESSES if len(inputs) >= LEAST_IMAGES else ():
        trial = np.empty_like(chances)
        for held in folds == np.unique(folds)[:, None]:
            weights = _fit(inputs[~held], painted[~held], stiffness * penalty)
            trial[held] = corrected(inputs[held], weights)
        gains = (np.square(chances - painted) - np.square(trial - painted)).mean(axis=1)
        if gains.mean() <= gains.std(ddof=1) / np.sqrt(len(gains)):
            break
        best, chances = _fit(inputs, painted, stiffness * penalty), trial
    return best, chances


def _fit(inputs: np.ndarray, painted: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    rows, weights = inputs.reshape(-1, len(penalty)), np.zeros(len(penalty), np.float32)
    for _ in range(NEWTON_STEPS):
        chance = corrected(rows, weights)
        # A patch that is judged surely and wrongly has no curvature, so a step would overshoot.
        spread = np.maximum(chance * (1 - chance), np.abs(chance - painted.ravel()) / 4)
        slope = (chance - painted.ravel()) @ rows + penalty @ weights
        weights -= np.linalg.solve(rows.T * spread @ rows + penalty, slope)
    return weights
