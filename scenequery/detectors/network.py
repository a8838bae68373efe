"""A small network from patch vectors to one probability per patch and concept.

The first layer sees a patch and its position. The second sees that patch, the mean of its
neighbourhood and the mean of its image. Each concept has its own sigmoid, so concepts may overlap.
It is trained here because scikit-learn's MLP has neither that context nor unknown labels.
"""

from dataclasses import dataclass
from functools import cache
from math import isqrt
from typing import ClassVar

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.detectors.maps import PatchScorer
from scenequery.probability import sigmoid

Arrays = dict[str, np.ndarray]

BATCH_IMAGES = 8
SCALING_IMAGES = 256


@dataclass(frozen=True)
class NetworkSettings:
    hidden: int = 192
    epochs: int = 60
    least_steps: int = 400
    learning_rate: float = 0.006
    weight_decay: float = 0.1
    feature_dropout: float = 0.2
    hidden_dropout: float = 0.1


@dataclass(frozen=True)
class NetworkDetector(PatchScorer):
    kind: ClassVar[str] = "network"
    voices: ClassVar[tuple[str, ...]] = ("network",)

    arrays: Arrays

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Probabilities of shape (images, patches, 1, concepts)."""
        return sigmoid(_forward(self.arrays, features)[-1])[:, :, None]


def fit_network(examples: Examples, settings: NetworkSettings, seed: int) -> NetworkDetector:
    """Minimise cross-entropy against each patch's pixel shares, with AdamW."""
    random = np.random.default_rng(seed)
    sample = examples.features(random.permutation(len(examples))[:SCALING_IMAGES])
    mean, deviation = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
    # The floor keeps a channel that is nearly constant in training from being blown up in use.
    scale = 1 / np.maximum(deviation, 0.1 * np.median(deviation) + 1e-3)
    weights = _initial_weights(len(mean), settings.hidden, examples.present.shape[2], random)
    optimiser = _AdamW(weights, settings.weight_decay)

    steps = max(settings.least_steps, settings.epochs * len(examples) // BATCH_IMAGES)
    passes = -(-steps * BATCH_IMAGES // len(examples))
    order = np.concatenate([random.permutation(len(examples)) for _ in range(passes)])
    for step, rows in enumerate(order[: steps * BATCH_IMAGES].reshape(steps, BATCH_IMAGES)):
        features = examples.features(rows)
        features -= mean
        features *= scale * _dropout(len(mean), settings.feature_dropout, random)
        kept = _dropout(settings.hidden, settings.hidden_dropout, random)
        slopes = gradients(weights, features, examples.present[rows], examples.known[rows], kept)
        progress = (step + 1) / steps
        schedule = min(progress / 0.1, 1) * (1 + np.cos(np.pi * progress)) / 2
        optimiser.step(slopes, settings.learning_rate * float(schedule))

    weights["input"] *= scale[:, None]
    weights["input_bias"] -= mean @ weights["input"]
    return NetworkDetector(weights)


def gradients(
    weights: Arrays, features: np.ndarray, present: np.ndarray, known: np.ndarray, kept: np.ndarray
) -> Arrays:
    """Back-propagate the mean cross-entropy over known pixels."""
    first, second, logits = _forward(weights, features, kept)
    patches = features.shape[1]
    d_logits = (sigmoid(logits) * known - present) / logits.size
    d_second = times(d_logits, weights["output"].T) * (second > 0)
    d_near = neighbourhood_means(patches).T @ d_second
    d_whole = d_second.sum(axis=1)
    d_first = times(d_second, weights["own"].T) + times(d_near, weights["near"].T)
    d_first += (d_whole @ weights["whole"].T / patches)[:, None]
    d_first *= kept
    d_first *= first > 0
    d_place = d_first.sum(axis=0)
    return {
        "input": _outer(features, d_first),
        "position": positions(patches).T @ d_place,
        "input_bias": d_place.sum(axis=0),
        "own": _outer(first, d_second),
        "near": _outer(first, d_near),
        "whole": first.mean(axis=1).T @ d_whole,
        "context_bias": d_whole.sum(axis=0),
        "output": _outer(second, d_logits),
        "output_bias": d_logits.sum(axis=(0, 1)),
    }


@cache
def neighbourhood_means(patches: int) -> np.ndarray:
    """The matrix that averages each patch with the up to eight that touch it."""
    span = np.arange(isqrt(patches))
    near = np.abs(span[:, None] - span) <= 1
    touching = np.kron(near, near)
    return (touching / touching.sum(axis=1, keepdims=True)).astype(np.float32)


def _forward(
    weights: Arrays, features: np.ndarray, kept: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    patches = features.shape[1]
    first = times(features, weights["input"])
    first += positions(patches) @ weights["position"] + weights["input_bias"]
    np.maximum(first, 0, out=first)
    if kept is not None:
        first *= kept
    second = times(first, weights["own"])
    second += neighbourhood_means(patches) @ times(first, weights["near"])
    second += (first.mean(axis=1) @ weights["whole"] + weights["context_bias"])[:, None]
    np.maximum(second, 0, out=second)
    return first, second, times(second, weights["output"]) + weights["output_bias"]


@cache
def positions(patches: int) -> np.ndarray:
    """Height, and distance from the middle each way. Left and right are alike."""
    span = np.linspace(-1.5, 1.5, isqrt(patches), dtype=np.float32)
    row, column = np.repeat(span, len(span)), np.tile(span, len(span))
    return 2 * np.stack([row, row**2 - 1, column**2 - 1], axis=1)


def times(batch: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """batch @ matrix, as one large product and not one for each image."""
    return (batch.reshape(-1, batch.shape[-1]) @ matrix).reshape(*batch.shape[:-1], -1)


def _outer(inputs: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return inputs.reshape(-1, inputs.shape[-1]).T @ slopes.reshape(-1, slopes.shape[-1])


def _dropout(channels: int, rate: float, random: np.random.Generator) -> np.ndarray:
    """One mask for all of an image's patches; otherwise neighbours would fill in the gaps."""
    return (random.random((BATCH_IMAGES, 1, channels)) >= rate) / np.float32(1 - rate)


def _initial_weights(
    channels: int, hidden: int, concepts: int, random: np.random.Generator
) -> Arrays:
    def layer(inputs: int, outputs: int, fan_in: int) -> np.ndarray:
        return (random.uniform(-1, 1, (inputs, outputs)) / fan_in**0.5).astype(np.float32)

    context = hidden // 2
    return {
        "input": layer(channels, hidden, channels),
        "position": layer(3, hidden, channels),
        "input_bias": np.zeros(hidden, np.float32),
        **{name: layer(hidden, context, hidden) for name in ("own", "near", "whole")},
        "context_bias": np.zeros(context, np.float32),
        "output": layer(context, concepts, context),
        "output_bias": np.full(concepts, -2, np.float32),
    }


class _AdamW:
    """Loshchilov and Hutter (2019). Updates the weights in place."""

    def __init__(self, weights: Arrays, decay: float) -> None:
        self.weights, self.decay, self.steps = weights, decay, 0
        self.means = {name: np.zeros_like(array) for name, array in weights.items()}
        self.squares = {name: np.zeros_like(array) for name, array in weights.items()}

    def step(self, slopes: Arrays, rate: float) -> None:
        self.steps += 1
        unbiased_rate = rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for name, slope in slopes.items():
            mean, square, weight = self.means[name], self.squares[name], self.weights[name]
            # The tiny terms keep a dead unit's averages out of the slow subnormal range.
            mean += 0.1 * (slope - mean) + 1e-20
            square += 0.001 * (slope * slope - square) + 1e-30
            weight *= 1 - rate * self.decay
            weight -= unbiased_rate * mean / (np.sqrt(square) + 1e-8)
