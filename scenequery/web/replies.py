"""What every group of routes uses."""

import io
import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import Field, StringConstraints
from starlette.responses import Response

from scenequery.errors import UnknownConceptError
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.web.workspace import Workspace

PAGE = 60
LONGEST_PAGE = 3000


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Space = Annotated[Workspace, Depends(_workspace)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
PageLength = Annotated[int, Query(ge=0, le=LONGEST_PAGE)]
ImageId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


def reply(content: object, status: int = 200) -> Response:
    """JSON in ASCII, which can carry a file name that is not valid Unicode."""
    text = json.dumps(content, default=asdict)
    return Response(text, status, {"Cache-Control": "no-store"}, "application/json")


def view(space: Workspace, **content: Any) -> Response:
    """All that one view shows, with the state that it was true for."""
    return reply(content | {"state": space.state(space.collection.catalogue)})


def explained(error: Exception) -> str:
    """An error's message, with the page's remedy where the command line has another."""
    if not isinstance(error, UnknownConceptError):
        return str(error)
    remedy = f"Did you mean “{error.nearest}”?" if error.nearest else "You can add it in Teach."
    return f"“{error.name}” is not a known word. {remedy}"


def attachment(content: bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return Response(content, 200, headers, media_type)


def csv_file(rows: Iterable[Iterable[object]], name: str) -> Response:
    write_csv(text := io.StringIO(), rows)
    return attachment(os.fsencode(text.getvalue()), name, "text/csv")
