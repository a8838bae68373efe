"""Search by coverage."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.index.catalogue import View
from scenequery.pipeline.methods import (
    CALIBRATE_HINT,
    METHODS,
    Method,
    Selection,
    as_method,
    select_by_paper,
    select_calibrated,
)
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.search.prediction import DistributionLike, as_distribution
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.forecast import Forecast, Outlook
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.query import Term, parse_query

PAINT_HINT = "Paint more of the randomly offered images in `scenequery serve`."
BLOCK = 4096


@dataclass(frozen=True)
class Match:
    """`coverage` is estimated, in percent. `probability` is the chance that the image matches."""

    path: str
    coverage: dict[str, float]
    probability: float | None


class Answer:
    """The selected images, best first. Paths are looked up only when they are asked for."""

    def __init__(
        self, collection: Collection, terms: list[Term], selection: Selection, plan: dict[str, Any]
    ) -> None:
        self.collection, self.terms, self.plan = collection, terms, plan
        self.view: View = collection.view
        self.rows: np.ndarray = selection.rows
        self.forecast: Forecast = selection.forecast
        self.outlook: Outlook | None = selection.outlook
        names = dict.fromkeys(name for term in terms for name in term.concepts)
        self.concepts = {name: collection.concept(name) for name in names}

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Match]:
        for start in range(0, len(self), BLOCK):
            yield from self.matches(start, start + BLOCK)

    @property
    def paths(self) -> list[str]:
        return self.view.paths(self.collection.folder, self.rows)

    def matches(self, start: int = 0, stop: int | None = None) -> list[Match]:
        rows = self.rows[start:stop]
        shares = {n: c.estimates.coverage[c.column][rows] / FULL for n, c in self.concepts.items()}
        for term in self.terms:
            shares[term.name] = np.sum([shares[n] for n in term.concepts], axis=0).clip(max=1)
        percents = (100 * np.transpose(list(shares.values()))).round(1).tolist()
        chances = [None] * len(rows)
        if self.outlook:
            chances = self.outlook.probability[rows].astype(float).round(4).tolist()
        paths = self.view.paths(self.collection.folder, rows)
        return [
            Match(path, dict(zip(shares, coverage, strict=True)), chance)
            for path, coverage, chance in zip(paths, percents, chances, strict=True)
        ]

    def as_dict(self, results: bool = True) -> dict[str, Any]:
        listed = [vars(match) for match in self] if results else []
        return {"results": listed, "plan": self.plan, "forecast": asdict(self.forecast)}

    def summary(self) -> str:
        """The forecast in plain words."""
        forecast, found = self.forecast, f"{len(self):,} of {len(self.view):,} images"
        if forecast.reason or forecast.precision is None or forecast.recall is None:
            return f"{found}. {forecast.reason or 'Nothing is likely to match.'}"

        def percent(value: float, ends: tuple[float, float] | None) -> str:
            return f"{100 * ends[0]:.0f}-{ends[1]:.0%}" if ends else f"about {value:.0%}"

        right = percent(forecast.precision, forecast.precision_interval)
        finds = percent(forecast.recall, forecast.recall_interval)
        return f"{found}; {right} of them right; finds {finds} of all matches."


def search(
    folder: FolderLike,
    query: str,
    *,
    goal: Aim = "joint",
    min_precision: float | None = None,
    min_recall: float | None = None,
    top: int | None = None,
    method: Method = "calibrated",
    distribution: DistributionLike = "complete",
    model: ModelLike = None,
    index: StrPath | None = None,
    update: bool = True,
    progress: Progress = silent,
) -> Answer:
    """Find the images that match a query such as "sky 20-40%, no building".

    `top` takes the likeliest so many in place of a goal. `distribution` is for the paper's methods.
    """
    method = as_method(method, METHODS)
    wanted = Goal(goal, min_precision, min_recall)
    if top is not None and (top < 0 or wanted != Goal() or method != "calibrated"):
        raise SceneQueryError("`top` is a count, and cannot be joined with a goal or a method.")
    usual = isinstance(distribution, str) and distribution.lower() == "complete"
    if not usual and method in ("calibrated", "mapping"):
        raise SceneQueryError(f"`distribution` has no effect with the {method} method.")
    if method == "mapping" and goal != "joint":
        raise SceneQueryError("`goal` has no effect with the mapping method.")
    collection = opened_collection(folder, model, index, update, progress)
    terms = parse_query(query, collection.concepts)
    names = [name for term in terms for name in term.concepts]
    taught = [name for name in collection.taught_concepts if name in names]
    if method != "calibrated" and len(names) > 1:
        raise SceneQueryError("The paper's methods take one concept at a time; drop --method.")

    weights = None
    if not len(collection):
        reason = f"No images are indexed under {collection.folder}."
        selection = Selection(np.zeros(0, int), Forecast(None, None, reason=reason))
    elif method == "calibrated":
        conditions = [(collection.belief(term.concepts), term.interval) for term in terms]
        selection = select_calibrated(
            conditions, wanted, top, PAINT_HINT if taught else CALIBRATE_HINT
        )
    else:
        concept = collection.concept(names[0])
        complete = concept.model.distributions[concept.column]
        shares = as_distribution(distribution, concept.model.patches, complete)
        if not isinstance(distribution, str) or os.path.isfile(distribution):
            weights = shares.tolist()  # A saved loop must not depend on the file.
        selection = select_by_paper(
            method, concept.model, concept.column, concept.counts, terms[0].interval, wanted, shares
        )
    plan = {
        "query": ", ".join(map(str, terms)),
        "method": method,
        "goal": goal,
        "min_precision": min_precision,
        "min_recall": min_recall,
        "top": None if top is None else int(top),
        "distribution": weights or str(distribution).lower(),
        "images": len(collection),
        "selected": len(selection.rows),
        "taught": taught,
    }
    return Answer(collection, terms, selection, plan | selection.plan)
