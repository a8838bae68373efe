"""Search by coverage."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.methods import (
    CALIBRATE_HINT,
    METHODS,
    Method,
    Selection,
    as_method,
    select_by_paper,
    select_calibrated,
)
from scenequery.pipeline.model import Model, ModelLike, as_model
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import FolderLike, opened_collection
from scenequery.pipeline.search.concepts import estimates_of, family_counts
from scenequery.pipeline.search.prediction import DistributionLike, as_distribution
from scenequery.pipeline.search.replies import AnswersLike, read_answers, replies_to
from scenequery.pipeline.search.second_look import look_again
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.conditions import Condition
from scenequery.retrieval.calibrated.outlook import Forecast
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.paper.optimiser import PaperMethod
from scenequery.retrieval.query import parse_query

MOST_QUESTIONS = 10_000
PAINT_HINT = "Paint more of the randomly offered images in `scenequery serve`."


def search(
    folder: FolderLike,
    query: str,
    *,
    goal: Aim = "joint",
    min_precision: float | None = None,
    min_recall: float | None = None,
    top: int | None = None,
    method: Method = "calibrated",
    distribution: DistributionLike = "complete",
    second_look: ModelLike = None,
    look_at: int | None = None,
    ask: int | None = None,
    answers: AnswersLike | None = None,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    update: bool | None = None,
    progress: Progress = silent,
) -> Answer:
    """Find the images that match a query such as "beach >30%, no people".

    `top` takes the likeliest so many in place of a goal. `distribution` is for the paper's methods.
    `second_look` is a better model, for at most `look_at` images that could change the answer.
    `ask` chooses so many `questions`, and `answers` says of images whether they match.
    """
    method, wanted = as_method(method, METHODS), Goal(goal, min_precision, min_recall)
    _check_choices(method, wanted, top, distribution, second_look, look_at)
    _check_questions(method, ask, answers)
    said = {} if answers is None else read_answers(answers)
    better = None if second_look is None else as_model(second_look)
    collection = opened_collection(folder, model, index, exclude, update, progress)
    terms = parse_query(query, collection.lexicon)
    names = list(dict.fromkeys(name for term in terms for name in term.concepts))
    if method != "calibrated" and len(names) > 1:
        raise SceneQueryError("The paper's methods take one concept at a time; drop --method.")
    plan = {
        "query": ", ".join(map(str, terms)),
        "method": method,
        "goal": goal,
        "min_precision": min_precision,
        "min_recall": min_recall,
        "top": None if top is None else int(top),
        "distribution": str(distribution).lower(),
        "second_look": None if better is None else _name_of(second_look),
        "look_at": look_at,
        "ask": ask,
        "answers": said or None,
        "images": len(collection),
        "taught": [name for name in collection.taught_concepts if name in names],
    }
    nothing = Forecast(None, None, reason=f"No images are indexed under {collection.folder}.")
    answer = Answer(
        collection, collection.catalogue, terms, Selection(np.zeros(0, int), nothing), plan
    )
    if len(collection):
        concepts = {name: collection.concept(name) for name in names}
        estimates = estimates_of(list(concepts.values()), answer.catalogue, progress)
        coverage = {name: found.coverage for name, found in zip(names, estimates, strict=True)}
        answer = replace(answer, concepts=concepts, coverage=coverage)
        if method == "calibrated":
            answer = _calibrated(answer, wanted, better, progress)
        else:
            answer = _by_paper(answer, method, wanted, distribution, progress)
    return replace(answer, plan=plan | answer.selection.plan | {"selected": len(answer)})


def _calibrated(answer: Answer, goal: Goal, better: Model | None, progress: Progress) -> Answer:
    top, look_at, ask, said = map(answer.plan.get, ("top", "look_at", "ask", "answers"))
    replies, strangers = replies_to(said or {}, answer.collection.index)
    collection, terms, coverage, second = answer.collection, answer.terms, answer.coverage, None
    conditions = [Condition(collection.belief(t.concepts, progress), t.interval) for t in terms]
    if better is not None:
        second = look_again(collection, terms, conditions, goal, top, better, look_at, progress)
        conditions = [second.revise(t.concepts, c) for t, c in zip(terms, conditions, strict=True)]
        coverage = {name: second.coverage(name, column) for name, column in coverage.items()}
    sums = {t.name: c.belief.images.coverage for t, c in zip(terms, conditions, strict=True)}
    hint = PAINT_HINT if answer.plan["taught"] else CALIBRATE_HINT
    selection = select_calibrated(conditions, goal, top, hint, replies, ask or 0)
    found = replace(answer, selection=selection, coverage=coverage | sums)
    return replace(found, second_look=second, unplaced=strangers)


def _by_paper(
    answer: Answer,
    method: PaperMethod,
    goal: Goal,
    distribution: DistributionLike,
    progress: Progress,
) -> Answer:
    [(name, concept)], [term] = answer.concepts.items(), answer.terms
    model = concept.source.model
    shares = as_distribution(distribution, model.patches, model.distributions[model.family(name)])
    counts = family_counts(concept, answer.catalogue, progress)
    selection = select_by_paper(method, model, name, counts, term.interval, goal, shares)
    if not isinstance(distribution, str) or os.path.isfile(distribution):
        selection.plan["distribution"] = shares.tolist()  # A saved loop must not need the file.
    return replace(answer, selection=selection)


def _check_choices(
    method: Method,
    goal: Goal,
    top: int | None,
    distribution: DistributionLike,
    second_look: ModelLike,
    look_at: int | None,
) -> None:
    if top is not None and (top < 0 or goal != Goal() or method != "calibrated"):
        raise SceneQueryError("`top` is a count, and cannot be joined with a goal or a method.")
    usual = isinstance(distribution, str) and distribution.lower() == "complete"
    if not usual and method in ("calibrated", "mapping"):
        raise SceneQueryError(f"`distribution` has no effect with the {method} method.")
    if method == "mapping" and goal.aim != "joint":
        raise SceneQueryError("`goal` has no effect with the mapping method.")
    if second_look is not None and method != "calibrated":
        raise SceneQueryError("A second look needs the calibrated method; drop --method.")
    if look_at is not None and (second_look is None or look_at < 1):
        raise SceneQueryError("`look_at` is a positive count of images for `second_look`.")


def _check_questions(method: Method, ask: int | None, answers: AnswersLike | None) -> None:
    if method != "calibrated" and (ask is not None or answers is not None):
        raise SceneQueryError("Questions and answers need the calibrated method; drop --method.")
    if ask is not None and not 0 <= ask <= MOST_QUESTIONS:
        raise SceneQueryError(f"`ask` is a count of images, of at most {MOST_QUESTIONS:,}.")


def _name_of(model: ModelLike) -> str:
    """As a saved loop can name it again, from any working folder."""
    if isinstance(model, Model):
        return model.card.get("name", "a model object")
    return os.path.abspath(str(model)) if os.path.isfile(str(model)) else str(model)
