"""What every group of routes uses."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Request
from pydantic import Field, StringConstraints
from starlette.responses import Response

from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.web.workspace import Workspace

PAGE = 60


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Space = Annotated[Workspace, Depends(_workspace)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
ImageId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


def reply(content: object, status: int = 200) -> Response:
    """JSON in ASCII, which can carry a file name that is not valid Unicode."""
    text = json.dumps(content, default=asdict)
    return Response(text, status, {"Cache-Control": "no-store"}, "application/json")


def cards(catalogue: Catalogue, rows: Sequence[int] | np.ndarray) -> list[dict[str, Any]]:
    """The id of each image, and its name within the folder."""
    paths = catalogue.paths(Path(os.sep), np.asarray(rows, int))
    return [
        {"id": digest.hex(), "name": path.removeprefix(os.sep)}
        for digest, path in zip(catalogue.digests_of(rows), paths, strict=True)
    ]
