"""Routes for the collection's state, its pictures, and coverage search."""

import io
import os
from dataclasses import asdict
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query
from starlette.responses import Response

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.retrieval.grammar import MOST_TERMS
from scenequery.retrieval.query import Query as Tree
from scenequery.retrieval.query import Term, conjuncts, printed
from scenequery.web.replies import PAGE, Count, ImageId, Space, cards, reply

router = APIRouter()

CURVE_POINTS = 120
HISTOGRAM_BINS = 40
MOST_SLIDERS = 24
SIDES = {"small": 420, "large": 1600}


@router.get("/status")
def status(space: Space) -> Response:
    with space.lock:
        indexing, collection = asdict(space.indexing), space.collection
        space.refresh()
        return reply(
            {
                "folder": str(collection.folder),
                "images": len(collection),
                "skipped": len(collection.catalogue.skipped),
                "grid": collection.model.extractor.grid,
                "concepts": _shown(collection),
                "indexing": indexing,
            }
        )


@router.get("/histograms")
def histograms(space: Space, also: Annotated[list[str] | None, Query()] = None) -> Response:
    """For the featured concepts, and `also` for those that a query names."""
    with space.lock:
        collection = space.collection
        names = list(dict.fromkeys([*(also or [])[:MOST_TERMS], *_shown(collection)]))
        counts = collection.histograms(names, HISTOGRAM_BINS).tolist()
        return reply(list(zip(names, counts, strict=True)))


@router.get("/search")
def find(space: Space, q: str = "", top: Count | None = None, start: Count = 0) -> Response:
    """One page of results; an empty query lists every image.

    A query that cannot be read is an ordinary answer here, since it is usually half typed.
    """
    with space.lock:
        catalogue = space.collection.catalogue
        if not q.strip():
            rows = range(len(catalogue))[start : start + PAGE]
            return reply(
                {"terms": [], "selected": len(catalogue), "results": cards(catalogue, rows)}
            )
        try:
            answer = search(space.collection, q, top=top)
        except SceneQueryError as error:
            return reply({"error": str(error)})
        return reply(
            {
                "terms": [_part(part) for part in conjuncts(answer.query)],
                "concepts": list(answer.concepts),
                "notes": answer.notes(),
                "selected": len(answer),
                "forecast": answer.forecast,
                "curve": _curve(answer),
                "results": _page(answer, start),
            }
        )


@router.get("/download")
def download(
    space: Space, q: str, kind: Literal["csv", "txt"], top: Count | None = None
) -> Response:
    text = io.StringIO()
    with space.lock:
        answer = search(space.collection, q, top=top)
        if kind == "csv":
            write_csv(text, answer.table())
        else:
            text.writelines(f"{path}\n" for path in answer.paths)
    headers = {"Content-Disposition": f'attachment; filename="selection.{kind}"'}
    return Response(
        os.fsencode(text.getvalue()), 200, headers, "text/csv" if kind == "csv" else "text/plain"
    )


@router.get("/images/{image}")
def picture(space: Space, image: ImageId, size: Literal["small", "large"] = "small") -> Response:
    with space.lock:
        [path] = space.collection.paths([space.row(image)])
    jpeg = _jpeg(image, path, SIDES[size], space.max_megapixels)
    return Response(jpeg, 200, {"Cache-Control": "private, max-age=86400"}, "image/jpeg")


@lru_cache(maxsize=512)
def _jpeg(image: str, path: str, side: int, max_megapixels: float) -> bytes:
    return thumbnail(path, side, max_megapixels)


def _shown(collection: Collection) -> list[str]:
    featured = collection.model.featured[:MOST_SLIDERS]
    return list(dict.fromkeys([*featured, *collection.taught_concepts]))


def _part(part: Tree) -> dict[str, Any]:
    """One of a query's conditions. A plain range of one concept is what a slider stands for."""
    if isinstance(part, Term) and part.name == part.concepts[0]:
        return {"text": printed(part), "concept": part.name, "range": part.interval}
    return {"text": printed(part)}


def _page(answer: Answer, start: int) -> list[dict[str, Any]]:
    rows = answer.rows[start : start + PAGE].tolist()
    results = cards(answer.catalogue, rows)
    maps = answer.maps_of(answer.rows[start : start + PAGE])
    for place, match in enumerate(answer.matches(start, start + PAGE)):
        results[place] |= {
            "coverage": list(match.coverage.items()),
            "probability": match.probability,
            "patches": [[name, levels[place].tolist()] for name, levels in maps.items()],
        }
    return results


def _curve(answer: Answer) -> list[list[float]]:
    """Points of (images, precision, recall), spread evenly along the forecast's curve."""
    if (outlook := answer.outlook) is None:
        return []
    steps = np.hypot(np.diff(outlook.precision), np.diff(outlook.recall))
    travelled = np.append(0, steps.cumsum())
    stops = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], CURVE_POINTS)))
    return np.transpose([outlook.cuts, outlook.precision, outlook.recall])[stops].round(4).tolist()
