"""The standard normal distribution by table. Importing SciPy would double the time of a search."""

from math import erf

import numpy as np

_SCORES = np.linspace(-5, 5, 501)
_SHARES = np.array([(1 + erf(score / 2**0.5)) / 2 for score in _SCORES])


def normal_score(share: np.ndarray) -> np.ndarray:
    """The inverse of the distribution function; infinite at 0 and 1."""
    return np.interp(share, _SHARES, _SCORES, left=-np.inf, right=np.inf)


def bell(score: np.ndarray) -> np.ndarray:
    """The density, without its constant factor."""
    return np.exp(-0.5 * score * score)
