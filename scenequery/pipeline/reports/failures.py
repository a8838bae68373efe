"""The parts of an evaluation's report that show where a model fails."""

import io
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.reports.page import Plot, Section, Table, literal, panels
from scenequery.pipeline.training.diagnosis import WORST, Diagnosis, Mistake
from scenequery.pipeline.training.evaluate import Evaluation

MOST_DRAWN = 40
TINT = (1, 0.18, 0.58)


def diagnosis_sections(evaluation: Evaluation) -> list[Section]:
    diagnosis = evaluation.diagnosis
    confusion = [(name, *row.values()) for name, row in diagnosis.confusion.items()]
    suspects = [(suspect.path, suspect.reason) for suspect in evaluation.suspects]
    return [
        _worst_images(dict(list(diagnosis.worst.items())[:MOST_DRAWN])),
        Table("Suspect masks", ["suspect", "reason"], suspects, "The likeliest mistake first."),
        _confusion_matrix(diagnosis.confusion),
        Table(
            "Confusion",
            ["true", *diagnosis.confusion],
            confusion,
            "Patches, by the likeliest detection.",
        ),
        _every_image(diagnosis),
    ]


def _every_image(diagnosis: Diagnosis) -> Table:
    shares = [f"{name}, {kind}" for name in diagnosis.worst for kind in ("true", "estimated")]
    rows: list[tuple] = []
    for path, *own in diagnosis.images:
        gaps = np.abs(np.diff(np.array(own, float).reshape(-1, 2)))
        rows.append((path, None if np.isnan(gaps).all() else round(np.nanmax(gaps), 2), *own))
    rows.sort(key=lambda row: -(row[1] or 0))
    note = "Coverage, in percent. The largest error comes first."
    return Table("Every image", ["image", "largest error", *shares], rows, note, 1)


def _confusion_matrix(confusion: dict[str, dict[str, int]]) -> Plot:
    figure, [panel] = panels(1, "detected", "true")
    figure.set_size_inches(side := 2.5 + 0.28 * max(len(confusion), 10), side)
    counts = np.reshape([[*row.values()] for row in confusion.values()], 2 * [len(confusion)])
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    if shares.size:
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(shares >= 1):
        share = shares[row, column]
        colour = "white" if share > 55 else "black"
        panel.text(column, row, f"{share:.0f}", color=colour, size=8, ha="center", va="center")
    names = [literal(name[:24]) for name in confusion]
    panel.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    panel.set_yticks(range(len(names)), names)
    panel.grid(False)
    note = (
        "In percent of each true class's patches. Under (other), nothing reached probability 0.5."
    )
    return Plot("What is taken for what", figure, note)


def _worst_images(worst: dict[str, list[Mistake]]) -> Plot:
    from matplotlib.figure import Figure

    width, height = 1.55, 1.5
    figure = Figure(figsize=(2 * WORST * width, len(worst) * height))
    outer = figure.add_gridspec(
        len(worst),
        WORST,
        left=0.01,
        right=0.99,
        bottom=0.01,
        top=1 - 0.25 / len(worst),
        wspace=0.08,
        hspace=0.4,
    )
    for row, (name, mistakes) in enumerate(worst.items()):
        for column, mistake in enumerate(mistakes):
            panel = figure.add_subplot(outer[row, column])
            true, detected = (np.mean(levels) / 255 for levels in (mistake.truth, mistake.detected))
            file, box = split_tile(mistake.path)
            where = Path(file).name + (f" at {box.x}, {box.y}" if box else "")
            title = f"{name}: {true:.0%} true, {detected:.0%} detected\n{where[-44:]}"
            panel.set_title(literal(title), fontsize=8, pad=2)
            _draw_pair(panel, mistake)
    return Plot(
        "The worst images for each concept", figure, "The truth is on the left of each pair."
    )


def _draw_pair(panel: Any, mistake: Mistake) -> None:
    photo = Image.open(io.BytesIO(thumbnail(mistake.path, 200))).resize((160, 120))
    halves = []
    for levels in (mistake.truth, mistake.detected):
        patches = Image.fromarray(np.array(levels, np.uint8).reshape(isqrt(len(levels)), -1))
        weight = (
            np.asarray(patches.resize(photo.size, Image.Resampling.NEAREST))[..., None] / 255 * 0.6
        )
        halves.append(np.asarray(photo) / 255 * (1 - weight) + weight * TINT)
    panel.imshow(np.hstack([halves[0], np.ones((120, 3, 3)), halves[1]]).clip(0, 1))
    panel.set_axis_off()
