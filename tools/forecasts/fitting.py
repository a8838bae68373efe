"""One image's errors by maximum likelihood, and then shared errors by how good the ranges are."""

from dataclasses import astuple, fields, replace

import numpy as np
from scipy.optimize import minimize

from scenequery.retrieval.calibrated.cells import TRACE, Cells, Distributions
from scenequery.retrieval.calibrated.drift import Cases, Drift
from scenequery.retrieval.calibrated.error_model import ErrorModel, ImageErrors, SharedErrors
from scenequery.retrieval.calibrated.error_table import angle_of
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.means import unlabelled_means, within_scenes
from scenequery.retrieval.calibrated.outlook import look_ahead
from scenequery.retrieval.calibrated.worlds import cause_draws, simulate
from scenequery.retrieval.estimates import even_sample
from scenequery.retrieval.normal import normal_share
from tools.forecasts.pairs import Pair

BIN = 0.08
"""The width of the angle's bins, whose chances the likelihood scores."""
OBSERVATIONS_A_PAIR = 1200
QUERIES_A_PAIR = 14
CANDIDATES, ELITE = 60, 8
SCALES = {"peer_images": 30, "by_novelty": 5, "by_hesitancy": 5, "by_weakness": 3, "miss_size": 0.1}
MEAN_DRIFTS = np.geomspace(0.1, 100, 100)
MISS_RATE = 0.1
LIMITS = {
    "phantom_absent": (0, 1),
    "miss_size": (0.05, 1),
    "peer_images": (0.5, 100),
    "rarity": (0, 1),
}


def fit_image_errors(pairs: list[Pair], start: ErrorModel) -> ImageErrors:
    parts, truths, weights = zip(*(_observations(pair, start) for pair in pairs), strict=True)
    cells, weight = Cells.joined(parts), np.concatenate(weights) / len(pairs)
    bins = np.floor((angle_of(np.concatenate(truths)) - TRACE) / BIN)
    low, high = TRACE + BIN * bins.clip(min=0), TRACE + BIN * (bins.clip(min=-1) + 1)
    scales = np.array([SCALES.get(field.name, 1) for field in fields(ImageErrors)])

    def loss(numbers: np.ndarray) -> float:
        below = Distributions(cells, ImageErrors(*(numbers * scales).tolist())).below
        chance = np.where(high < np.pi / 2, below(high), 1) - below(low) * (bins >= 0)
        return -100 * float(weight @ np.log(chance.clip(min=0) + 1e-5))

    limits = [LIMITS.get(field.name, (-12, 12)) for field in fields(ImageErrors)]
    options = {"eps": 2e-3, "ftol": 1e-8, "maxiter": 25}
    bounds, first = np.array(limits) / scales[:, None], astuple(start.image) / scales
    best = minimize(loss, first, method="L-BFGS-B", bounds=bounds, options=options)
    print(f"Log loss {best.fun:.2f}")
    return ImageErrors(*(best.x * scales).round(3).tolist())


def _observations(pair: Pair, errors: ErrorModel) -> tuple[Cells, np.ndarray, np.ndarray]:
    """A weighted sample, which spends little on images that rightly show nothing."""
    beliefs = [subject.belief(errors) for subject in pair.subjects]
    cells = Cells.joined([belief.cells.subset(belief.places) for belief in beliefs])
    truth = np.concatenate([subject.truth for subject in pair.subjects])
    dull = (cells.angle < TRACE / 2) & (truth < 0.01)
    strata = np.flatnonzero(dull), np.flatnonzero(~dull)
    kept = [
        rows[even_sample(len(rows), OBSERVATIONS_A_PAIR // n)]
        for rows, n in zip(strata, (4, 1), strict=True)
    ]
    weights = [np.full(len(k), len(s) / max(len(k), 1)) for s, k in zip(strata, kept, strict=True)]
    rows = np.concatenate(kept)
    return cells.subset(rows), truth[rows], np.concatenate(weights) / len(strata[1])


class RangeScores:
    """Each pair's interval score (Gneiting and Raftery, 2007) under shared errors that are drawn
    around `centre`. They are measured once, and then serve any choice of pairs."""

    def __init__(self, pairs: list[Pair], centre: ErrorModel, seed: int = 0) -> None:
        numbers = np.log(astuple(centre.shared))
        steps = np.random.default_rng(seed).normal(0, 0.6, (CANDIDATES // 2, len(numbers)))
        self.logs = numbers + np.vstack([steps, -steps])
        candidates = [SharedErrors(*np.exp(logs)) for logs in self.logs]
        self.scores = {pair: _scores(pair, centre, candidates) for pair in pairs}

    def best(self, pairs: list[Pair]) -> SharedErrors:
        """One step of the cross-entropy method: the mean of the best candidates."""
        ranked = np.mean([self.scores[pair] for pair in pairs], axis=0).argsort()
        return SharedErrors(*np.exp(self.logs[ranked[:ELITE]].mean(axis=0)).round(4).tolist())


def _scores(pair: Pair, errors: ErrorModel, candidates: list[SharedErrors]) -> np.ndarray:
    queries = [(subject, interval) for subject in pair.subjects for interval in subject.intervals]
    scores = []
    for subject, interval in (queries[n] for n in even_sample(len(queries), QUERIES_A_PAIR)):
        inquiry = Inquiry.within(subject.belief(errors), interval)
        ranking = look_ahead(inquiry).ranking
        rows, joint = ranking.stand_ins, ranking.f1.argmax()
        cases = Cases.of(inquiry.chance[rows], inquiry.shortfall(rows), inquiry.groups[rows])
        # The usual cut counts twice, beside one for precision and one for recall.
        cuts = [joint, joint, joint // 2, np.argmax(ranking.recall > 0.93), -1]
        hits = interval.holds(subject.truth)[ranking.order].cumsum()[ranking.cuts[cuts] - 1]
        actual = np.append(hits[:3] / ranking.cuts[cuts[:3]], hits[[0, 1, 3]] / hits[-1])
        risk = inquiry.risk()
        for shared in candidates:
            drift = Drift.expected(shared, risk)
            worlds = simulate(ranking.cuts, normal_share(drift.scores(cases, cause_draws())))
            worlds = replace(worlds, cuts=worlds.cuts[cuts], hits=worlds.hits[cuts])
            figures = np.sort(np.vstack([worlds.precision[:3], worlds.recall[[0, 1, 3]]]))
            low, high = figures[:, len(figures.T) // 20 - 1], figures[:, -len(figures.T) // 20]
            outside = np.maximum(low - actual, actual - high).clip(min=0)
            scores.append(np.mean(high - low + 2 / MISS_RATE * outside))
    return np.reshape(scores, (-1, len(candidates))).mean(axis=0)


def fit_scene_share(pairs: list[Pair], errors: ErrorModel) -> float:
    """The mean product of two tiles' errors in one scene, over that of their deviations."""
    shares = []
    for subject in (subject for pair in pairs for subject in pair.subjects):
        if subject.scenes is not None:
            each = unlabelled_means(subject.belief(errors), np.arange(len(subject.truth)))
            found, most = (
                within_scenes(values, 0 * subject.scenes, subject.scenes)
                for values in (subject.truth - each.mean, np.sqrt(each.spread))
            )
            shares.append(found / most)
    return round(float(np.mean(shares)), 2)


def fit_mean_drift(pairs: list[Pair], errors: ErrorModel) -> float:
    """The least under which the intervals of means hold nine times in ten."""
    needed = []
    for subject in (subject for pair in pairs for subject in pair.subjects if subject.intervals):
        whole, truth = np.zeros(len(subject.truth), int), subject.truth.mean()
        none, one = (
            unlabelled_means(subject.belief(replace(errors, mean_drift=d)), whole, subject.scenes)
            for d in (0, 1)
        )
        variances = none.variance + MEAN_DRIFTS * (one.variance - none.variance)
        low, high = replace(none, variance=variances).intervals()
        needed.append(
            MEAN_DRIFTS[np.append(((low <= truth) & (truth <= high))[:-1], True).argmax()]
        )
    return round(float(np.quantile(needed, 0.9)), 2)
