"""How likely each answer is to be a slip, judging by the others."""

import numpy as np

from scenequery.retrieval.feedback.rounds import Evidence
from scenequery.retrieval.feedback.settings import Settings

SLIP_RATE = 0.1
FEWEST_EXAMPLES = 6
"""With fewer, nothing tells which side of a contradiction is wrong."""
MOST_DOUBT = 0.99


def doubts(kernel: np.ndarray, evidence: Evidence, settings: Settings) -> np.ndarray:
    """The chance that each label is wrong, or 0 where it is not worth asking again.

    odds(wrong) = odds(a slip) * odds(the other verdict, by the other labels)
    """
    signs = evidence.signs
    if len(signs) < FEWEST_EXAMPLES or evidence.relevant.all():
        return np.zeros(len(signs))
    prior = settings.prior_score
    expected = prior + left_out(kernel, signs - prior, settings.doubt_noise)
    odds = SLIP_RATE / (1 - SLIP_RATE) * np.exp(-settings.doubt_slope * signs * expected)
    chance = np.minimum(odds / (1 + odds), MOST_DOUBT)
    chance[evidence.trusted | (chance < settings.least_doubt)] = 0
    if chance[evidence.relevant].all():  # Nos alone do not say what is wanted in their place.
        chance[evidence.relevant] = 0
    return chance


def left_out(kernel: np.ndarray, targets: np.ndarray, noise: float) -> np.ndarray:
    """What a Gaussian process predicts for each target from the others, by one inversion.

    mean_i = y_i - (K^-1 y)_i / (K^-1)_ii
    """
    inverse = np.linalg.inv(kernel + noise * np.eye(len(targets)))
    return targets - inverse @ targets / inverse.diagonal()
