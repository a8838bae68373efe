"""Measure the feedback settings against others: python tools/tune_feedback.py DATA [NAME=A,B ...]

Each NAME is a field of `retrieval.feedback.settings.Settings`, or `most_push` for rounds with only
Nos. Without any, each is tried at half and at twice its value. The settings trade figures against
each other, so this prints the figures and chooses nothing.

DATA holds `corel`, `msrc/train` and `objects`. No test folder is read, and none of the Corel
queries that `configs/feedback-corel.toml` reports on is used.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from scenequery import Collection
from scenequery.experiments.stages import name_prefix
from scenequery.pipeline.search.feedback.examples import gists_of
from scenequery.retrieval.feedback.graph import GraphStrategy
from scenequery.retrieval.feedback.rejections import MOST_PUSH, without_positives
from scenequery.retrieval.feedback.rounds import Evidence, Round, labelled_ranks, most_doubted
from scenequery.retrieval.feedback.settings import Settings

ROUNDS, ASK, ASK_AGAIN, SLIPS = 5, 8, 2, 0.1
REPORTED_QUERIES = 100
MSRC_TEST_SIZE = 256
TOP = 24


@dataclass(frozen=True)
class World:
    embeddings: np.ndarray
    gists: np.ndarray
    classes: np.ndarray
    queries: np.ndarray

    def part(self, rows: np.ndarray, queries: int = 0) -> "World":
        return World(
            self.embeddings[rows], self.gists[rows], self.classes[rows], np.arange(queries)
        )


def read_world(folder: Path, class_of: Callable[[Path], object]) -> World:
    collection = Collection(folder)
    collection.update()
    rows = np.arange(len(collection))
    classes = np.array([class_of(Path(path)) for path in collection.paths(rows)])
    return World(
        np.array(collection.catalogue.embeddings), gists_of(collection)(rows), classes, rows
    )


def largest_object(image: Path) -> int:
    mask = np.asarray(Image.open(image.parents[1] / "masks" / f"{image.stem}.png"))
    return int(np.bincount(mask.ravel(), minlength=256)[1:255].argmax())


def read_worlds(data: Path) -> dict[str, list[World]]:
    corel = read_world(data / "corel", lambda image: image.parent.name)
    unreported = np.random.default_rng(0).permutation(corel.queries)[REPORTED_QUERIES:]
    msrc, random = read_world(data / "msrc/train/images", name_prefix), np.random.default_rng(1)
    samples = [random.permutation(msrc.queries)[:MSRC_TEST_SIZE] for _ in range(8)]
    return {
        "corel": [replace(corel, queries=unreported[:300])],
        "msrc": [msrc.part(rows, queries=60) for rows in samples],
        "objects": [read_world(data / "objects/images", largest_object)],
    }


def average_precision(relevant: np.ndarray, ranks: np.ndarray) -> float:
    """As scikit-learn's, whose checks would take most of a simulation's time."""
    found = np.sort(-ranks[relevant])
    reached = np.searchsorted(np.sort(-ranks), found, "right")
    return float(np.mean(np.searchsorted(found, found, "right") / reached))


def session(strategy: GraphStrategy, world: World, query: int, slips: float) -> list[float]:
    """Average precision after each round, then the number of answers asked again."""
    relevant, random = world.classes == world.classes[query], np.random.default_rng(query)
    rows, answers, confirmed = np.array([query]), np.array([True]), list[int]()

    def learn() -> tuple[Round, Evidence]:
        unlabelled = ~np.isin(np.arange(len(relevant)), rows)
        evidence = Evidence(world.embeddings[rows], answers, unlabelled, 1, tuple(confirmed))
        return strategy(evidence), evidence

    (current, evidence), curve = learn(), []
    for _ in range(ROUNDS):
        rows = np.append(rows, asked := current.ask(ASK, evidence.unlabelled))
        answers = np.append(answers, relevant[asked] ^ (random.random(ASK) < slips))
        current, evidence = learn()
        if len(again := most_doubted(current)[:ASK_AGAIN]):
            answers[again] = relevant[rows[again]]
            confirmed += again.tolist()
            current, evidence = learn()
        ranks = current.ranks * 0.999
        ranks[rows] = labelled_ranks(current, evidence)
        curve.append(average_precision(np.delete(relevant, query), np.delete(ranks, query)))
    return [*curve, len(confirmed)]


def sessions(worlds: list[World], settings: Settings, slips: float) -> Iterator[list[float]]:
    for world in worlds:
        strategy = GraphStrategy(world.embeddings, world.gists.__getitem__, settings)
        for query in world.queries:
            yield session(strategy, world, query, slips)


def learning(worlds: list[World], settings: Settings) -> str:
    clean, noisy = (np.mean([*sessions(worlds, settings, slips)], axis=0) for slips in (0, SLIPS))
    curve = " ".join(f"{figure:.4f}" for figure in clean[:ROUNDS])
    return f"{curve}, {clean[-1]:.1f} asked again; with slips {noisy[-2]:.4f}, {noisy[-1]:.1f}"


def after_rejections(world: World, most_push: float, nos: int, seed: int) -> tuple[float, float]:
    """A search of six kinds favours an unwanted one, which gets `nos` Nos.

    Gives that kind's share of the top, and how well the others keep the search's order.
    """
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.unique(world.classes))[:6]
    rows = np.flatnonzero(np.isin(world.classes, kinds))
    fit = random.normal(size=len(rows)) + 2 * (world.classes[rows] == kinds[0])
    found = world.part(rows[np.argsort(-fit)])
    unwanted = found.classes == kinds[0]
    rejected = unwanted & (unwanted.cumsum() <= nos)
    evidence = Evidence(found.embeddings[rejected], ~rejected[rejected], ~rejected, queries=0)
    order = np.argsort(-without_positives(found.embeddings, evidence, most_push).ranks)
    others = order[~unwanted[order]]
    share = unwanted[order[~rejected[order]][:TOP]].mean()
    return share, np.corrcoef(others, np.arange(len(others)))[0, 1]


def rejecting(world: World, most_push: float) -> str:
    figures = []
    for nos in (1, 8, 24):
        trials = [after_rejections(world, most_push, nos, seed) for seed in range(100)]
        share, kept = np.mean(trials, axis=0)
        figures.append(f"{nos} Nos: {share:.1%} of the top, order {kept:.2f}")
    return "; ".join(figures)


def main(data: str, *asked: str) -> None:
    worlds, shipped = read_worlds(Path(data)), asdict(Settings()) | {"most_push": MOST_PUSH}
    given = (entry.partition("=") for entry in asked)
    trials = {name: [float(value) for value in values.split(",")] for name, _, values in given}
    for name, own in worlds.items():
        print(f"as shipped, {name}: {learning(own, Settings())}; {rejecting(own[0], MOST_PUSH)}")
    for setting, values in (trials or {n: [v / 2, v * 2] for n, v in shipped.items()}).items():
        for value in values:
            for name, own in worlds.items():
                if setting == "most_push":
                    figures = rejecting(own[0], value)
                else:
                    figures = learning(own, Settings(**{setting: value}))
                print(f"{setting}={value:g}, {name}: {figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
