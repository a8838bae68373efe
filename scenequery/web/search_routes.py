"""Routes for coverage search and for measuring.

Text that cannot be read is an ordinary reply here, since it is usually half typed.
"""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends
from starlette.responses import Response

from scenequery.errors import SceneQueryError
from scenequery.pipeline.search.interviews.check import Check
from scenequery.pipeline.search.measuring import measure
from scenequery.pipeline.search.results import Unranked
from scenequery.pipeline.teaching.answers import Topic
from scenequery.web.cards import conditions, curve, first_page, forecast
from scenequery.web.replies import PAGE, Count, PageLength, Space, csv_file, explained, view

router = APIRouter()

MOST_ROWS = 600

Grouping = Literal["folder", "year", "month"]


async def _asked(
    q: str = "", top: Count | None = None, distinct: bool = False, again: bool = False
) -> Topic:
    return Topic("check", q.strip(), "", top, distinct, again)


Asked = Annotated[Topic, Depends(_asked)]


@router.get("/search")
def search(space: Space, asked: Asked, length: PageLength = PAGE) -> Response:
    """An empty query lists every image. A query that has been checked takes in its answers."""
    with space.using() as collection:
        if not asked.query:
            every = Unranked(collection, collection.catalogue, np.arange(len(collection)))
            return view(space, conditions=[], results=first_page(space, every, length))
        try:
            answer = Check(collection, asked, space.progress).answer
        except SceneQueryError as error:
            return view(space, mistake=explained(error))
        return view(
            space,
            query=answer.plan["query"],
            conditions=conditions(answer),
            notes=answer.notes(),
            forecast=forecast(answer),
            curve=curve(answer),
            results=first_page(space, answer, length),
        )


@router.get("/measure")
def means(space: Space, concepts: str, by: Grouping | None = None) -> Response:
    with space.using() as collection:
        try:
            found = measure(collection, concepts, by=by, spread=True, progress=space.progress)
        except SceneQueryError as error:
            return view(space, mistake=explained(error))
        groups = len(found.rows) // len(found.sums)
        tables = [found.rows[at : at + groups] for at in range(0, len(found.rows), groups)]
        shown = [rows[:MOST_ROWS] for rows in tables]
        return view(space, tables=shown, groups=groups, notes=found.notes)


@router.get("/measure/csv")
def download_means(space: Space, concepts: str, by: Grouping | None = None) -> Response:
    with space.using() as collection:
        return csv_file(measure(collection, concepts, by=by).table(), "means.csv")
