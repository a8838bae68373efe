"""How forecasts, minimums and answers fare on the pairs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.util import find_spec

import numpy as np

from scenequery import UnreachableMinimumError
from scenequery.pipeline.methods import select_calibrated
from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.error_model import ErrorModel
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.means import Sample, Z, corrected_means, unlabelled_means
from scenequery.retrieval.calibrated.outlook import Outlook, look_ahead
from scenequery.retrieval.calibrated.ranking import Replies
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.goals import Goal
from tools.forecasts.pairs import Pair, Subject

BUDGET, LABELS, SAMPLES = 40, 30, 20
MINIMUMS = {"precision": Goal(min_precision=0.8), "recall": Goal(min_recall=0.9)}

Figures = dict[str, list[float]]


def measure(pair: Pair, errors: ErrorModel) -> Figures:
    figures: Figures = defaultdict(list)
    random = np.random.default_rng(0)
    for subject in (subject for subject in pair.subjects if subject.intervals):
        belief, percent = subject.belief(errors), 100 * subject.truth
        low, high = belief.coverage_range()
        shown = (percent >= 1) | (belief.images.coverage >= 655)
        figures["image inside"].append(np.mean((low <= percent) & (percent <= high)))
        figures["image inside, if shown"].append(
            np.mean(((low <= percent) & (percent <= high))[shown])
        )
        _measure_means(figures, belief, subject, random)
        for interval in subject.intervals:
            inquiry, relevant = Inquiry.within(belief, interval), interval.holds(subject.truth)
            outlook = look_ahead(inquiry)
            asked, by_chance = outlook.questions(BUDGET), random.permutation(len(relevant))[:BUDGET]
            slipped = relevant[asked] ^ (random.random(len(asked)) < 0.1)
            trials = {
                "": Replies(),
                "answered ": Replies(asked, relevant[asked]),
                "slips ": Replies(asked, slipped),
                "random ": Replies(by_chance, relevant[by_chance]),
            }
            for prefix, replies in trials.items():
                _note(figures, prefix, _selected(inquiry, relevant, replies))
            _note(figures, "SUPG ", _by_importance_sampling(outlook, relevant, random))
            if not belief.obstacle:
                for name, goal in MINIMUMS.items():
                    _note(figures, f"{name} ", _promised(outlook, relevant, goal))
    return figures


def table(title: str, groups: dict[str, list[Figures]], columns: dict[str, Callable]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, members in groups.items():
        print(f"| {name} | {' | '.join(f'{column(members):.2f}' for column in columns.values())} |")


def pooled(key: str) -> Callable[[list[Figures]], float]:
    return lambda members: _mean([value for figures in members for value in figures[key]])


def worst(key: str) -> Callable[[list[Figures]], float]:
    return lambda members: min((_mean(f[key]) for f in members if f[key]), default=np.nan)


def _selected(inquiry: Inquiry, relevant: np.ndarray, replies: Replies) -> dict:
    selection = select_calibrated(inquiry, Goal(), replies=replies)
    forecast, hits = selection.forecast, relevant[selection.rows].sum()
    ranges = forecast.precision_interval, forecast.recall_interval
    actual = hits / max(len(selection.rows), 1), hits / relevant.sum()
    f1 = 2 * hits / (len(selection.rows) + relevant.sum())
    return {"F1": [f1], "withheld": [forecast.reason is not None], **_held(actual, ranges)}


def _by_importance_sampling(
    outlook: Outlook, relevant: np.ndarray, random: np.random.Generator
) -> dict:
    """As SUPG does (Kang et al., 2020): draw by the root of the chance, and reweight the answers.

    The cut is the one with the best estimated F1, and the ranges are the bootstrap's.
    """
    order, root = outlook.ranking.order, np.sqrt(outlook.ranking.probability.astype(float))
    chance = 0.9 * root[order] / root.sum() + 0.1 / len(order)
    drawn = random.choice(len(order), BUDGET, p=chance)
    weight, said = 1 / chance[drawn] / BUDGET, relevant[order][drawn]
    inside = drawn <= drawn[:, None]
    best = (inside @ (weight * said) / (inside @ weight + weight @ said)).argmax()
    again = random.multinomial(BUDGET, np.full(BUDGET, 1 / BUDGET), 400) * weight
    found = again @ (said & inside[best])
    figures = found / (again @ inside[best]).clip(min=1e-9), found / (again @ said).clip(min=1e-9)
    selected = np.zeros(len(order), bool)
    selected[: drawn[best] + 1], selected[drawn] = True, said
    hits, count = relevant[order][selected].sum(), selected.sum()
    held = _held(
        (hits / max(count, 1), hits / relevant.sum()), np.quantile(figures, [0.05, 0.95], axis=1).T
    )
    return {"F1": [2 * hits / (count + relevant.sum())], **held}


def _measure_means(
    figures: Figures, belief: Belief, subject: Subject, random: np.random.Generator
) -> None:
    def note(way: str, ends: Iterable) -> None:
        low, high = np.ravel(ends)
        _note(
            figures,
            f"{way} ",
            {"inside": [low <= truth.mean() <= high], "points": [100 * (high - low)]},
        )

    truth, scenes = subject.truth, subject.scenes
    if scenes is not None:
        _, parts = np.unique(scenes, return_inverse=True)
        low, high = unlabelled_means(belief, parts, scenes).intervals()
        true = np.bincount(parts, truth) / np.bincount(parts)
        held = {"inside": [*(low <= true) & (true <= high)], "points": [*100 * (high - low)]}
        _note(figures, "scene ", held)
    whole, estimates = np.zeros(len(truth), int), belief.images.coverage / FULL
    note("mean", (prior := unlabelled_means(belief, whole, scenes)).intervals())
    for _ in range(SAMPLES):
        rows, rest = np.split(random.permutation(len(truth)), [LABELS])
        sample = Sample(truth[rows], estimates[rows], whole[rows])
        note("30 labels", corrected_means(estimates, whole, sample, prior).intervals())
        note(
            "labels alone",
            sample.truth.mean() + np.array([-1, 1]) * Z * sample.truth.std() / LABELS**0.5,
        )
        if find_spec("ppi_py"):
            from ppi_py import ppi_mean_ci

            note("ppi_py", ppi_mean_ci(sample.truth, sample.estimate, estimates[rest], alpha=0.1))


def _promised(outlook: Outlook, relevant: np.ndarray, goal: Goal) -> dict:
    hits = relevant[outlook.ranking.order].cumsum()
    met = goal.allowed(hits / np.arange(1, len(hits) + 1), hits / hits[-1])
    try:
        kept = [met[outlook.choose(goal) - 1]]
    except UnreachableMinimumError:
        kept = []
    return {"met": kept, "refused": [not kept] * int(met.any())}


def _held(actual: Iterable[float], ranges: Iterable) -> dict:
    ranged = [
        (value, *ends) for value, ends in zip(actual, ranges, strict=True) if ends is not None
    ]
    return {
        "inside": [low - 1e-6 <= value <= high + 1e-6 for value, low, high in ranged],
        "width": [high - low for _, low, high in ranged],
    }


def _note(figures: Figures, prefix: str, new: dict) -> None:
    for key, values in new.items():
        figures[prefix + key] += values


def _mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan
