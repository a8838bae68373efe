"""The uncertainty-sampling chapter's learner, and the strategies that it compares or names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from scenequery.retrieval.feedback.rounds import (
    EMBEDDING_SCALE,
    Evidence,
    Round,
    as_points,
    best_rows,
    in_blocks,
    project,
)

SOFT_MARGIN = 10
COMMITTEE = 5
CONSIDERED = 200
"""Samplers that compare images with one another look at this many of the most promising."""
ROCCHIO_NEGATIVE = 0.5
PRESUMED_RELEVANT = 0.1
"""Until there is a negative example, this share of the collection is ranked above 0."""


@dataclass(frozen=True)
class Situation:
    embeddings: np.ndarray
    evidence: Evidence
    ranks: np.ndarray
    random: np.random.Generator

    @property
    def probability(self) -> np.ndarray:
        return (self.ranks + 1) / 2


Learner = Callable[[np.ndarray, Evidence], np.ndarray]
Sampler = Callable[[Situation, int, np.ndarray], np.ndarray]


def run_round(
    learner: Learner, sampler: Sampler, embeddings: np.ndarray, seed: int, evidence: Evidence
) -> Round:
    scores = learner(embeddings, evidence)
    ranks = scores / max(float(np.abs(scores).max()), 1e-9)
    random = np.random.default_rng([seed, len(evidence.relevant)])
    return Round(ranks, partial(sampler, Situation(embeddings, evidence, ranks, random)))


def svm(embeddings: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Section 5.3. The surest unlabelled positive and negative join in, for this round only."""
    points, relevant = evidence.points, evidence.relevant
    scores = rocchio(embeddings, evidence) if relevant.all() else _svm(embeddings, points, relevant)
    if len(relevant) == 1 or evidence.unlabelled.sum() < 2:
        return scores
    surest = [best_rows(sign * scores, 1, evidence.unlabelled)[0] for sign in (1, -1)]
    points = np.vstack([points, as_points(embeddings[surest])])
    return _svm(embeddings, points, np.append(relevant, [True, False]))


def rocchio(embeddings: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Query modification: move the query to the positives' mean and away from the negatives'."""
    points, relevant = evidence.points, evidence.relevant
    query = points[relevant].mean(axis=0)
    if not relevant.all():
        query -= ROCCHIO_NEGATIVE * points[~relevant].mean(axis=0)
    return _centred(project(embeddings, query))


def reweighting(embeddings: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Feature reweighting: a feature counts for more the better the positives agree on it."""
    positives = evidence.examples[evidence.relevant].astype(np.float32)
    centre, spread = positives.mean(axis=0), positives.std(axis=0)
    weights = 1 / (spread + spread.mean() + 1)
    return _centred(in_blocks(embeddings, lambda block: -np.square(block - centre) @ weights))


def most_probable(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    return best_rows(situation.probability, count, allowed)


def most_uncertain(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    """Nearest 0.5 first, which empties the chapter's 0.4-0.6 band before it goes outside."""
    return best_rows(-np.abs(situation.probability - 0.5), count, allowed)


def at_random(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    return best_rows(situation.random.random(len(allowed)), count, allowed)


def by_committee(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    """Where SVMs that each see half of the features vote most evenly."""
    rows = most_uncertain(situation, max(count, 5 * CONSIDERED), allowed)
    points, relevant = situation.evidence.points, situation.evidence.relevant
    if relevant.all() or not len(rows):
        return rows[:count]
    votes = np.zeros(len(rows))
    for _ in range(COMMITTEE):
        seen = situation.random.permutation(points.shape[1])[::2]
        votes += np.sign(_svm(situation.embeddings[rows][:, seen], points[:, seen], relevant))
    return rows[best_rows(-np.abs(votes), count)]


def probable_and_far(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    """Likely positives that resemble nothing labelled so far."""
    rows = most_probable(situation, max(count, CONSIDERED), allowed)
    likeness = (as_points(situation.embeddings[rows]) @ situation.evidence.points.T).max(axis=1)
    return rows[best_rows(situation.probability[rows] - likeness / 2, count)]


def as_a_group(situation: Situation, count: int, allowed: np.ndarray) -> np.ndarray:
    """Uncertain images that are unlike each other, so that no answer repeats another."""
    rows = most_uncertain(situation, max(count, CONSIDERED), allowed)
    points, certainty = as_points(situation.embeddings[rows]), np.abs(situation.ranks[rows])
    likeness, chosen = np.zeros(len(rows)), []
    for _ in range(min(count, len(rows))):
        chosen.append(pick := (certainty + likeness / 2).argmin())
        likeness = np.maximum(likeness, points @ points[pick])
        likeness[pick] = np.inf
    return rows[chosen]


def _svm(embeddings: np.ndarray, points: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """An RBF machine's decision values, by matrix products: `decision_function` is far slower."""
    from sklearn.svm import SVC

    gamma = 1 / max(float(points.var(axis=0).sum()), 1e-3) / 2
    machine = SVC(C=SOFT_MARGIN, gamma=gamma, class_weight="balanced").fit(points, relevant)
    vectors = machine.support_vectors_.astype(np.float32)
    weights, lengths = machine.dual_coef_[0].astype(np.float32), np.square(vectors).sum(axis=1)

    def decide(block: np.ndarray) -> np.ndarray:
        block /= EMBEDDING_SCALE
        distances = np.square(block).sum(axis=1)[:, None] - 2 * block @ vectors.T + lengths
        return np.exp(-gamma * distances) @ weights

    return in_blocks(embeddings, decide) + machine.intercept_[0]


def _centred(scores: np.ndarray) -> np.ndarray:
    return scores - np.quantile(scores, 1 - PRESUMED_RELEVANT)
