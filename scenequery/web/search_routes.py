"""Routes for the collection's state, its pictures, and coverage search."""

import io
import os
from dataclasses import asdict
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from fastapi import APIRouter
from starlette.responses import Response

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.reports.exports import answer_table
from scenequery.pipeline.search.answer import Answer, search
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.web.replies import PAGE, Count, ImageId, Space, cards, reply

router = APIRouter()

CURVE_POINTS = 120
HISTOGRAM_BINS = 40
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
                "skipped": len(collection.view.skipped),
                "grid": collection.model.extractor.grid,
                "concepts": collection.concepts,
                "indexing": indexing,
            }
        )


@router.get("/histograms")
def histograms(space: Space) -> Response:
    with space.lock:
        collection = space.collection
        return reply(
            [[n, collection.histogram(n, HISTOGRAM_BINS).tolist()] for n in collection.concepts]
        )


@router.get("/search")
def find(space: Space, q: str = "", top: Count | None = None, start: Count = 0) -> Response:
    """One page of results; an empty query lists every image.

    A query that cannot be read is an ordinary answer here, since it is usually half typed.
    """
    with space.lock:
        view = space.collection.view
        if not q.strip():
            rows = range(len(view))[start : start + PAGE]
            return reply({"terms": [], "selected": len(view), "results": cards(view, rows)})
        try:
            answer = search(space.collection, q, top=top)
        except SceneQueryError as error:
            return reply({"error": str(error)})
        return reply(
            {
                "terms": [{"concepts": t.concepts, "range": t.interval} for t in answer.terms],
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
            write_csv(text, answer_table(answer))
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


def _page(answer: Answer, start: int) -> list[dict[str, Any]]:
    rows = answer.rows[start : start + PAGE].tolist()
    results = cards(answer.view, rows)
    maps = {name: concept.maps(rows) for name, concept in answer.concepts.items() if rows}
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
