"""Feedback strategies under a simulated user, who answers from each image's class."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from scenequery.errors import SceneQueryError
from scenequery.experiments.stages import Experiment, Stages, WithModel, name_prefix
from scenequery.pipeline.config import Location, Names
from scenequery.pipeline.reports.page import Plot, Section, Table, panels
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.feedback.loop import FeedbackLoop
from scenequery.retrieval.feedback.strategies import STRATEGIES

TOP = 25
RECALLS = np.linspace(0, 1, 51)
CURVES = ("mAP", "mAP, unlabelled images", f"precision at {TOP}, unlabelled images")
AT_TOP = ("precision", "recall", "F", "F-beta (0.5)", "average precision", "NDCG")


class FeedbackConfig(Experiment, WithModel):
    folder: Location
    classes: Literal["folder", "prefix"] = "folder"
    strategies: Names = list(STRATEGIES)
    queries: int = Field(100, ge=1)
    rounds: int = Field(5, ge=1)
    ask: int = Field(8, ge=1)
    wrong_labels: float = Field(0.1, ge=0, le=1)
    ask_again: int = Field(2, ge=0)
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Session:
    """One query: CURVES after each round, then AT_TOP and the precision at RECALLS at the end."""

    category: str
    curves: list[list[float | None]]
    at_top: list[float]
    precisions: list[float]
    asked_again: int


def run(config: FeedbackConfig, stages: Stages) -> list[Section]:
    collection = stages.indexed(config.folder, config.source)

    def simulate(strategy: str, wrong: float, again: int = config.ask_again) -> list[Session]:
        user = {"wrong_labels": wrong, "ask_again": again}
        own = config.model_copy(update={"strategies": [], "title": "", "about": "", **user})
        compute = partial(_sessions, collection, own, strategy, stages)
        name = f"{strategy}, {wrong:.0%} wrong, {again} asked again"
        return stages.result(name, (own, strategy), list[Session], compute)

    clean = {name: simulate(name, 0) for name in config.strategies}
    noisy = {name: simulate(name, config.wrong_labels) for name in config.strategies}
    rounds = [f"round {number}" for number in range(config.rounds + 1)]
    worse = [(name, _ended_worse(clean[name]), _ended_worse(noisy[name])) for name in clean]
    with_errors = f"with {config.wrong_labels:.0%} of labels wrong"
    doubting = {
        (wrong, again): simulate("default", wrong, again)
        for wrong in (0, config.wrong_labels)
        for again in (config.ask_again, 0)
        if "default" in config.strategies
    }

    def curve_table(title: str, results: dict[str, list[Session]], figure: int) -> Table:
        rows = [(name, *_mean_curves(s)[:, figure].tolist()) for name, s in results.items()]
        return Table(title, ["strategy", *rounds], rows, digits=4)

    return [
        *(curve_table(title, clean, figure) for figure, title in enumerate(CURVES)),
        curve_table(f"mAP {with_errors}", noisy, 0),
        Table(
            "Queries that end worse than they began",
            ["strategy", "clean labels", with_errors],
            worse,
        ),
        *([_asking_again(doubting, rounds)] if doubting else []),
        _learning_curves({"clean labels": clean, with_errors: noisy}),
        _precision_recall(clean),
        *(_per_class(name, clean[name]) for name in ("uncertain", "default") if name in clean),
    ]


def _sessions(
    collection: Collection, config: FeedbackConfig, strategy: str, stages: Stages
) -> list[Session]:
    paths = map(Path, collection.paths(np.arange(len(collection))))
    classes = np.array(
        [p.parent.name if config.classes == "folder" else name_prefix(p) for p in paths]
    )
    _, numbers, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    if (sizes > 1).sum() < 2:
        raise SceneQueryError(f"{config.folder} needs two or more classes of two or more images.")
    queries = np.random.default_rng(config.seed).permutation(np.flatnonzero(sizes[numbers] > 1))
    sessions = []
    for query in queries[: config.queries].tolist():
        loop = FeedbackLoop(collection, [query], strategy=strategy, seed=query)
        sessions.append(_conduct(loop, query, classes, config))
        stages.progress(f"Simulating {strategy}", len(sessions), min(config.queries, len(queries)))
    return sessions


def _conduct(
    loop: FeedbackLoop, query: int, classes: np.ndarray, config: FeedbackConfig
) -> Session:
    """Only a first answer can be wrong: a user who is asked again looks properly."""
    relevant, random = classes == classes[query], np.random.default_rng([config.seed, query])
    others, unlabelled = np.arange(len(classes)) != query, np.arange(len(classes)) != query
    curves, asked_again = [_figures(relevant, loop.ranks(), others, unlabelled)], 0
    for _ in range(config.rounds):
        for image in loop.ask(config.ask):
            slip = random.random() < config.wrong_labels
            loop.label(image.row, bool(relevant[image.row] ^ slip))
            unlabelled[image.row] = False
        for image in loop.doubted(config.ask_again):
            loop.label(image.row, bool(relevant[image.row]))
            asked_again += 1
        curves.append(_figures(relevant, loop.ranks(), others, unlabelled))
    ending = _ending(relevant[others], loop.ranks()[others])
    return Session(str(classes[query]), curves, *ending, asked_again)


def _figures(
    relevant: np.ndarray, ranks: np.ndarray, others: np.ndarray, unlabelled: np.ndarray
) -> list[float | None]:
    from sklearn.metrics import average_precision_score

    overall = float(average_precision_score(relevant[others], ranks[others]))
    relevant, ranks = relevant[unlabelled], ranks[unlabelled]
    if not relevant.any():  # Every match has been found, so there is nothing left to rank.
        return [overall, None, None]
    at_top = relevant[np.argsort(-ranks)[:TOP]].mean()
    return [overall, float(average_precision_score(relevant, ranks)), float(at_top)]


def _ending(relevant: np.ndarray, ranks: np.ndarray) -> tuple[list[float], list[float]]:
    from sklearn import metrics

    shown = np.isin(np.arange(len(ranks)), np.argsort(-ranks)[:TOP])
    at_top = [
        *metrics.precision_recall_fscore_support(relevant, shown, average="binary")[:3],
        metrics.fbeta_score(relevant, shown, beta=0.5),
        metrics.average_precision_score(relevant[shown], ranks[shown])
        if relevant[shown].any()
        else 0,
        metrics.ndcg_score([relevant], [ranks], k=TOP),
    ]
    precision, recall, _ = metrics.precision_recall_curve(relevant, ranks)
    interpolated = [float(precision[:-1][recall[:-1] >= level].max()) for level in RECALLS]
    return list(map(float, at_top)), interpolated


def _mean_curves(sessions: list[Session]) -> np.ndarray:
    curves = np.ma.masked_invalid(np.array([session.curves for session in sessions], float))
    return curves.mean(axis=0).filled(np.nan)


def _ended_worse(sessions: list[Session]) -> int:
    return sum((s.curves[-1][0] or 0) < (s.curves[0][0] or 0) - 1e-6 for s in sessions)


def _asking_again(results: dict[tuple[float, int], list[Session]], rounds: list[str]) -> Table:
    rows = [
        (
            f"{wrong:.0%}",
            again,
            float(np.mean([session.asked_again for session in sessions])),
            _ended_worse(sessions),
            *_mean_curves(sessions)[:, 0].tolist(),
        )
        for (wrong, again), sessions in results.items()
    ]
    header = ["wrong", "most asked again", "asked again in all", "ended worse", *rounds]
    note = "The default's mAP, when each round ends by asking again about answers that it doubts."
    return Table("Asking again", header, rows, note, digits=4)


def _learning_curves(conditions: dict[str, dict[str, list[Session]]]) -> Plot:
    figure, axes = panels(len(conditions), "round", "mAP")
    for panel, (title, results) in zip(axes, conditions.items(), strict=True):
        for name, sessions in results.items():
            panel.plot(curve := _mean_curves(sessions)[:, 0], marker=".", label=name)
        panel.set(title=title, xticks=range(len(curve)))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    return Plot("Learning curves", figure)


def _precision_recall(results: dict[str, list[Session]]) -> Plot:
    figure, [panel] = panels(1, "recall", "precision")
    for name, sessions in results.items():
        panel.plot(
            RECALLS, np.mean([session.precisions for session in sessions], axis=0), label=name
        )
    panel.legend()
    return Plot("Precision and recall after the last round", figure, "As the chapter's Figure 5.6.")


def _per_class(strategy: str, sessions: list[Session]) -> Table:
    rows = [
        (
            category,
            *np.mean([s.at_top for s in sessions if s.category == category], axis=0).tolist(),
        )
        for category in sorted({session.category for session in sessions})
    ]
    note = f"Over the best {TOP} after the last round, as the chapter's Table 5.1."
    return Table(f"By class: {strategy}", ["class", *AT_TOP], rows, note)
