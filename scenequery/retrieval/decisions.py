"""A query as a reduced, ordered decision diagram (Bryant, 1986).

Queries that mean the same have the same diagram, and every path through it tests a quantity once.
So they get the same answer, and `sky <10% or sky >50%` is not taken for two separate chances.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

from scenequery.errors import SceneQueryError
from scenequery.retrieval.facts import NO, UNKNOWN, YES, Fact
from scenequery.retrieval.query import (
    OPEN,
    All,
    Either,
    Interval,
    Not,
    Quantity,
    Query,
    Term,
    leaves,
)

MOST_DECISIONS = 200

Subject = Quantity | Fact


@dataclass(frozen=True, eq=False)
class Decision:
    """A quantity has an outcome for each stretch between `edges`, and a fact for each verdict."""

    subject: Subject
    edges: tuple[float, ...]
    outcomes: tuple["Diagram", ...]


Diagram = Decision | bool


def diagram_of(query: Query) -> Diagram:
    conditions, made = list(leaves(query)), dict[tuple, Decision]()
    order = sorted({_subject(condition) for condition in conditions}, key=repr)

    @cache
    def build(rest: Query | bool) -> Diagram:
        if isinstance(rest, bool):
            return rest
        if max(len(made), build.cache_info().currsize // 10) > MOST_DECISIONS:
            raise SceneQueryError("The query has too many cases. Split it in two.")
        tested = {_subject(condition): None for condition in leaves(rest)}
        subject = next(subject for subject in order if subject in tested)
        values: list[float] = [UNKNOWN, NO, YES]
        if isinstance(subject, Quantity):
            own = (c for c in conditions if isinstance(c, Term) and c.quantity == subject)
            values = sorted({0, *(edge for term in own for edge in _edges(term.interval))})
        outcomes = [build(_given(rest, subject, value, True)) for value in values]
        runs = [next(run) for _, run in groupby(zip(values, outcomes, strict=True), lambda p: p[1])]
        if len(runs) == 1:
            return outcomes[0]
        key: tuple = subject, (), tuple(outcomes)
        if isinstance(subject, Quantity):
            key = subject, tuple(value for value, _ in runs[1:]), tuple(then for _, then in runs)
        return made.setdefault(key, Decision(*key))

    return build(query)


def decisions(diagram: Diagram) -> list[Decision]:
    """Each one once, from the top."""
    seen: dict[Decision, None] = {}

    def visit(node: Diagram) -> None:
        if isinstance(node, Decision) and node not in seen:
            seen[node] = None
            for outcome in node.outcomes:
                visit(outcome)

    visit(diagram)
    return list(seen)


def weighted_sum(
    diagram: Diagram, weight: Callable[[Decision, int], Any], through: frozenset = frozenset()
) -> Any:
    """Over the paths to True that test all of `through`, the products of the weights on them."""

    @cache
    def total(node: Decision, needed: frozenset) -> Any:
        needed, terms = needed - {node.subject}, []
        for place, outcome in enumerate(node.outcomes):
            if isinstance(outcome, Decision):
                if (below := total(outcome, needed)) is not None:
                    terms.append(weight(node, place) * below)
            elif outcome and not needed:
                terms.append(weight(node, place))
        return sum(terms[1:], terms[0]) if terms else None

    found = total(diagram, through) if isinstance(diagram, Decision) else diagram
    total.cache_clear()  # It refers to itself, and would keep its arrays until a collection.
    return 0 if found is None else found


def sole_interval(diagram: Diagram) -> Interval | None:
    """The range, if all that a query asks is that one quantity lies in one."""
    if not isinstance(diagram, Decision):
        return Interval(0, 100) if diagram else None
    outcomes = diagram.outcomes
    if not diagram.edges or outcomes.count(True) != 1 or {*outcomes} != {True, False}:
        return None
    ends, place = [0, *diagram.edges, 100 + OPEN], outcomes.index(True)
    return Interval(ends[place], ends[place + 1] - OPEN)


def _subject(condition: Term | Fact) -> Subject:
    return condition.quantity if isinstance(condition, Term) else condition


def _edges(interval: Interval) -> Iterator[float]:
    """The least coverage inside it, and the least above it."""
    return (
        round(edge, 4) for edge in (interval.low, interval.high + OPEN) if edge <= 100 + OPEN / 2
    )


def _given(query: Query, subject: Subject, value: float, wanted: bool) -> Query | bool:
    """What is left of a query, or of its opposite, once a subject's value is known.

    `not` moves down to the conditions, since an unknown fact fails both a test and its opposite.
    """
    if isinstance(query, Not):
        return _given(query.part, subject, value, not wanted)
    if isinstance(query, All | Either):
        needs_all = isinstance(query, All) == wanted
        parts = [_given(part, subject, value, wanted) for part in query.parts]
        if any(part is (not needs_all) for part in parts):
            return not needs_all
        still_open = tuple(part for part in parts if not isinstance(part, bool))
        return (All if needs_all else Either)(still_open) if still_open else needs_all
    if _subject(query) != subject:
        return query if wanted else Not(query)
    if isinstance(query, Term):
        return (query.interval.low - OPEN / 2 <= value <= query.interval.high + OPEN / 2) == wanted
    return value == (YES if wanted else NO)
