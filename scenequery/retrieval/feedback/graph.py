"""The default strategy: a Gaussian process that knows the shape of the collection.

It covers a shortlist of fixed size, and the rest of the collection is ranked by a linear imitation
of the shortlist's scores. Nothing is prepared at indexing time.
"""

from functools import partial

import numpy as np

from scenequery.retrieval.estimates import directions
from scenequery.retrieval.feedback.doubt import doubts
from scenequery.retrieval.feedback.rounds import Evidence, Gists, Round, best_rows, project
from scenequery.retrieval.feedback.settings import Settings
from scenequery.retrieval.feedback.shortlist import SHORTLIST, Shortlist, shortlist_rows

WATCHED = 100
"""Another shortlist is drawn when a tenth of this many best-ranked images lie outside the first."""

# The kernel's parts sum to 1. The linear one lets a rare class reach positives in other clusters.
LINEAR_SHARE, PLAIN_SHARE, GRAPH_SHARE = 0.3, 0.28, 0.42
PLAIN_SHARPNESS = 1.5

CONSIDERED = 128
USUAL_DEVIATION = 0.7


class GraphStrategy:
    """A round depends on its evidence alone, so that taking a label back restores the last one."""

    def __init__(
        self, embeddings: np.ndarray, gists: Gists | None = None, settings: Settings | None = None
    ) -> None:
        self.embeddings, self.gists, self.settings = embeddings, gists, settings or Settings()
        self._first: tuple[bytes, Shortlist] | None = None

    def __call__(self, evidence: Evidence) -> Round:
        process = _Process(self._first_shortlist(evidence), evidence, self.settings)
        scores = process.scores
        if len(self.embeddings) > SHORTLIST:
            process, scores = self._rank_large(process, evidence)
        return Round(np.tanh(scores), partial(self._ask, process, scores), process.doubts)

    def _first_shortlist(self, evidence: Evidence) -> Shortlist:
        """Drawn by the queries, or without any by the rows' order: no label changes it."""
        size = len(self.embeddings)
        queries = evidence.points[: evidence.queries if size > SHORTLIST else 0]
        if self._first is None or self._first[0] != queries.tobytes():
            rows = np.arange(size)
            if size > SHORTLIST:
                merit = project(self.embeddings, queries.mean(axis=0)) if len(queries) else -rows
                rows = shortlist_rows(merit)
            self._first = queries.tobytes(), self._shortlist(rows)
        return self._first[1]

    def _shortlist(self, rows: np.ndarray) -> Shortlist:
        gists = self.gists(rows) if self.gists else None
        return Shortlist(rows, self.embeddings[rows], gists, self.settings.gist_share)

    def _rank_large(self, process: "_Process", evidence: Evidence) -> tuple["_Process", np.ndarray]:
        linear = project(self.embeddings, process.shortlist.linear_imitation(process.scores))
        if np.isin(best_rows(linear, WATCHED), process.rows).mean() < 0.9:
            shortlist = self._shortlist(shortlist_rows(linear))
            process = _Process(shortlist, evidence, self.settings)
        # Put the others on the shortlist's scale: the same rank gets the same score.
        ends = np.quantile([linear[process.rows], process.scores], [0.02, 0.9], axis=1)
        slope = (ends[1, 1] - ends[0, 1]) / max(ends[1, 0] - ends[0, 0], 1e-6)
        scores = linear * np.float32(slope) + np.float32(ends[0, 1] - slope * ends[0, 0])
        scores[process.rows] = process.scores
        return process, scores

    @staticmethod
    def _ask(
        process: "_Process", scores: np.ndarray, count: int, allowed: np.ndarray
    ) -> np.ndarray:
        rows = process.most_informative(count, allowed)
        if len(rows) < count:
            allowed = allowed.copy()
            allowed[rows] = False
            rows = np.append(rows, best_rows(-np.abs(scores), count - len(rows), allowed))
        return rows


class _Process:
    """Gaussian-process regression of the labels, as 1 and -1, over a shortlist."""

    def __init__(self, shortlist: Shortlist, evidence: Evidence, settings: Settings) -> None:
        self.shortlist, self.rows, self.settings = shortlist, shortlist.rows, settings
        labelled = shortlist.place(points := shortlist.points_of(evidence.points))
        among = _kernel(labelled, labelled)
        self.doubts = doubts(among, evidence, settings)
        surplus = -float(evidence.signs.sum()) - settings.scarce_from
        self._scarcity = min(max(surplus / settings.scarce_over, 0), 1)

        self._across = _kernel((shortlist.plain, shortlist.smooth), labelled)
        inverse = np.linalg.inv(among + np.diag(self._noise(evidence.relevant)))
        self._gain = self._across @ inverse.astype(np.float32)
        # The prior leans towards the positives' mean, the more so the scarcer they are.
        [towards] = directions((evidence.relevant * (1 - self.doubts))[None] @ points)
        lean = self._scarcity * settings.scarce_pull * towards
        surprise = evidence.signs - settings.prior_score - points @ lean
        self.scores = settings.prior_score + shortlist.points @ lean + self._gain @ surprise

    def most_informative(self, count: int, allowed: np.ndarray) -> np.ndarray:
        """Uncertain images, none of which would be settled by the answer to an earlier one."""
        settings = self.settings
        sought = settings.asked_score + self._scarcity * settings.scarce_asked_score
        variety = settings.variety + self._scarcity * settings.scarce_variety
        deviation = np.sqrt((1 - (self._gain * self._across).sum(axis=1)).clip(min=0))
        hoped = self.scores + self._scarcity * settings.scarce_hope * (deviation - USUAL_DEVIATION)
        uncertainty = np.cosh((hoped - sought) / settings.asked_width) ** -2.0
        pool = best_rows(uncertainty, max(count, CONSIDERED), allowed[self.rows])
        vectors = self.shortlist.plain[pool], self.shortlist.smooth[pool]
        covariance = _kernel(vectors, vectors) - self._gain[pool] @ self._across[pool].T
        variance, picks = covariance.diagonal().clip(min=1e-4), list[int]()
        for _ in range(min(count, len(pool))):
            worth = uncertainty[pool] * (covariance.diagonal().clip(min=0) / variance) ** variety
            worth[picks] = -1
            picks.append(pick := int(worth.argmax()))
            column = covariance[pick]
            settled = np.outer(column, column) / (column[pick] + settings.positive_noise)
            covariance = covariance - settled
        return self.rows[pool[picks]]

    def _noise(self, relevant: np.ndarray) -> np.ndarray:
        settings = self.settings
        negative = settings.negative_noise + self._scarcity * settings.scarce_noise
        usual = np.where(relevant, settings.positive_noise, negative)
        return usual + settings.doubt_discount * self.doubts


def _kernel(a: tuple[np.ndarray, np.ndarray], b: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    plain, smooth = a[0] @ b[0].T, a[1] @ b[1].T
    return (
        LINEAR_SHARE * plain
        + PLAIN_SHARE * np.exp(PLAIN_SHARPNESS * (plain - 1))
        + GRAPH_SHARE * np.exp(smooth - 1)
    )
