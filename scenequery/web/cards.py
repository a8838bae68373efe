"""Images and answers as the page wants them."""

from dataclasses import replace
from typing import Any

import numpy as np

from scenequery.detectors.maps import LEVELS
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.results import Likeness, Results
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.calibrated.outlook import Forecast
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.facts import Period
from scenequery.retrieval.query import Either, Query, Term, conjuncts, printed, terms_of
from scenequery.web.workspace import Workspace

CURVE_POINTS = 120
HISTOGRAM_BINS = 40

Card = dict[str, Any]


def cards(catalogue: Catalogue, rows: np.ndarray | list[int]) -> list[Card]:
    """`name` is within the folder. `aspect` and `taken` are None until they have been read."""
    rows, facts = np.asarray(rows, int), catalogue.facts
    days = np.datetime_as_string(facts.taken[rows], "D").tolist()
    about = catalogue.digests_of(rows), catalogue.names(rows), catalogue.boxes(rows), days
    return [
        {
            "id": digest.hex(),
            "name": _shown_name(name),
            "aspect": round(box.width / box.height, 3) if box.height else None,
            "taken": None if day == "NaT" else day,
        }
        for digest, name, box, day in zip(*about, strict=True)
    ]


def first_page(space: Workspace, results: Results, length: int) -> dict[str, Any]:
    return {"key": space.keep(results), "count": len(results), "images": page(results, 0, length)}


def page(results: Results, start: int, length: int) -> list[Card]:
    rows = results.rows[start : start + length]
    listed, maps = cards(results.catalogue, rows), results.maps_of(rows)
    for place, card in enumerate(listed):
        card["patches"] = [[name, bits(own[place] > LEVELS // 2)] for name, own in maps.items()]
    if isinstance(results, Answer):
        names = dict.fromkeys(term.name for term in terms_of(results.query))
        for card, match in zip(listed, results.matches(start, start + length), strict=True):
            card["coverage"] = [(name, match.coverage[name]) for name in names]
            card |= {"probability": match.probability, "standsFor": match.stands_for}
    elif isinstance(results, Likeness):
        for card, rank in zip(listed, results.ranks[start : start + length], strict=True):
            card["rank"] = rank
    return listed


def bits(mask: np.ndarray) -> str:
    """Patches, row by row, as 0 and 1."""
    return (mask.ravel().astype(np.uint8) + ord("0")).tobytes().decode()


def conditions(answer: Answer) -> list[list[dict[str, Any]]]:
    """What must all hold, each as its choices. The page has controls for ranges and dates."""

    def choice(part: Query, alone: bool) -> dict[str, Any]:
        described: dict[str, Any] = {"text": printed(part, outermost=False)}
        described["isCertain"] = not terms_of(part)
        if isinstance(part, Period) and alone:
            return described | {"relation": part.relation, "date": part.date}
        if not isinstance(part, Term):
            return described
        coverage = answer.coverage.get(part.name, np.zeros(0))
        bins = coverage.astype(np.intp) * HISTOGRAM_BINS // (FULL + 1)
        return described | {
            "words": " + ".join(part.concepts),
            "range": part.interval,
            "amount": str(part.interval),
            "region": part.region,
            "histogram": np.bincount(bins, minlength=HISTOGRAM_BINS).tolist(),
            "taught": any(name in answer.plan["taught"] for name in part.concepts),
        }

    return [
        [choice(p, False) for p in part.parts] if isinstance(part, Either) else [choice(part, True)]
        for part in conjuncts(answer.query)
    ]


def forecast(answer: Answer) -> Forecast:
    """With the page's remedies for a missing one, in place of the command line's."""
    if (obstacle := answer.selection.obstacle) is None:
        return answer.forecast
    paint = ", or paint more random ones in Teach" if answer.plan["taught"] else ""
    reason = f"No forecast yet: {obstacle}. Check {LEAST_IMAGES} photos{paint}."
    return replace(answer.forecast, reason=reason)


def curve(answer: Answer) -> list[list[float]]:
    """Points of (images, precision, recall), spread evenly along the forecast's curve."""
    if (outlook := answer.outlook) is None or answer.plan["distinct"]:
        return []
    steps = np.hypot(np.diff(outlook.precision), np.diff(outlook.recall))
    travelled = np.append(0, steps.cumsum())
    stops = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], CURVE_POINTS)))
    return np.transpose([outlook.cuts, outlook.precision, outlook.recall])[stops].round(4).tolist()


def _shown_name(name: str) -> str:
    file, box = split_tile(name)
    return f"{file} at {box.x}, {box.y}" if box else name
