"""Vogel and Schiele's experiments: Tables 1-4 and the sweep of section 4.3, with the figures."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from scenequery.errors import SceneQueryError, UnreachableMinimumError
from scenequery.experiments import paper_printed
from scenequery.experiments.paper_bench import DISTRIBUTIONS, Bench, Query, Tested
from scenequery.experiments.paper_figures import FIGURES, GRASS_QUERIES
from scenequery.experiments.stages import Experiment, Stages, WithModel
from scenequery.pipeline.config import DatasetEntries
from scenequery.pipeline.reports.page import Section, Table
from scenequery.pipeline.training.evaluate import STANDARD_INTERVALS
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import Counts, Prediction
from scenequery.retrieval.paper.optimiser import PaperMethod, nearness

SWEPT_CONCEPTS = ("grass", "sky", "building", "water")
SWEPT_ACCURACIES = (0.95, 0.9, 0.85, 0.8, 0.75, 0.7)
TABLE_1 = (
    ("sky", 10, 30, 0.9),
    ("water", 20, 40, 0.85),
    ("sky", 10, 30, 0.75),
    ("grass", 30, 50, 0.75),
)
FIGURE_COLUMNS = ("predicted precision", "predicted recall", "precision", "recall")


class PaperConfig(Experiment, WithModel):
    test: DatasetEntries
    detectors: Literal["flipped", "real"]


@dataclass(frozen=True)
class Run:
    """One query, planned and retrieved. `figures` are FIGURE_COLUMNS, in percent."""

    system: Counts
    figures: tuple[float | None, ...]

    @property
    def cells(self) -> tuple[object, ...]:
        return f"{self.system.low}-{self.system.high}", *self.figures


def run(config: PaperConfig, stages: Stages) -> list[Section]:
    model = stages.model(config.source)
    if model.patches != 100:
        raise SceneQueryError("The paper's experiments are on a 10x10 grid.")
    bench = Bench(stages.described(config.test, model), model, config.detectors == "flipped")
    sweep = [
        (bench.query(concept, *interval), detector)
        for concept in SWEPT_CONCEPTS
        for detector, interval in product(
            bench.ladder(concept, SWEPT_ACCURACIES), STANDARD_INTERVALS
        )
    ]
    ours = _table_1(bench), _table_2(bench), _table_3(bench)
    printed = paper_printed.TABLE_1, paper_printed.TABLE_2, paper_printed.TABLE_3
    tables = [*map(paper_printed.beside, ours, printed), _table_4(sweep)]
    figures = [draw(bench) for draw in FIGURES]
    return [paper_printed.agreement(*ours), *figures, *tables, _climbing(sweep), _sweep(sweep)]


def climb(predict: Prediction, start: Counts, patches: int) -> tuple[Counts, int]:
    """Section 4.1: follow every neighbour that improves. Returns the best, and the count tried."""
    merits = {start: float(nearness(*predict(*start)))}
    frontier = [start]
    while frontier:
        low, high = point = frontier.pop()
        for step in map(Counts, (low - 1, low + 1, low, low), (high, high, high - 1, high + 1)):
            if step not in merits and 0 <= step.low <= step.high <= patches:
                merits[step] = float(nearness(*predict(*step)))
                if merits[step] > merits[point]:
                    frontier.append(step)
    return max(merits, key=merits.__getitem__), len(merits)


def _run(
    query: Query,
    family: list[Tested],
    method: PaperMethod,
    distribution: str = "complete",
    goal: Goal | None = None,
) -> Run:
    plan = query.plan(family, method, distribution, goal)
    figures = (plan.precision, plan.recall, *query.retrieve(family[plan.detector], plan.system))
    return Run(plan.system, tuple(None if value is None else 100 * value for value in figures))


def _by_distribution(title: str, cases: list[tuple[Query, Tested]]) -> Table:
    rows = [
        (
            str(query),
            int(query.relevant.sum()),
            str(detector),
            kind,
            *_run(query, [detector], "stage2", kind).cells,
        )
        for (query, detector), kind in product(cases, DISTRIBUTIONS)
    ]
    header = ["query", "relevant", "detector", "distribution", "S", *FIGURE_COLUMNS]
    return Table(title, header, rows, "The joint goal, in percent.", 1)


def _table_1(bench: Bench) -> Table:
    cases = [(bench.query(c, low, high), bench.detector(c, pq, pq)) for c, low, high, pq in TABLE_1]
    return _by_distribution("Table 1: approximate against complete distributions", cases)


def _sweep(sweep: list[tuple[Query, Tested]]) -> Table:
    return _by_distribution(f"Section 4.3: all {len(sweep)} experiments", sweep)


def _table_2(bench: Bench) -> Table:
    family, column, families = bench.family("grass"), bench.column("grass"), bench.model.families
    methods: tuple[PaperMethod, ...] = ("stage1", "interleaved")
    rows = []
    for query in (bench.query("grass", *ends) for ends in GRASS_QUERIES):
        members = [1 + query.plan(family, method).detector for method in methods]
        figures = [
            100 * float(a[column, m]) for m in members for a in (families.precision, families.p)
        ]
        rows.append((str(query), *figures))
    header = [
        "query",
        *(f"{m}: {f}" for m in ("Stage I", "interleaved") for f in ("precision", "recall")),
    ]
    return Table(
        "Table 2: the best detector for each query", header, rows, "Patch figures, in percent.", 0
    )


def _table_3(bench: Bench) -> Table:
    family = bench.family("grass")
    methods: tuple[PaperMethod, ...] = ("serial", "interleaved")
    rows = [
        (str(query), method, *_run(query, family, method).cells)
        for query, method in product(
            [bench.query("grass", *ends) for ends in GRASS_QUERIES], methods
        )
    ]
    header = ["query", "combination", "S", *FIGURE_COLUMNS]
    return Table("Table 3: serial against interleaved", header, rows, "In percent.", 1)


def _table_4(sweep: list[tuple[Query, Tested]]) -> Table:
    rows = []
    for goal, kind in product((Goal(), Goal("recall")), (*DISTRIBUTIONS, "mapping")):
        if kind == "mapping" and goal.aim != "joint":
            continue
        measured = []
        for query, detector in sweep:
            try:
                best = _run(query, [detector], "stage2", goal=goal)
                this = (
                    _run(query, [detector], "mapping")
                    if kind == "mapping"
                    else _run(query, [detector], "stage2", kind, goal)
                )
            except UnreachableMinimumError:
                continue
            if query.relevant.any() and best.figures[0] is not None:
                predicted, actual = np.array(this.figures, float).reshape(2, 2)
                measured.append(
                    [
                        np.abs(np.subtract(this.system, best.system)).mean(),
                        *abs(predicted - actual),
                        *actual,
                    ]
                )
        means = np.mean(measured, axis=0).tolist() if measured else [np.nan] * 5
        rows.append((goal.aim, kind, len(measured), *(None if np.isnan(m) else m for m in means)))
    header = [
        "goal",
        "method",
        "experiments",
        "S off by",
        "precision error",
        "recall error",
        "precision",
        "recall",
    ]
    note = "The paper's grades as means over the sweep, in points; S against the complete one."
    return Table("Table 4: the methods compared", header, rows, note, 1)


def _climbing(sweep: list[tuple[Query, Tested]]) -> Table:
    losses, tried = [], []
    for query, detector in sweep:
        if (predict := query.prediction(detector)).relevant:
            system, count = climb(predict, query.wanted, query.bench.model.patches)
            exact = query.plan([detector]).system
            losses.append(100 * float(nearness(*predict(*exact)) - nearness(*predict(*system))))
            tried.append(count)
    header = [
        "experiments",
        "climb finds the best",
        "worst loss, points",
        "intervals tried, of 5,151",
    ]
    row = (len(losses), sum(loss < 1e-6 for loss in losses), max(losses), float(np.mean(tried)))
    return Table("The neighbour climb against exact search", header, [row], digits=1)
