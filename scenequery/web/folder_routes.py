"""Routes for the folder: how it stands, its pictures, its words, and pages of any results."""

import os
from functools import lru_cache
from typing import Literal

import numpy as np
from fastapi import APIRouter
from starlette.responses import Response

from scenequery.pipeline.index.store import Store
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.decoding import thumbnail
from scenequery.pipeline.teaching.answers import AnswerStore
from scenequery.pipeline.words import prevalence, weak_words
from scenequery.retrieval.regions import REGIONS
from scenequery.web.cards import page
from scenequery.web.replies import PAGE, Count, ImageId, Space, attachment, csv_file, reply
from scenequery.web.workspace import NO_IMAGE, GoneError

router = APIRouter()

SIDES = {"small": 480, "large": 1600}
SAMPLE = 240
MOST_TAUGHT = 4
MOST_SKIPPED = 1000


@router.get("/status")
async def status(space: Space) -> Response:
    """It waits for no other request, so that it can report on one."""
    follower, model = space.follower, space.collection.model
    follower.look()
    work, catalogue = follower.work, follower.catalogue
    return reply(
        {
            "folder": os.path.join(space.collection.folder, ""),
            "images": len(catalogue),
            "skipped": len(follower.skipped),
            "indexing": work,
            "work": space.work,
            "error": follower.error,
            "tiled": bool(space.collection.index.tile),
            "regions": list(REGIONS),
            "secondLook": model.name != "accurate",
            "state": space.state(catalogue),
        }
    )


@router.post("/update")
async def update(space: Space) -> Response:
    space.follower.look(now=True)
    return reply({})


@router.get("/skipped")
async def skipped(space: Space) -> Response:
    return reply(space.follower.skipped[:MOST_SKIPPED])


@router.get("/words")
def words(space: Space) -> Response:
    """Every name that a query may use, and those worth suggesting in this folder."""
    with space.using() as collection:
        model, taught, catalogue = (
            collection.model,
            collection.taught_concepts,
            collection.catalogue,
        )
        names = collection.lexicon.names
        lessons = (collection.teach(name).status for name in reversed(taught))
        taught_here = [lesson.concept for lesson in lessons if lesson.painted > lesson.elsewhere]
    # The same contents stay in the sample as the folder grows.
    keys = catalogue.content_keys
    rows = np.argpartition(keys, SAMPLE)[:SAMPLE] if len(keys) > SAMPLE else range(len(keys))
    digests = frozenset(catalogue.digests_of(rows))
    shares, common = _prevalence(collection.index.store, model, digests)
    weak = {*weak_words(model, names)} - {*taught}
    return reply(
        {
            "words": [
                {"name": n, "share": shares.get(n, 0), "weak": n in weak, "taught": n in taught}
                for n in names
            ],
            "synonyms": list(model.synonyms.items()),
            "suggested": list(dict.fromkeys([*taught_here[:MOST_TAUGHT], *common])),
        }
    )


@router.get("/images/{image}")
def picture(space: Space, image: ImageId, size: Literal["small", "large"] = "small") -> Response:
    catalogue, digest = space.follower.catalogue, bytes.fromhex(image)
    if paths := catalogue.paths(space.collection.folder, catalogue.rows_of(digest)[:1]):
        jpeg = _jpeg(image, paths[0], SIDES[size], space.max_megapixels)
    elif kept := AnswerStore(space.collection.labels.file).example(digest):
        jpeg = kept.picture
    else:
        raise GoneError(NO_IMAGE)
    return Response(jpeg, 200, {"Cache-Control": "private, max-age=86400"}, "image/jpeg")


@router.get("/results/{key}")
def more(space: Space, key: str, start: Count) -> Response:
    with space.using():
        return reply(page(space.kept(key), start, PAGE))


@router.get("/results/{key}/{kind}")
def download(space: Space, key: str, kind: Literal["csv", "txt"]) -> Response:
    with space.using():
        results = space.kept(key)
    if kind == "csv":
        return csv_file(results.table(), "selection.csv")
    lines = "".join(f"{path}\n" for path in results.paths)
    return attachment(os.fsencode(lines), "selection.txt", "text/plain")


@lru_cache(maxsize=512)
def _jpeg(image: str, path: str, side: int, max_megapixels: float) -> bytes:
    return thumbnail(path, side, max_megapixels)


@lru_cache(maxsize=1)
def _prevalence(
    store: Store, model: Model, digests: frozenset[bytes]
) -> tuple[dict[str, float], list[str]]:
    return prevalence(model, store.codes(model, list(digests))) if digests else ({}, [])
