"""The standard normal distribution by table. Importing SciPy would double the time of a search."""

from math import erf

import numpy as np

_STEPS = 400
_SCORES = np.arange(-5 * _STEPS, 5 * _STEPS + 1) / _STEPS
_SHARES = np.array([(1 + erf(score / 2**0.5)) / 2 for score in _SCORES.tolist()])
_ROUNDED = _SHARES.round(6).astype(np.float32)


def normal_share(score: np.ndarray) -> np.ndarray:
    """The distribution function, to within 0.0005."""
    return _ROUNDED.take((score * _STEPS + (5 * _STEPS + 0.5)).astype(np.int32), mode="clip")


def normal_score(share: np.ndarray) -> np.ndarray:
    """Its inverse; infinite at 0 and 1."""
    return np.interp(share, _SHARES, _SCORES, left=-np.inf, right=np.inf)


def bell(score: np.ndarray) -> np.ndarray:
    """The density, without its constant factor."""
    return np.exp(-0.5 * score * score)


def density(score: np.ndarray) -> np.ndarray:
    return bell(score) / np.sqrt(2 * np.pi)
