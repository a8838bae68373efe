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
from scenequery.pipeline.prediction import DistributionLike, as_distribution
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import FolderLike, opened_collection
from scenequery.pipeline.search.concepts import estimates_of, family_counts
from scenequery.pipeline.search.narrowing import narrowed
from scenequery.pipeline.search.repeats import enough_for, leaders_among
from scenequery.pipeline.search.replies import AnswersLike, read_answers, replies_to
from scenequery.pipeline.search.second_look import look_again
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import Forecast
from scenequery.retrieval.calibrated.ranking import Replies
from scenequery.retrieval.decisions import Diagram, diagram_of, sole_interval
from scenequery.retrieval.estimates import summed
from scenequery.retrieval.goals import Aim, Goal
from scenequery.retrieval.grammar import parse_query
from scenequery.retrieval.lexicon import Lexicon
from scenequery.retrieval.paper.optimiser import PaperMethod
from scenequery.retrieval.query import Quantity, Query, printed, terms_of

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
    distinct: bool = False,
    method: Method = "calibrated",
    distribution: DistributionLike = "complete",
    second_look: ModelLike = None,
    look_at: int | None = None,
    ask: int | None = None,
    answers: AnswersLike | None = None,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    update: bool | None = None,
    progress: Progress = silent,
) -> Answer:
    """Find the images that match a query such as "beach >30%, no people".

    `top` takes the likeliest so many in place of a goal. `distribution` is for the paper's methods.
    `distinct` keeps only the best of each burst or set of near-copies.
    `second_look` is a better model, for at most `look_at` images that could change the answer.
    `ask` chooses so many `questions`, and `answers` says of images whether they match.
    """
    method, wanted = as_method(method, METHODS), Goal(goal, min_precision, min_recall)
    _check_choices(method, wanted, top, distribution, second_look, look_at)
    _check_questions(method, ask, answers)
    said = {} if answers is None else read_answers(answers)
    better = None if second_look is None else as_model(second_look)
    collection = opened_collection(folder, model, index, exclude, tile, update, progress)
    tree, diagram = read_query(query, collection.lexicon)
    narrowing, terms = narrowed(tree, diagram, collection.catalogue), terms_of(tree)
    names = list(dict.fromkeys(name for term in terms for name in term.concepts))
    plan = {
        "query": printed(tree),
        "method": method,
        "goal": goal,
        "min_precision": min_precision,
        "min_recall": min_recall,
        "top": None if top is None else int(top),
        "distinct": distinct,
        "distribution": str(distribution).lower(),
        "second_look": None if better is None else _name_of(second_look),
        "look_at": look_at,
        "ask": ask,
        "answers": said or None,
        "images": len(collection),
        "lacking": narrowing.lacking,
        "taught": [name for name in collection.taught_concepts if name in names],
    }
    reason = (
        "None meets the query's facts."
        if len(collection)
        else f"No images are indexed under {collection.folder}."
    )
    nothing = Selection(np.zeros(0, int), Forecast(None, None, reason=reason))
    answer = Answer(collection, collection.catalogue, nothing.rows, tree, narrowing, nothing, plan)
    if narrowing.size:
        answer = _with_estimates(answer, names, progress)
        if method == "calibrated":
            answer = _calibrated(answer, diagram, wanted, better, progress)
        else:
            answer = _by_paper(answer, diagram, method, wanted, distribution, progress)
    rows, stands_for = narrowing.rows_at(answer.selection.rows), None
    if distinct:
        leaders, stands_for = np.unique(leaders_among(collection, rows), return_counts=True)
        rows, stands_for = rows[leaders][:top], stands_for[:top]
    plan |= answer.selection.plan | {"selected": len(rows)}
    return replace(answer, rows=rows, stands_for=stands_for, plan=plan)


def read_query(text: str, lexicon: Lexicon) -> tuple[Query, Diagram]:
    query = parse_query(text, lexicon)
    if (diagram := diagram_of(query)) is False:
        raise SceneQueryError(f"No image can meet the conditions {printed(query)}.")
    return query, diagram


def _shown(query: Query) -> dict[str, Quantity]:
    """Each concept by itself, and then the sums and regions."""
    alone = {name: Quantity((name,)) for term in terms_of(query) for name in term.concepts}
    return alone | {term.name: term.quantity for term in terms_of(query)}


def _with_estimates(answer: Answer, names: list[str], progress: Progress) -> Answer:
    """Every column that is missing is filled in one pass over the index."""
    collection, rows = answer.collection, answer.narrowing.rows
    parts = {name: collection.parts(*quantity) for name, quantity in _shown(answer.query).items()}
    needed = list(dict.fromkeys(part for own in parts.values() for part in own))
    found = dict(zip(needed, estimates_of(needed, answer.catalogue, progress), strict=True))
    coverage = {name: summed([found[part] for part in own]).coverage for name, own in parts.items()}
    coverage = {name: own if rows is None else own[rows] for name, own in coverage.items()}
    return replace(answer, concepts={name: parts[name][0] for name in names}, coverage=coverage)


def _calibrated(
    answer: Answer, diagram: Diagram, goal: Goal, better: Model | None, progress: Progress
) -> Answer:
    top, look_at, ask, said = map(answer.plan.get, ("top", "look_at", "ask", "answers"))
    collection, narrowing = answer.collection, answer.narrowing
    (rows, verdicts), strangers = replies_to(said or {}, collection.index)
    still_open = narrowing.holds(rows)
    replies = Replies(narrowing.places_of(rows[still_open]), verdicts[still_open])
    quantities = dict.fromkeys(term.quantity for term in terms_of(answer.query))
    beliefs = {q: collection.belief(collection.parts(*q), narrowing.rows) for q in quantities}
    inquiry = Inquiry(diagram, narrowing.size, beliefs, narrowing.verdicts)
    if better is not None:
        second = look_again(
            collection, narrowing, inquiry, replies, goal, top, better, look_at, progress
        )
        inquiry = replace(inquiry, beliefs={q: second.revise(q, b) for q, b in beliefs.items()})
        coverage = {
            n: second.coverage(q, answer.coverage[n]) for n, q in _shown(answer.query).items()
        }
        answer = replace(answer, coverage=coverage, second_look=second)

    def enough(order: np.ndarray) -> int:
        return enough_for(top or 0, collection, narrowing.rows_at(order))

    count = enough if top and answer.plan["distinct"] else top
    hint = PAINT_HINT if answer.plan["taught"] else CALIBRATE_HINT
    selection = select_calibrated(inquiry, goal, count, hint, replies, ask or 0)
    return replace(answer, selection=selection, unplaced=strangers)


def _by_paper(
    answer: Answer,
    diagram: Diagram,
    method: PaperMethod,
    goal: Goal,
    distribution: DistributionLike,
    progress: Progress,
) -> Answer:
    interval = sole_interval(diagram)
    if len(answer.coverage) != 1 or answer.narrowing.rows is not None or interval is None:
        raise SceneQueryError("The paper's methods take one range of one concept; drop --method.")
    [(name, concept)] = answer.concepts.items()
    model = concept.source.model
    shares = as_distribution(distribution, model.patches, model.distributions[model.family(name)])
    counts = family_counts(concept, answer.catalogue, progress)
    selection = select_by_paper(method, model, name, counts, interval, goal, shares)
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
        return model.name or "a model object"
    return os.path.abspath(str(model)) if os.path.isfile(str(model)) else str(model)
