"""The feedback strategies, by name."""

from functools import partial

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.retrieval.feedback import published
from scenequery.retrieval.feedback.graph import GraphStrategy
from scenequery.retrieval.feedback.rounds import Gists, Strategy

PUBLISHED: dict[str, tuple[published.Learner, published.Sampler]] = {
    "uncertain": (published.svm, published.most_uncertain),
    "probable": (published.svm, published.most_probable),
    "random": (published.svm, published.at_random),
    "committee": (published.svm, published.by_committee),
    "far": (published.svm, published.probable_and_far),
    "batch": (published.svm, published.as_a_group),
    "rocchio": (published.rocchio, published.most_probable),
    "reweight": (published.reweighting, published.most_probable),
}
STRATEGIES = ("default", *PUBLISHED)


def make_strategy(
    name: str, embeddings: np.ndarray, seed: int = 0, gists: Gists | None = None
) -> Strategy:
    """A strategy over these int8 embeddings. Each round needs at least one relevant example."""
    if name not in STRATEGIES:
        raise SceneQueryError(f"Unknown strategy {name!r}. Strategies: {', '.join(STRATEGIES)}.")
    if name == "default":
        return GraphStrategy(embeddings, gists)
    return partial(published.run_round, *PUBLISHED[name], embeddings, seed)
