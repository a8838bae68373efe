"""Routes for Check and Refine. Each reply is the whole view, worked out from the kept answers."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from scenequery.pipeline.search.interviews.check import Check
from scenequery.pipeline.search.interviews.interview import (
    Interview,
    Question,
    Shelf,
    saved_interviews,
)
from scenequery.pipeline.search.interviews.refinement import Refinement
from scenequery.pipeline.teaching.answers import Topic
from scenequery.web.cards import cards, conditions, first_page, forecast
from scenequery.web.replies import PAGE, Count, ImageId, PageLength, Space, csv_file, view
from scenequery.web.search_routes import Asked
from scenequery.web.workspace import row_of

router = APIRouter(prefix="/interviews")

Kind = Literal["check", "refine"]


@dataclass
class Sitting:
    """The topic that a page is on, and how it shows it.

    A page that is `asking` about an image, `after` a step, keeps it unless there is a later step.
    """

    space: Space
    kind: Kind
    asked: Asked
    like: ImageId | None = None
    shelf: Shelf = "suggested"
    length: PageLength = PAGE
    asking: ImageId | None = None
    after: Count = 0

    @property
    def topic(self) -> Topic:
        return replace(self.asked, kind=self.kind, example=self.like or "")

    def interview(self) -> Check | Refinement:
        collection = self.space.collection
        if self.kind == "check":
            return Check(collection, self.asked, self.space.progress)
        return Refinement(collection, self.topic)

    def kept_question(self, interview: Interview) -> bytes | None:
        last = interview.last_step
        is_current = self.after == (last.id if last else 0)
        return bytes.fromhex(self.asking) if self.asking and is_current else None

    def reply(self, asking: bytes | None = None) -> Response:
        interview, catalogue = self.interview(), self.space.collection.catalogue
        last, asking = interview.last_step, asking or self.kept_question(interview)
        rows = catalogue.rows_of(asking).tolist() if asking else []
        question = Question(rows[0], asking in interview.verdicts) if rows else interview.question()
        return view(
            self.space,
            question=question and cards(catalogue, [question.row])[0] | vars(question),
            said={digest.hex(): verdict for digest, verdict in interview.verdicts.items()},
            last=last and {"id": last.id},
            results=first_page(self.space, interview.shelf(self.shelf), self.length),
            shelves=interview.sizes(),
            **(_findings(interview) if isinstance(interview, Check) else {}),
        )


Page = Annotated[Sitting, Depends()]


@router.get("/{kind}/saved")
def saved(space: Space, kind: Kind) -> Response:
    with space.using() as collection:
        return view(space, saved=[_listed(each) for each in saved_interviews(collection, kind)])


@router.get("/{kind}")
def show(page: Page) -> Response:
    with page.space.using():
        return page.reply()


@router.post("/{kind}/steps")
def say(page: Page, image: ImageId, said: Literal["yes", "no", "skip", "retract"]) -> Response:
    """An answer about another image than the question leaves the question where it is."""
    with page.space.using() as collection:
        question = page.kept_question(interview := page.interview())
        interview.say(row_of(collection.catalogue, image), said)
        return page.reply(None if page.asking == image else question)


@router.delete("/{kind}/steps/{step}")
def undo(page: Page, step: Count) -> Response:
    """Only if that is still the last step. Its image is asked about again."""
    with page.space.using():
        if (last := (interview := page.interview()).last_step) is None or last.id != step:
            return page.reply()
        interview.undo()
        return page.reply(last.digest)


@router.delete("/{kind}")
def forget(page: Page) -> Response:
    """Takes a topic as `saved` gives it, whose query need not be readable any more."""
    with page.space.using() as collection:
        Interview(collection, page.topic).forget()
    return saved(page.space, page.kind)


@router.get("/check/csv")
def download_answers(space: Space, asked: Asked) -> Response:
    """As `search --answers` reads them."""
    with space.using() as collection:
        answers = Check(collection, asked).answers
    rows = [(path, "yes" if matches else "no") for path, matches in answers.items()]
    return csv_file([("path", "match"), *rows], "answers.csv")


@router.post("/refine/uploads")
async def upload(space: Space, request: Request, name: str = "the dropped file") -> Response:
    def begin(content: bytes) -> Response:
        with space.using() as collection:
            return view(space, like=Refinement.from_upload(collection, name, content).topic.example)

    return await run_in_threadpool(begin, await request.body())


def _findings(check: Check) -> dict[str, Any]:
    return {
        "conditions": conditions(check.answer),
        "forecast": forecast(check.answer),
        "unchecked": check.unchecked_answer.forecast,
    }


def _listed(interview: Interview) -> dict[str, Any]:
    topic, verdicts = interview.topic, [*interview.verdicts.values()]
    return {
        "parameters": {
            "like": topic.example,
            "q": topic.query,
            "top": topic.top,
            "distinct": topic.distinct,
            "again": topic.second_look,
        },
        "yes": sum(verdicts),
        "no": len(verdicts) - sum(verdicts),
        "touched": interview.steps[-1].made_at,
    }
