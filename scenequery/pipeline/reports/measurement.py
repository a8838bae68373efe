"""A measurement as a plot, and the random sample that can correct it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.outputs import output_file, output_folder
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.reports.page import PLOT, Plot, literal, panels
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.measuring import Measurement, Row
from scenequery.retrieval.estimates import FULL, even_sample

MOST_GROUPS, MOST_POINTS, MOST_PLOTTED = 60, 20_000, 12


def plot_file(path: StrPath) -> Path:
    if Path(path).suffix.lower() != PLOT.suffix:
        raise SceneQueryError(f"{path}: a plot is written as PNG. End its name in {PLOT.suffix}.")
    return output_file(path, PLOT)


def plot(measurement: Measurement, path: StrPath) -> None:
    """Each concept's means and intervals, beside a map of it if the images have positions."""
    target, collection, sums = (
        plot_file(path),
        measurement.collection,
        measurement.sums[:MOST_PLOTTED],
    )
    facts = collection.catalogue.facts
    located = np.flatnonzero(np.isfinite(facts.latitude))
    located = located[even_sample(len(located), MOST_POINTS)]
    across = 2 if len(located) else 1
    figure, axes = panels(len(sums) * across, "", "", across=2)
    for number, (names, coverage) in enumerate(zip(sums, collection.coverage(sums), strict=True)):
        name = " + ".join(names)
        _draw_means(axes[number * across], name, [r for r in measurement.rows if r.concept == name])
        if len(located):
            panel, north = axes[number * across + 1], facts.latitude[located]
            shares = coverage[located] * (100 / FULL)
            dots = panel.scatter(
                facts.longitude[located], north, c=shares, s=max(4, 60 - len(north) // 20)
            )
            panel.set(xlabel="longitude", ylabel="latitude")
            panel.set_aspect(1 / max(np.cos(np.radians(north.mean())), 0.1), "datalim")
            panel.ticklabel_format(useOffset=False)
            panel.locator_params(nbins=4)
            figure.colorbar(dots, label=literal(f"{name}, % of each image"))
    write_atomically(target, Plot("Means", figure).content())


def _draw_means(panel: Any, name: str, rows: list[Row]) -> None:
    shown = [rows[place] for place in even_sample(len(rows), MOST_GROUPS)]
    some = f" ({len(shown)} of {len(rows)} groups)" * (len(shown) < len(rows))
    for place, row in enumerate(shown):
        panel.hlines(place, *(row.interval or (row.mean, row.mean)), color="C0")
    panel.plot([row.mean for row in shown], range(len(shown)), "o", color="C0")
    labels = [literal(f"{row.group[-28:]} ({row.images:,})") for row in shown]
    panel.set_yticks(range(len(shown)), labels, fontsize=min(10, 220 / len(shown)))
    panel.set(title=literal(name) + some, xlabel="mean coverage in %, with its 90% interval")
    panel.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))


def draw_sample(collection: Collection, count: int, folder: StrPath, seed: int = 0) -> list[Path]:
    """Copy images that chance chose into `images` of a new folder, to be labelled."""
    from scenequery.pipeline.photos.decoding import save_tile

    target = output_folder(folder, empty=True) / "images"
    if target.resolve().is_relative_to(collection.index.root):
        raise SceneQueryError(f"{folder} is inside the measured folder. Choose one outside it.")
    if not 0 < count <= len(collection):
        raise SceneQueryError(
            f"A sample has from 1 to {len(collection):,} images, and not {count:,}."
        )
    rows = np.random.default_rng(seed).choice(len(collection), count, replace=False)
    target.mkdir(parents=True)
    copies = []
    for number, path in enumerate(collection.paths(rows), 1):
        file, box = split_tile(path)
        copies.append(
            copy := target / f"{number:03}-{Path(file).name[-200:]}{'.png' if box else ''}"
        )
        if box:
            save_tile(path, copy)
        else:
            shutil.copyfile(file, copy)
    return copies
