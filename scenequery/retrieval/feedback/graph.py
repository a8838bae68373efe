"""The default strategy: a Gaussian process that knows the shape of the collection.

Embeddings are smoothed along a nearest-neighbour graph, so that images in one cluster move
together and a label spreads through its cluster. The graph covers a shortlist of fixed size, and
the rest of the collection is ranked by a linear imitation of the shortlist's scores. Nothing is
prepared at indexing time.
"""

from functools import partial

import numpy as np

from scenequery.retrieval.estimates import directions
from scenequery.retrieval.feedback.rounds import Evidence, Round, as_points, best_rows, project

SHORTLIST = 1200
LEADERS = 800
"""The shortlist is the best-ranked images, and then a thinning sample of all the others."""
WATCHED = 100
"""The shortlist is drawn again when a tenth of this many best-ranked images lie outside it."""

NEIGHBOURS = 8
DIFFUSION = 0.95
DIFFUSION_STEPS = 7

# The kernel's three parts. The linear one lets a rare class reach positives outside its cluster.
LINEAR_SHARE, PLAIN_SHARE, GRAPH_SHARE = 0.3, 0.28, 0.42
PLAIN_SHARPNESS = 1.5
PRIOR_SCORE = -1.0
# A negative says less about its neighbours than a positive does.
POSITIVE_NOISE, NEGATIVE_NOISE = 0.15, 0.6

MOST_UNCERTAIN_SCORE, UNCERTAINTY_WIDTH = 0.15, 0.35
CONSIDERED = 128


class GraphStrategy:
    """Keeps its shortlist from round to round."""

    def __init__(self, embeddings: np.ndarray) -> None:
        self.embeddings = embeddings
        self._shortlist: _Shortlist | None = None

    def __call__(self, evidence: Evidence) -> Round:
        if len(self.embeddings) <= SHORTLIST:
            self._shortlist = self._shortlist or _Shortlist(
                self.embeddings, np.arange(len(self.embeddings))
            )
            process = _Process(self._shortlist, evidence)
            scores = process.scores
        else:
            process, scores = self._rank_large(evidence)
        return Round(np.tanh(scores), partial(self._ask, process, scores))

    def _rank_large(self, evidence: Evidence) -> tuple["_Process", np.ndarray]:
        process = self._shortlist and _Process(self._shortlist, evidence)
        positives = evidence.points[evidence.relevant].mean(axis=0)
        linear = project(self.embeddings, process.linear_imitation() if process else positives)
        if not process or np.isin(best_rows(linear, WATCHED), process.rows).mean() < 0.9:
            self._shortlist = _Shortlist(self.embeddings, _shortlist_rows(linear))
            process = _Process(self._shortlist, evidence)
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


class _Shortlist:
    """Some rows of the collection, each as a plain and as a smoothed unit vector."""

    def __init__(self, embeddings: np.ndarray, rows: np.ndarray) -> None:
        self.rows, self.points = rows, as_points(embeddings[rows])
        # Shrunk, since the mean of a handful of images would cancel what they share.
        self.centre = self.points.sum(axis=0) / (len(rows) + NEIGHBOURS)
        self.plain = directions(self.points - self.centre)
        self.smooth = _diffuse(self.plain)

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two vectors of any embeddings. A stranger takes after its nearest neighbours."""
        plain = directions(points - self.centre)
        cosines = plain @ self.plain.T
        nearest = np.argsort(-cosines, axis=1)[:, :NEIGHBOURS]
        closeness = np.take_along_axis(cosines, nearest, axis=1)
        pulled = np.einsum("nk,nkd->nd", _edge_weights(closeness), self.smooth[nearest])
        smooth = (1 - DIFFUSION) * plain + DIFFUSION * directions(pulled)
        listed = closeness[:, :1] > 0.999
        return plain, np.where(listed, self.smooth[nearest[:, 0]], directions(smooth))


class _Process:
    """Gaussian-process regression of the labels, as 1 and -1, over a shortlist."""

    def __init__(self, shortlist: _Shortlist, evidence: Evidence) -> None:
        self.shortlist, self.rows = shortlist, shortlist.rows
        labelled = shortlist.place(evidence.points)
        self._across = _kernel((shortlist.plain, shortlist.smooth), labelled)
        noise = np.where(evidence.relevant, POSITIVE_NOISE, NEGATIVE_NOISE)
        among = _kernel(labelled, labelled) + np.diag(noise)
        self._gain = self._across @ np.linalg.inv(among).astype(np.float32)
        surprise = np.where(evidence.relevant, 1, -1).astype(np.float32) - PRIOR_SCORE
        self.scores = PRIOR_SCORE + self._gain @ surprise

    def linear_imitation(self) -> np.ndarray:
        points = self.shortlist.points - self.shortlist.points.mean(axis=0)
        ridge = np.eye(points.shape[1], dtype=np.float32) * len(points) / 200
        return np.linalg.solve(points.T @ points + ridge, points.T @ self.scores)

    def most_informative(self, count: int, allowed: np.ndarray) -> np.ndarray:
        """Uncertain images, none of which would be settled by the answer to an earlier one."""
        uncertainty = np.cosh((self.scores - MOST_UNCERTAIN_SCORE) / UNCERTAINTY_WIDTH) ** -2.0
        pool = best_rows(uncertainty, max(count, CONSIDERED), allowed[self.rows])
        vectors = self.shortlist.plain[pool], self.shortlist.smooth[pool]
        covariance = _kernel(vectors, vectors) - self._gain[pool] @ self._across[pool].T
        variance, picks = covariance.diagonal().clip(min=1e-4), list[int]()
        for _ in range(min(count, len(pool))):
            worth = uncertainty[pool] * (covariance.diagonal() / variance) ** 4
            worth[picks] = -1
            picks.append(pick := int(worth.argmax()))
            column = covariance[pick]
            covariance = covariance - np.outer(column, column) / (column[pick] + POSITIVE_NOISE)
        return self.rows[pool[picks]]


def _kernel(a: tuple[np.ndarray, np.ndarray], b: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    plain, smooth = a[0] @ b[0].T, a[1] @ b[1].T
    return (
        LINEAR_SHARE * plain
        + PLAIN_SHARE * np.exp(PLAIN_SHARPNESS * (plain - 1))
        + GRAPH_SHARE * np.exp(smooth - 1)
    )


def _edge_weights(cosines: np.ndarray) -> np.ndarray:
    return cosines.clip(min=0.01) ** 3


def _diffuse(plain: np.ndarray) -> np.ndarray:
    """Approach the solution of (I - DIFFUSION * A) smooth = plain, for the neighbour graph A."""
    from scipy.sparse import csr_array

    count = len(plain)
    if count <= 2 * NEIGHBOURS:
        return plain
    cosines = plain @ plain.T
    np.fill_diagonal(cosines, -1)
    nearest = np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
    weights = _edge_weights(np.take_along_axis(cosines, nearest, axis=1))
    starts = np.arange(count + 1) * NEIGHBOURS
    edges = csr_array((weights.ravel(), nearest.ravel(), starts), shape=(count, count))
    edges = edges + edges.T
    scale = edges.sum(axis=1) ** -0.5
    graph = (edges * (DIFFUSION * scale[:, None]) * scale).tocsr()

    # Heavy-ball iteration needs a third of the steps of plain propagation.
    relaxation = np.float32(2 / (1 + (1 - DIFFUSION**2) ** 0.5))
    previous, smooth = np.zeros_like(plain), plain
    for _ in range(DIFFUSION_STEPS):
        previous, smooth = smooth, previous + relaxation * (graph @ smooth + plain - previous)
    return directions(smooth - smooth.mean(axis=0))


def _shortlist_rows(scores: np.ndarray) -> np.ndarray:
    """The leaders, then rows at geometrically growing ranks within an even sample of the rest."""
    sample = np.arange(0, len(scores), max(1, len(scores) // (20 * SHORTLIST)))
    leaders = best_rows(scores, LEADERS)
    rest = np.setdiff1d(sample, leaders)
    rest = rest[np.argsort(-scores[rest])]
    spare = SHORTLIST - LEADERS
    ranks = np.geomspace(spare / 4, len(rest) - spare + spare / 4, spare) - spare / 4
    return np.append(leaders, rest[ranks.astype(int) + np.arange(spare)])
