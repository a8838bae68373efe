"""Vogel and Schiele's Figures 3-11."""

import io
from typing import Any

import numpy as np

from scenequery.errors import UnreachableMinimumError
from scenequery.experiments.paper_bench import DISTRIBUTIONS, Bench, Figures
from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.reports.page import Plot, panels
from scenequery.retrieval.estimates import even_sample
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import Counts, all_intervals
from scenequery.retrieval.paper.optimiser import PaperMethod

GRASS_QUERIES = ((10, 30), (20, 40), (40, 60), (50, 90))


def figure_3(bench: Bench) -> Plot:
    figure, [panel] = _precision_recall(1)
    query = bench.query("sky", 10, 30)
    systems = [Counts(20 - half, 20 + half) for half in (2, 6, 10, 14, 18)]
    for number, detector in enumerate(bench.ladder("sky", (1.0, 0.99, 0.95, 0.9, 0.85))):
        precision, recall = query.prediction(detector)(*np.transpose(systems))
        panel.plot(recall, precision, marker=".", color=f"C{number}", label=str(detector))
        precision, recall = np.transpose([query.retrieve(detector, s) for s in systems])
        panel.scatter(recall, precision, marker="x", color=f"C{number}")
    figure.legend(loc="outside right center")
    note = "sky 10-30%, with S widening from 18-22 to 2-38. Lines are predicted, crosses retrieved."
    return Plot("Figure 3: detector quality and the system interval", figure, note)


def figure_4(bench: Bench) -> Plot:
    figure, [panel] = _precision_recall(1)
    query, detector = bench.query("sky", 20, 40), bench.detector("sky", 0.9, 0.8)
    predict = query.prediction(detector)
    panel.scatter(*predict(*all_intervals(bench.model.patches))[::-1], s=3, color="lightgrey")
    panel.plot([0.5, 0.5, 1], [1, 0.5, 0.5], color="grey", linewidth=1)
    panel.scatter(*predict(*query.wanted)[::-1], color="black", label="user interval")
    for goal in (Goal("precision"), Goal(), Goal("recall")):
        try:
            plan = query.plan([detector], goal=goal)
        except UnreachableMinimumError:
            continue
        panel.scatter(
            plan.recall, plan.precision, label=f"{goal.aim}: S {plan.system.low}-{plan.system.high}"
        )
    figure.legend(loc="outside right center")
    return Plot(
        "Figure 4: the search space", figure, f"Every system interval for {query}, {detector}."
    )


def figure_5(bench: Bench) -> Plot:
    from matplotlib.figure import Figure
    from PIL import Image

    query, detector = bench.query("sky", 20, 40), bench.detector("sky", 0.9, 0.8)
    system = query.plan([detector]).system
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    selected = np.flatnonzero(system.holds(detector.reported[0]))
    for place, row in enumerate(selected[even_sample(len(selected), 12)]):
        panel = figure.add_subplot(3, 4, place + 1)
        panel.imshow(Image.open(io.BytesIO(thumbnail(bench.dataset.images[row], 240))))
        panel.set_title("relevant" if query.relevant[row] else "not relevant", fontsize=9)
        panel.axis("off")
    stages = [
        "{}: precision {:.1%} and recall {:.1%} predicted, {:.1%} and {:.1%} retrieved.".format(
            name, *query.prediction(detector)(*interval), *query.retrieve(detector, interval)
        )
        for name, interval in (("As asked", query.wanted), ("Optimised", system))
    ]
    return Plot("Figure 5: retrieval results", figure, " ".join([f"{query}, {detector}.", *stages]))


def figure_6(bench: Bench) -> Plot:
    figure, [panel] = _precision_recall(1)
    note = "Maximum recall with precision of 50% or more. Arrows run from the user interval."
    cases = (("grass", 10, 30, 0.9), ("grass", 30, 50, 0.8), ("building", 10, 30, 0.9))
    for number, (concept, low, high, accuracy) in enumerate(cases):
        query, detector = (
            bench.query(concept, low, high),
            bench.detector(concept, accuracy, accuracy),
        )
        try:
            system = query.plan([detector], goal=Goal("recall")).system
        except UnreachableMinimumError as error:
            note += f" {query}: {error}"
            continue
        ends = query.retrieve(detector, query.wanted), query.retrieve(detector, system)
        _arrow(panel, *ends, f"C{number}", f"{query}, {detector}: S {system.low}-{system.high}")
    panel.axhline(0.5, color="grey", linewidth=1)
    panel.legend(loc="upper left")
    return Plot("Figure 6: with and without optimisation", figure, note)


def figure_7(bench: Bench) -> Plot:
    figure, axes = panels(3, "patches of sky", "share of images")
    for panel, kind in zip(axes, DISTRIBUTIONS, strict=True):
        shares = bench.distribution("sky", kind)
        panel.bar(range(len(shares)), shares, width=1)
        panel.set(title=kind, yscale="log", ylim=(1e-3, 1))
    return Plot("Figure 7: a concept distribution and its approximations", figure)


def figure_8(bench: Bench) -> Plot:
    figure, axes = _precision_recall(2)
    curves, families = bench.voice_curves(), bench.model.families
    for panel, concept in zip(axes, ("sky", "grass"), strict=True):
        column = bench.column(concept)
        for voice, name in enumerate(bench.model.detector.voices):
            recall, precision = curves.p[column, voice], curves.precision[column, voice]
            panel.plot(recall[recall > 0], precision[recall > 0], linewidth=1, label=name)
        envelope = families.p[column, 1:], families.precision[column, 1:]
        panel.scatter(*envelope, s=12, color="black", zorder=3, label="envelope")
        panel.set_title(concept)
    axes[0].legend(fontsize=8)
    note = "Patch precision and recall on held-out images. The envelope was measured out of fold."
    return Plot("Figure 8: detector families", figure, note)


def figure_9(bench: Bench) -> Plot:
    return Plot("Figure 9: Stage I alone", *_grass_detectors(bench, "stage1"))


def figure_10(bench: Bench) -> Plot:
    return Plot("Figure 10: both stages, interleaved", *_grass_detectors(bench, "interleaved"))


def figure_11(bench: Bench) -> Plot:
    figure, axes = _precision_recall(2)
    for panel, (concept, low, high, accuracy) in zip(
        axes, (("sky", 10, 30, 0.9), ("water", 20, 40, 0.85)), strict=True
    ):
        query, detector = (
            bench.query(concept, low, high),
            bench.detector(concept, accuracy, accuracy),
        )
        methods: dict[str, PaperMethod] = {"full optimisation": "stage2", "mapping": "mapping"}
        for number, (name, method) in enumerate(methods.items()):
            system = query.plan([detector], method).system
            ends = query.retrieve(detector, query.wanted), query.retrieve(detector, system)
            _arrow(panel, *ends, f"C{number}", f"{name}: S {system.low}-{system.high}")
        panel.set_title(f"{query}, {detector}")
        panel.legend(loc="upper left")
    return Plot("Figure 11: query mapping", figure, "Retrieved. Arrows run from the user interval.")


FIGURES = (
    figure_3,
    figure_4,
    figure_5,
    figure_6,
    figure_7,
    figure_8,
    figure_9,
    figure_10,
    figure_11,
)


def _grass_detectors(bench: Bench, method: PaperMethod) -> tuple[Any, str]:
    figure, [panel] = _precision_recall(1)
    family = bench.family("grass")
    for number, ends in enumerate(GRASS_QUERIES):
        query, colour = bench.query("grass", *ends), f"C{number}"
        plans = [query.plan([detector], method) for detector in family]
        recall, precision = np.array([(plan.recall, plan.precision) for plan in plans], float).T
        panel.plot(recall, precision, marker=".", linewidth=1, color=colour, label=str(query))
        best = query.plan(family, method)
        panel.scatter(best.recall, best.precision, s=130, facecolors="none", edgecolors=colour)
        panel.scatter(
            *query.retrieve(family[best.detector], best.system)[::-1], marker="x", color=colour
        )
    figure.legend(loc="outside right center")
    return (
        figure,
        "Predicted for 13 detectors. A circle is the best, and a cross what it retrieved.",
    )


def _precision_recall(count: int) -> tuple[Any, list[Any]]:
    figure, axes = panels(count, "recall", "precision")
    for panel in axes:
        panel.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure, axes


def _arrow(panel: Any, start: Figures, end: Figures, colour: str, label: str) -> None:
    panel.scatter(*start[::-1], color="black", s=16)
    panel.scatter(*end[::-1], color=colour, label=label)
    panel.annotate("", end[::-1], start[::-1], arrowprops={"arrowstyle": "->", "color": colour})
