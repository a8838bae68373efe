"""Between probabilities and their log odds, for all three stages."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Written with tanh, which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def log_odds(probability: np.ndarray) -> np.ndarray:
    probability = probability.clip(1e-5, 1 - 1e-5)
    return np.log(probability / (1 - probability))
