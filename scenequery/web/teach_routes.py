"""Routes for teaching a concept. Its name is a parameter, since it may hold any character."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body
from pydantic import StringConstraints
from starlette.responses import Response

from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.results import Unranked
from scenequery.pipeline.teaching.journal import Edit
from scenequery.pipeline.teaching.lesson import Lesson, Offer
from scenequery.web.cards import bits, cards, first_page
from scenequery.web.replies import PAGE, Count, ImageId, PageLength, Space, attachment, view
from scenequery.web.workspace import Workspace, row_of

router = APIRouter(prefix="/lessons")

Bits = Annotated[str, StringConstraints(pattern="^[01]{1,10000}$"), Body(embed=True)]


@router.get("/saved")
def saved(space: Space) -> Response:
    with space.using() as collection:
        lessons = map(collection.teach, collection.labels.begun_concepts())
        return view(space, saved=[lesson.status for lesson in lessons])


@router.get("")
def show(
    space: Space,
    concept: str,
    image: ImageId | None = None,
    browse: bool = False,
    length: PageLength = PAGE,
) -> Response:
    """The image that the user chose or left unsaved, or else the next. `browse` lets them pick."""
    with space.using() as collection:
        lesson = collection.teach(concept)
        if browse:
            return _reply(space, lesson, None, length)
        wanted = [bytes.fromhex(image)] if image else reversed(lesson.journal.drafts())
        skipped = [] if image else lesson.journal.skipped()
        offers = (_look(lesson, digest) for digest in wanted if digest not in skipped)
        offer = next(filter(None, offers), None)
        notice = "That photo has been edited or removed." if image and not offer else None
        return _reply(space, lesson, offer or _next(lesson), length, notice)


@router.post("/strokes")
def stroke(space: Space, concept: str, image: ImageId, before: Bits, after: Bits) -> Response:
    with space.using() as collection:
        lesson, row = collection.teach(concept), row_of(collection.catalogue, image)
        lesson.stroke(row, _mask(before), _mask(after))
        return _reply(space, lesson, lesson.look(row))


@router.put("/paintings")
def paint(space: Space, concept: str, image: ImageId, patches: Bits) -> Response:
    """Saves the image's draft, which another window may have added to, or else `patches`."""
    with space.using() as collection:
        lesson, row = collection.teach(concept), row_of(collection.catalogue, image)
        draft = lesson.journal.drafts().get(bytes.fromhex(image))
        lesson.paint(row, draft.mask if draft else _mask(patches))
        return _reply(space, lesson, _next(lesson))


@router.delete("/paintings")
def remove(space: Space, concept: str, image: ImageId, shown: ImageId | None = None) -> Response:
    with space.using() as collection:
        (lesson := collection.teach(concept)).erase(bytes.fromhex(image))
        return _reply(
            space, lesson, _look(lesson, bytes.fromhex(shown)) if shown else _next(lesson)
        )


@router.post("/skips")
def skip(space: Space, concept: str, image: ImageId) -> Response:
    with space.using() as collection:
        (lesson := collection.teach(concept)).skip(row_of(collection.catalogue, image))
        return _reply(space, lesson, _next(lesson))


@router.post("/{turn}/{edit}")
def undo_or_redo(
    space: Space, concept: str, turn: Literal["undo", "redo"], edit: Count
) -> Response:
    """Only if that edit is still the one in turn. The reply shows its image."""
    with space.using() as collection:
        journal = (lesson := collection.teach(concept)).journal
        due = journal.to_undo() if turn == "undo" else journal.to_redo()
        if due and due.id == edit:
            journal.undo() if turn == "undo" else journal.redo()
        return _reply(space, lesson, (due and _look(lesson, due.digest)) or _next(lesson))


@router.delete("")
def forget(space: Space, concept: str, everywhere: bool = False) -> Response:
    with space.using() as collection:
        (lesson := collection.teach(concept)).forget(everywhere)
        return _reply(space, lesson, _next(lesson))


@router.get("/export")
def export(space: Space, concept: str) -> Response:
    with space.using() as collection, tempfile.TemporaryDirectory() as scratch:
        dataset = collection.teach(concept).export(Path(scratch, "dataset"))
        archive = Path(shutil.make_archive(str(dataset), "zip", dataset)).read_bytes()
    return attachment(archive, "labels.zip", "application/zip")


def _mask(text: str) -> list[bool]:
    return [bit == "1" for bit in text]


def _look(lesson: Lesson, digest: bytes) -> Offer | None:
    rows = lesson.index.catalogue.rows_of(digest)
    return lesson.look(int(rows[0])) if len(rows) else None


def _next(lesson: Lesson) -> Offer | None:
    """A new concept starts from images that the user picks, since nothing can find one yet."""
    return None if lesson.status.wants_examples else lesson.offer()


def _reply(
    space: Workspace,
    lesson: Lesson,
    offer: Offer | None,
    length: int = PAGE,
    notice: str | None = None,
) -> Response:
    collection, journal = space.collection, lesson.journal
    content: dict[str, Any] = {"results": None, "offer": None, "notice": notice}
    if offer is None:
        content["results"] = first_page(space, _shuffled(collection), length)
    else:
        [card] = cards(collection.catalogue, [offer.row])
        content["offer"] = card | {"mask": bits(offer.guess >= 0.5), "random": offer.random}
    return view(
        space,
        status=lesson.status,
        setAside=lesson.is_set_aside(),
        paintings=_paintings(lesson),
        undo=_named(journal.to_undo()),
        redo=_named(journal.to_redo()),
        **content,
    )


def _shuffled(collection: Collection) -> Unranked:
    """In no order, so that a first example turns up early."""
    return Unranked(collection, collection.catalogue, collection.catalogue.content_keys.argsort())


def _paintings(lesson: Lesson) -> list[dict[str, Any]]:
    """Unsaved ones first, then the newest."""
    drafts, index = lesson.journal.drafts(), lesson.index
    saved = {painting.digest: painting for painting in lesson.paintings}
    paintings = [*(p for d, p in saved.items() if d not in drafts), *drafts.values()]
    rows = {digest: row for row, digest in index.catalogue.rows_among(saved | drafts).items()}
    listed = []
    for painting in reversed(paintings):
        digest, name = painting.digest, painting.path.removeprefix(os.path.join(index.path, ""))
        if digest in rows:
            [card] = cards(index.catalogue, [rows[digest]])
        else:
            absent = "gone" if index.holds(digest, painting.path) else "elsewhere"
            card = {"id": digest.hex(), "name": name, "absent": absent}
        listed.append(card | {"mask": bits(painting.mask), "unsaved": digest in drafts})
    return listed


def _named(edit: Edit | None) -> dict[str, Any] | None:
    return {"id": edit.id, "kind": edit.kind} if edit else None
