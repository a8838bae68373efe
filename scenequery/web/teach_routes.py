"""Routes for teaching a concept. Its name is a parameter, since it may hold any character."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body
from starlette.responses import Response

from scenequery.pipeline.teaching.lesson import Lesson, Offer
from scenequery.web.replies import PAGE, Count, ImageId, Space, cards, reply

router = APIRouter(prefix="/lesson")


@router.get("")
def offer(space: Space, concept: str, image: ImageId | None = None) -> Response:
    """The next image to paint, or the one that the user chose."""
    with space.lock:
        lesson = space.collection.teach(concept)
        return _state(lesson, lesson.look(space.row(image)) if image else lesson.offer())


@router.delete("")
def forget(space: Space, concept: str) -> Response:
    with space.lock:
        lesson = space.collection.teach(concept)
        lesson.forget()
        return _state(lesson, lesson.offer())


@router.get("/starters")
def starters(space: Space, start: Count = 0) -> Response:
    """The collection in no order, so that a first example turns up early."""
    with space.lock:
        catalogue = space.collection.catalogue
        rows = catalogue.content_keys.argsort()[start : start + PAGE]
        return reply({"results": cards(catalogue, rows), "images": len(catalogue)})


@router.put("/{image}")
def paint(
    space: Space, concept: str, image: ImageId, patches: Annotated[list[bool], Body(embed=True)]
) -> Response:
    with space.lock:
        lesson = space.collection.teach(concept)
        lesson.paint(space.row(image), patches)
        return _state(lesson, lesson.offer())


@router.post("/{image}/undo")
def undo(space: Space, concept: str, image: ImageId) -> Response:
    """The reply shows what was undone, so that saving it again is a redo."""
    with space.lock:
        lesson = space.collection.teach(concept)
        painted = lesson.look(space.row(image))
        lesson.undo(painted.row)
        return _state(lesson, painted)


@router.post("/{image}/skip")
def skip(space: Space, concept: str, image: ImageId) -> Response:
    with space.lock:
        lesson = space.collection.teach(concept)
        lesson.skip(space.row(image))
        return _state(lesson, lesson.offer())


@router.get("/export")
def export(space: Space, concept: str) -> Response:
    with space.lock, tempfile.TemporaryDirectory() as scratch:
        dataset = space.collection.teach(concept).export(Path(scratch, "dataset"))
        archive = Path(shutil.make_archive(str(dataset), "zip", dataset)).read_bytes()
    headers = {"Content-Disposition": 'attachment; filename="labels.zip"'}
    return Response(archive, 200, headers, "application/zip")


def _state(lesson: Lesson, offer: Offer | None) -> Response:
    shown = None
    if offer is not None:
        [card] = cards(lesson.index.catalogue, [offer.row])
        shown = card | {"guess": offer.guess.ravel().round(2).tolist(), "random": offer.random}
    return reply({"status": lesson.status, "offer": shown})
