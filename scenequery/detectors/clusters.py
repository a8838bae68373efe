"""The paper's detectors (section 5.1): unsupervised clusters, each with class probabilities."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.detectors.maps import PatchScorer
from scenequery.probability import log_odds, sigmoid

Arrays = dict[str, np.ndarray]

FEATURE_SETS = {"col64": slice(0, 64), "tex64": slice(64, 128), "coltex128": slice(0, 128)}
PAIRS = list(combinations(FEATURE_SETS, 2))

# An empty or tiny cluster falls back on the overall class shares, as if it held this many patches.
PRIOR_PATCHES = 5


@dataclass(frozen=True)
class ClusterSettings:
    most_clusters: int = 130
    components: int = 16
    sample_patches: int = 6000
    iterations: int = 25
    variance_floor: float = 5e-3
    temperature: float = 1.5


@dataclass(frozen=True)
class ClusterDetector(PatchScorer):
    """One mixture for each feature set.

    Its voices are each set alone, each pair (the purer cluster's vote counts), and first `pooled`,
    which joins all three and is the probability that the calibrated method uses.
    """

    kind: ClassVar[str] = "clusters"
    voices: ClassVar[tuple[str, ...]] = ("pooled", *FEATURE_SETS, *map("+".join, PAIRS))

    arrays: Arrays

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities of shape (images, patches, voices, concepts)."""
        patches = features.reshape(-1, features.shape[-1])
        votes, purity, soft_votes = {}, {}, []
        for name in FEATURE_SETS:
            classes = self.arrays[f"{name}.classes"]
            membership = _membership(self.arrays, name, patches)
            cluster = membership.argmax(axis=1)
            votes[name], purity[name] = classes[cluster], classes.max(axis=1)[cluster, None]
            soft_votes.append(membership @ classes)
        paired = [np.where(purity[a] >= purity[b], votes[a], votes[b]) for a, b in PAIRS]
        pooled = _pool(soft_votes, self.arrays["prior"])
        scores = np.stack([pooled, *votes.values(), *paired], axis=1)
        return scores.reshape(*features.shape[:2], *scores.shape[1:])


def fit_clusters(examples: Examples, settings: ClusterSettings, seed: int) -> ClusterDetector:
    """Cluster a sample of patches without labels, then count the classes in each cluster."""
    random = np.random.default_rng(seed)
    sample = examples.features(random.permutation(len(examples))[:512])
    sample = random.permutation(sample.reshape(-1, sample.shape[-1]))[: settings.sample_patches]
    prior = examples.present.sum(axis=(0, 1)) / examples.known.sum(axis=(0, 1)).clip(min=1)
    arrays = {"prior": prior.clip(1e-4, 1 - 1e-4)}
    for name, channels in FEATURE_SETS.items():
        mixture = _fit_mixture(sample[:, channels], settings, seed)
        arrays |= {f"{name}.{part}": array.astype(np.float32) for part, array in mixture.items()}
        present = known = np.zeros((len(mixture["offsets"]), len(prior)), np.float32)
        for rows in examples.batches():
            membership = _membership(arrays, name, examples.features(rows).reshape(-1, 128))
            present = present + membership.T @ examples.present[rows].reshape(-1, len(prior))
            known = known + membership.T @ examples.known[rows].reshape(-1, len(prior))
        arrays[f"{name}.classes"] = (present + PRIOR_PATCHES * prior) / (known + PRIOR_PATCHES)
    return ClusterDetector(arrays)


def _fit_mixture(histograms: np.ndarray, settings: ClusterSettings, seed: int) -> Arrays:
    """A Dirichlet-process mixture on principal components, as the terms of its log density."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    histograms = histograms.astype(np.float64)
    components = min(settings.components, len(histograms))
    axes = np.linalg.eigh(np.cov(histograms.T))[1][:, ::-1][:, :components]
    mixture = BayesianGaussianMixture(
        n_components=max(1, min(settings.most_clusters, len(histograms) // 20)),
        covariance_type="diag",
        reg_covar=settings.variance_floor,
        covariance_prior=np.full(components, settings.variance_floor),
        mean_precision_prior=0.01,
        max_iter=settings.iterations,
        init_params="k-means++",
        random_state=seed,
    )
    # Stopping early is intended. Folds run in threads, where catch_warnings is not safe.
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.mixture")
    mixture.fit(histograms @ axes)
    used = mixture.weights_ * len(histograms) >= 2
    means, precisions = mixture.means_[used], mixture.precisions_[used]
    offsets = np.log(mixture.weights_[used])
    offsets += (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2
    slopes = np.concatenate([means * precisions, -precisions / 2], axis=1).T
    return {
        "axes": axes,
        "slopes": slopes / settings.temperature,
        "offsets": offsets / settings.temperature,
    }


def _membership(arrays: Arrays, name: str, patches: np.ndarray) -> np.ndarray:
    """How far each patch belongs to each cluster of one feature set, shape (patches, clusters)."""
    points = patches[:, FEATURE_SETS[name]] @ arrays[f"{name}.axes"]
    density = np.concatenate([points, points * points], axis=1) @ arrays[f"{name}.slopes"]
    density += arrays[f"{name}.offsets"]
    density -= density.max(axis=1, keepdims=True)
    np.exp(np.maximum(density, -30, out=density), out=density)
    density /= density.sum(axis=1, keepdims=True)
    return density


def _pool(votes: list[np.ndarray], prior: np.ndarray) -> np.ndarray:
    """Add the sets' evidence. Colour and texture each count twice among the three, so halve it."""
    evidence = sum(log_odds(vote) - log_odds(prior) for vote in votes)
    return sigmoid(log_odds(prior) + evidence / 2)
