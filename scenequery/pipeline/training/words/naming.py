"""Adding words to a built-in model by name, from what the teacher sees in the user's photos.

Only a direction is fitted for each word, so the model keeps its other words, and every index that
the built-in model made serves it as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from scenequery.detectors.maps import LEVELS
from scenequery.detectors.word_head import WORD_ARRAYS, WordHead, averaging
from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.model import BUILT_IN, Model
from scenequery.pipeline.training.fit import source_names
from scenequery.pipeline.training.plan import Trained
from scenequery.pipeline.training.words.course import photo_folds
from scenequery.pipeline.training.words.exams import (
    LEAST_PHOTOS,
    Agreement,
    agreement_with,
)
from scenequery.pipeline.training.words.labeller import Labeller, Labels
from scenequery.pipeline.training.words.labeller_file import load_labeller
from scenequery.pipeline.training.words.study import LOOKS, labels_of, study
from scenequery.pipeline.workers import Progress, map_in_threads
from scenequery.probability import sigmoid

PRIOR_PATCHES = 30.0
"""How firmly a direction is held to the one that the word's text suggests."""
TEXT_RIDGE = 0.05


def train_by_name(config: TrainConfig, paths: Sequence[Path], progress: Progress) -> Trained:
    base = Model.load(BUILT_IN[config.preset])
    asked = list(dict.fromkeys(base.lexicon.meaning(name) or name for name in config.words))
    names = [name for name in asked if name not in base.measured]
    masked = ", ".join(name for name in asked if name not in names)
    notes = [f"People's masks taught these better than the teacher can: {masked}."] * bool(masked)
    if not names:
        raise SceneQueryError(f"{notes[0]} The built-in model has them already.")
    labeller = load_labeller(names)
    photos = study(paths, list(dict.fromkeys([base.extractor, LOOKS])), progress)
    labels = labels_of(photos.paths, labeller, progress)
    features, words = photos.features[base.extractor], labeller.vocabulary.columns_of(names)
    folds = photo_folds(features.embeddings, config.folds, config.seed)
    probe = _Probe(base, base.encode(features).codes)

    def learn(pair: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return probe.cross_fit(_shares(labels, pair[0]), pair[1], folds)

    pairs = list(zip(words, _guessed(base, labeller, words), strict=True))
    weights, coverage = map(
        np.array, zip(*map_in_threads(learn, pairs, "Training", progress), strict=True)
    )
    agreement = agreement_with(labels, words, coverage.T)
    failures = [_failure(n, agreement, w) for w, n in enumerate(names) if not agreement.passed[w]]
    if not agreement.passed.any():
        raise SceneQueryError(" ".join(failures))
    quality = {n: agreement.quality(w) for w, n in enumerate(names) if agreement.passed[w]}
    model = _with_words(base, list(quality), weights[agreement.passed])
    about = (
        f"{config.card.strip()} The built-in {config.preset} model, with words that were trained "
        f"on model-labelled photos: {', '.join(quality)}. {base.card['about']}"
    )
    card = base.card | {
        "about": about.strip(),
        "sources": [*source_names(config.photos), *base.card["sources"]],
        "images": base.card["images"] + len(photos),
        "model_labelled_images": base.card["model_labelled_images"] + len(photos),
        "quality": base.card["quality"] | quality,
    }
    return Trained(replace(model, card=card), len(photos), photos.skipped, notes + failures)


class _Probe:
    """Logistic regression on the segments of some photos. Weights end with the offset."""

    def __init__(self, model: Model, codes: Sequence[bytes]) -> None:
        centres, scale, rows = _head(model).unpack(codes, model.patches)
        vectors = np.column_stack([centres * scale[:, None], np.ones(len(scale))])
        self.vectors = vectors.reshape(len(codes), -1, vectors.shape[1])
        self.members = averaging(rows % self.vectors.shape[1]) > 0
        self.sizes = self.members.sum(axis=2)

    def cross_fit(
        self, shares: np.ndarray, prior: np.ndarray, folds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights from all the photos, and each photo's coverage from the other folds'."""
        present, coverage = (self.members * shares[:, None]).sum(axis=2), np.zeros(len(shares))
        for held in folds == np.unique(folds)[:, None]:
            chance = sigmoid(self.vectors[held] @ self._fit(present, prior, ~held))
            coverage[held] = (chance * self.sizes[held]).sum(axis=1) / shares.shape[1]
        return self._fit(present, prior, folds >= 0), coverage

    def _fit(self, present: np.ndarray, prior: np.ndarray, rows: np.ndarray) -> np.ndarray:
        vectors = self.vectors[rows].reshape(-1, len(prior))
        shown, sizes = present[rows].ravel(), self.sizes[rows].ravel()
        stiffness = PRIOR_PATCHES * np.append(np.ones(len(prior) - 1), 0.02)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, pull = vectors @ weights, stiffness * (weights - prior)
            value = sizes @ np.logaddexp(0, logits) - shown @ logits + pull @ (weights - prior) / 2
            return value, (sizes * sigmoid(logits) - shown) @ vectors + pull

        return minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def _shares(labels: Labels, word: int) -> np.ndarray:
    """Shape (photos, patches)."""
    shares, found = np.zeros(labels.levels[:, 0].shape), np.nonzero(labels.words == word)
    shares[found[0]] = labels.levels[found] / LEVELS
    return shares


def _guessed(base: Model, labeller: Labeller, words: list[int]) -> np.ndarray:
    """Weights from text alone, by ridge regression over the words that the model has."""
    arrays, text = _head(base).arrays, labeller.text.numpy().astype(float)
    text /= np.linalg.norm(text, axis=1, keepdims=True)
    known = text[labeller.vocabulary.columns_of(base.concepts)]
    weights, centre = np.column_stack([arrays["directions"], arrays["offsets"]]), known.mean(axis=0)
    gram = (known - centre).T @ (known - centre) + TEXT_RIDGE * np.eye(len(centre))
    reading = np.linalg.solve(gram, (known - centre).T @ weights)
    guessed = (text[words] - centre) @ reading + weights.mean(axis=0)
    names, own = labeller.vocabulary.names, dict(zip(base.concepts, weights, strict=True))
    return np.array([own.get(names[w], guess) for w, guess in zip(words, guessed, strict=True)])


def _with_words(base: Model, names: list[str], weights: np.ndarray) -> Model:
    """A word that the model has keeps its place and its kin. A new one may overlap any other."""
    concepts, arrays = list(dict.fromkeys([*base.concepts, *names])), _head(base).arrays
    new = np.arange(len(base.concepts), len(concepts))
    grown = {
        name: np.concatenate([arrays[name], np.zeros_like(arrays[name][new * 0])])
        for name in WORD_ARRAYS
    }
    rows = [concepts.index(name) for name in names]
    grown["lineage"][new] = new[:, None]
    grown["directions"][rows], grown["offsets"][rows] = weights[:, :-1], weights[:, -1]
    featured = list(dict.fromkeys([*base.featured, *names]))
    return replace(base, concepts=concepts, featured=featured, detector=WordHead(arrays | grown))


def _failure(name: str, agreement: Agreement, word: int) -> str:
    if (photos := agreement.photos[word]) < LEAST_PHOTOS:
        reason = f"the teacher sees it in {photos} of the photos, and it needs {LEAST_PHOTOS}"
    else:
        reason = (
            f"its agreement is {agreement.precision[word]:.2f}, under {agreement.needed[word]:.2f}"
        )
    return f"{name!r} was not learned: {reason}. Add photos of it, or paint it."


def _head(model: Model) -> WordHead:
    if not isinstance(model.detector, WordHead):
        raise SceneQueryError("The built-in model has been replaced. Install scenequery again.")
    return model.detector
