"""A measurement as a plot, and the random sample that can correct it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.outputs import output_file, output_folder
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.reports.page import PANEL_INCHES, PLOT, Plot, literal, panels
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.measuring import UNDATED, Measurement, Row
from scenequery.retrieval.estimates import FULL, even_sample

MOST_GROUPS, MOST_NAMED, MOST_POINTS, MOST_PLOTTED = 60, 20, 20_000, 12
LONGEST_NAME, ROW_INCHES, PRINT_DPI = 28, 0.22, 200
MEAN = "mean coverage in %, with its 90% interval"


def plot_file(path: StrPath, collection: Collection) -> Path:
    if Path(path).suffix.lower() != PLOT.suffix:
        raise SceneQueryError(f"{path}: a plot is written as PNG. End its name in {PLOT.suffix}.")
    if (target := output_file(path, PLOT)).resolve().is_relative_to(collection.index.root):
        raise SceneQueryError(
            f"{path} is inside the measured folder, and would count as one of its images next "
            "time. Choose a place outside it."
        )
    return target


def plot(measurement: Measurement, path: StrPath) -> None:
    """Each concept's means and intervals, beside a map of it if the images have positions."""
    collection, sums = measurement.collection, measurement.sums[:MOST_PLOTTED]
    target, names = plot_file(path, collection), [" + ".join(own) for own in sums]
    located = np.flatnonzero(np.isfinite(collection.catalogue.facts.latitude))
    located = located[even_sample(len(located), MOST_POINTS)]
    charts = [[row for row in measurement.rows if row.concept == name] for name in names]
    if measurement.by is None:
        charts = [measurement.rows]
    figure, axes = panels(len(charts) + len(sums) * bool(len(located)), "", "", across=2)
    paired = len(located) and measurement.by
    timed = measurement.by in ("year", "month") and any(r.group != UNDATED for r in charts[0])
    for panel, rows in zip(axes[::2] if paired else axes, charts, strict=False):
        if timed:
            _draw_periods(panel, rows)
        else:
            _draw_rows(panel, rows, grouped=bool(measurement.by))
    if len(located):
        maps = axes[1::2] if paired else axes[1:]
        for panel, name, coverage in zip(maps, names, collection.coverage(sums), strict=True):
            _draw_map(panel, measurement, name, located, coverage)
    listed = 0 if timed else min(len(charts[0]), MOST_GROUPS)
    tall = max(PANEL_INCHES[1], 0.9 + ROW_INCHES * listed) * -(-len(axes) // 2)
    figure.set_size_inches(11 if axes[1:] else 6.4, tall + 0.3)
    figure.supxlabel(literal(_caption(measurement)), fontsize=9, color="0.35")
    write_atomically(target, Plot("Means", figure, dpi=PRINT_DPI).content())


def _caption(measurement: Measurement) -> str:
    collection, count = measurement.collection, len(measurement.sums)
    kind = "tiles" if collection.index.tile else "images"
    text = f"{len(collection):,} {kind} in {_short(collection.index.root.name)}."
    fewest, *_, most = sorted(2 * [row.labelled for row in measurement.rows])
    if not most:
        text += " Not corrected by labels."
    else:
        text += f" Corrected by {'up to ' * (fewest < most)}{most} labelled {kind}."
    return text + f" The first {MOST_PLOTTED} of {count} concepts." * (count > MOST_PLOTTED)


def _draw_rows(panel: Any, rows: list[Row], grouped: bool) -> None:
    largest = np.argsort([-row.images for row in rows], kind="stable")[:MOST_GROUPS]
    shown = [rows[place] for place in np.sort(largest)]
    for place, row in enumerate(shown):
        low, high = row.interval or (row.mean, row.mean)
        panel.hlines(place, low, high, color="C0")
        figures = f"  {row.mean:.1f}" + (f" ({low:.1f}-{high:.1f})" if row.interval else "")
        # In a column of their own, where they can hide no interval.
        panel.text(1, place, figures, va="center", size=9, transform=panel.get_yaxis_transform())
    panel.plot([row.mean for row in shown], range(len(shown)), "o", color="C0", markersize=5)
    labels = [f"{_short(r.group)} ({r.images:,})" if grouped else _short(r.concept) for r in shown]
    panel.set_yticks(range(len(shown)), list(map(literal, labels)), fontsize=9)
    some = f", the {len(shown)} largest of {len(rows):,} groups" * (len(shown) < len(rows))
    panel.set(title=literal(rows[0].concept) + some if grouped else "", xlabel=MEAN)
    panel.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))


def _draw_periods(panel: Any, rows: list[Row]) -> None:
    from matplotlib.ticker import MaxNLocator

    dated = [row for row in rows if row.group != UNDATED]
    periods = np.array([np.datetime64(row.group) for row in dated])
    steps = (periods - periods[0]).astype(int)
    ends = np.transpose([row.interval or (row.mean, row.mean) for row in dated])
    panel.vlines(steps, *ends, color="C0", linewidth=1)
    panel.plot(steps, [row.mean for row in dated], "o", color="C0", markersize=4)
    panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 6], integer=True, min_n_ticks=1))
    panel.xaxis.set_major_formatter(lambda step, _: str(periods[0] + round(step)))
    panel.set(title=literal(rows[0].concept), ylabel=MEAN, ylim=(0, None))
    panel.set_xlim(-0.5 - steps[-1] / 50, 0.5 + steps[-1] * 1.02)
    for row in rows[len(dated) :]:
        panel.set_xlabel(f"Not shown: {row.images:,} undated, with a mean of {row.mean:.1f}%")


def _draw_map(
    panel: Any, measurement: Measurement, name: str, rows: np.ndarray, coverage: np.ndarray
) -> None:
    facts = measurement.collection.catalogue.facts
    east, north, folder = facts.longitude[rows], facts.latitude[rows], facts.folder[rows]
    size = np.clip(5000 / len(rows), 3, 60)
    dots = panel.scatter(east, north, size, coverage[rows] * (100 / FULL), vmin=0, linewidths=0)
    if measurement.by == "folder" and 1 < len(np.unique(folder)) <= MOST_NAMED:
        box = {"color": "white", "alpha": 0.75, "pad": 1}
        for number in np.unique(folder):
            place = np.median(east[folder == number]), np.median(north[folder == number])
            label = literal(_short(facts.folders[number].rstrip("/") or "."))
            panel.text(*place, label, size=7, ha="center", bbox=box, in_layout=False)
    panel.set(title=literal(name), xlabel="longitude", ylabel="latitude")
    panel.set_aspect(1 / max(np.cos(np.radians(north.mean())), 0.1), "datalim")
    panel.ticklabel_format(useOffset=False)
    panel.locator_params(nbins=4)
    panel.figure.colorbar(dots, label="each image's estimate, in %")


def _short(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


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
