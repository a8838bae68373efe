"""Routes for query by example and its feedback."""

from typing import Annotated, Any

import xxhash
from fastapi import APIRouter, Body, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from scenequery.errors import SceneQueryError
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.search.feedback_loop import FeedbackLoop, Ranked, describe_example
from scenequery.web.replies import Count, ImageId, Space, cards, reply
from scenequery.web.workspace import GoneError

router = APIRouter(prefix="/loops")

RESULTS = 48


@router.post("")
async def start(
    space: Space,
    request: Request,
    image: ImageId | None = None,
    where: str = "",
    top: Count | None = None,
) -> Response:
    """Begin from an indexed image, an image sent as the body, or a coverage query alone."""
    upload = await request.body()
    if image and upload:
        raise SceneQueryError("Begin from an indexed image or from an upload, not from both.")
    if top is not None and not where:
        raise SceneQueryError("`top` needs a coverage query.")

    def begin() -> Response:
        with space.lock:
            collection, examples = space.collection, list[Any]()
            if image:
                examples.append(space.row(image))
            elif upload:
                digest = xxhash.xxh3_128_digest(upload)
                examples.append(describe_example(collection, "the dropped file", digest, upload))
            answer = search(collection, where, top=top) if where else None
            loop = FeedbackLoop(collection, examples, where=answer)
            return reply(_results(loop) | {"loop": space.keep(loop)})

    return await run_in_threadpool(begin)


@router.post("/{key}/ask")
def ask(space: Space, key: str, count: Annotated[int, Query(ge=1, le=50)] = 8) -> Response:
    with space.lock:
        loop = space.loop(key)
        return reply({"pool": _ranked(loop, loop.ask(count))})


@router.put("/{key}/labels/{image}")
def label(
    space: Space,
    key: str,
    image: ImageId,
    relevant: Annotated[bool | None, Body(embed=True)] = None,
) -> Response:
    with space.lock:
        loop = space.loop(key)
        if not len(rows := loop.catalogue.rows_of(bytes.fromhex(image))):
            raise GoneError("That image is not in the index.")
        loop.label(int(rows[0]), relevant)
        return reply(_results(loop))


@router.post("/{key}/undo")
def undo(space: Space, key: str) -> Response:
    with space.lock:
        (loop := space.loop(key)).undo()
        return reply(_results(loop))


def _results(loop: FeedbackLoop) -> dict[str, Any]:
    labels = {digest.hex(): example.relevant for digest, example in loop.labels.items()}
    return {"results": _ranked(loop, loop.results(RESULTS)), "labels": labels}


def _ranked(loop: FeedbackLoop, images: list[Ranked]) -> list[dict[str, Any]]:
    listed = cards(loop.catalogue, [image.row for image in images])
    return [card | {"rank": image.rank} for card, image in zip(listed, images, strict=True)]
