"""The part of a collection that the default strategy knows the shape of.

Embeddings are smoothed along a nearest-neighbour graph, so that images in one cluster move
together and a label spreads through its cluster.
"""

from functools import cached_property

import numpy as np

from scenequery.retrieval.estimates import directions
from scenequery.retrieval.feedback.rounds import as_points, best_rows

SHORTLIST = 1200
LEADERS = 800
"""The shortlist is the best-ranked images, and then a thinning sample of all the others."""

NEIGHBOURS = 8
DIFFUSION = 0.95
DIFFUSION_STEPS = 7


class Shortlist:
    """Some rows of the collection, each as a plain and as a smoothed unit vector."""

    def __init__(
        self, rows: np.ndarray, embeddings: np.ndarray, gists: np.ndarray | None, gist_share: float
    ) -> None:
        self.rows, self._looks, self._gist_share = rows, as_points(embeddings), gist_share
        self._gists = None if gists is None else directions(gists - _shrunk_mean(gists))
        self.points = self._joined(self._looks, self._gists)
        self.centre = _shrunk_mean(self.points)
        self.plain = directions(self.points - self.centre)
        self.smooth = _diffuse(self.plain)

    def points_of(self, looks: np.ndarray) -> np.ndarray:
        """Any embeddings, joined with gists. A stranger's is guessed from its embedding."""
        if self._gists is None:
            return looks
        cosines = directions(looks) @ directions(self._looks).T
        guessed = (looks - self._looks.mean(axis=0)) @ self.linear_imitation(self._gists)
        listed = cosines.max(axis=1, keepdims=True) > 0.999
        return self._joined(looks, np.where(listed, self._gists[cosines.argmax(axis=1)], guessed))

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two vectors of any points. A stranger takes after its nearest neighbours."""
        plain = directions(points - self.centre)
        cosines = plain @ self.plain.T
        nearest = np.argsort(-cosines, axis=1)[:, :NEIGHBOURS]
        closeness = np.take_along_axis(cosines, nearest, axis=1)
        pulled = np.einsum("nk,nkd->nd", _edge_weights(closeness), self.smooth[nearest])
        smooth = (1 - DIFFUSION) * plain + DIFFUSION * directions(pulled)
        listed = closeness[:, :1] > 0.999
        return plain, np.where(listed, self.smooth[nearest[:, 0]], directions(smooth))

    def linear_imitation(self, scores: np.ndarray) -> np.ndarray:
        """The direction along which the shortlist's embeddings best follow these scores."""
        return self._ridge @ scores

    def _joined(self, looks: np.ndarray, gists: np.ndarray | None) -> np.ndarray:
        share = self._gist_share
        return (
            looks if gists is None else np.hstack([(1 - share) ** 0.5 * looks, share**0.5 * gists])
        )

    @cached_property
    def _ridge(self) -> np.ndarray:
        points = self._looks - self._looks.mean(axis=0)
        penalty = np.eye(points.shape[1], dtype=np.float32) * len(points) / 200
        return np.linalg.inv(points.T @ points + penalty) @ points.T


def shortlist_rows(scores: np.ndarray) -> np.ndarray:
    """The leaders, then rows at geometrically growing ranks within an even sample of the rest."""
    sample = np.arange(0, len(scores), max(1, len(scores) // (20 * SHORTLIST)))
    leaders = best_rows(scores, LEADERS)
    rest = np.setdiff1d(sample, leaders)
    rest = rest[np.argsort(-scores[rest])]
    spare = SHORTLIST - LEADERS
    ranks = np.geomspace(spare / 4, len(rest) - spare + spare / 4, spare) - spare / 4
    return np.append(leaders, rest[ranks.astype(int) + np.arange(spare)])


def _shrunk_mean(vectors: np.ndarray) -> np.ndarray:
    """The full mean of a handful of images would cancel what they share."""
    return vectors.sum(axis=0) / (len(vectors) + NEIGHBOURS)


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
