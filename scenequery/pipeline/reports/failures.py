"""The parts of an evaluation's report that show where a model fails."""

import io
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.reports.page import Plot, Section, Table, literal
from scenequery.pipeline.training.diagnosis import WORST, Mistake
from scenequery.pipeline.training.evaluate import Evaluation

MOST_DRAWN = 40
TINT = (1, 0.18, 0.58)


def diagnosis_sections(evaluation: Evaluation) -> list[Section]:
    diagnosis = evaluation.diagnosis
    confusion = [(name, *row.values()) for name, row in diagnosis.confusion.items()]
    shares = [f"{name}, {kind}" for name in diagnosis.worst for kind in ("true", "estimated")]
    suspects = [(suspect.path, suspect.reason) for suspect in evaluation.suspects]
    return [
        Table(
            "Confusion",
            ["true", *diagnosis.confusion],
            confusion,
            "Patches, by the likeliest detection.",
        ),
        Table("Suspect masks", ["suspect", "reason"], suspects, "The likeliest mistake first."),
        _worst_images(dict(list(diagnosis.worst.items())[:MOST_DRAWN])),
        Table("Every image", ["image", *shares], diagnosis.images, "Coverage, in percent.", 1),
    ]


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
            title = (
                f"{name}: {true:.0%} true, {detected:.0%} detected\n{Path(mistake.path).name[-44:]}"
            )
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
