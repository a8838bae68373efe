"""Narrowing a collection to the images that a query's facts leave open."""

from dataclasses import dataclass

import numpy as np

from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.retrieval.decisions import Decision, Diagram, weighted_sum
from scenequery.retrieval.facts import UNKNOWN, Fact
from scenequery.retrieval.query import Quantity, Query, Term, leaves


@dataclass(frozen=True, eq=False)
class Narrowing:
    """`rows` is None if all are left. A forecast counts in places among the rows that are left.

    `lacking` counts the images that have no date, position or size, where the query asks for it.
    """

    rows: np.ndarray | None
    size: int
    verdicts: dict[Fact, np.ndarray]
    lacking: dict[str, int]

    def rows_at(self, places: np.ndarray) -> np.ndarray:
        return places if self.rows is None else self.rows[places]

    def places_of(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.rows is None else np.searchsorted(self.rows, rows)

    def holds(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool) if self.rows is None else np.isin(rows, self.rows)


def narrowed(query: Query, diagram: Diagram, catalogue: Catalogue) -> Narrowing:
    facts = [leaf for leaf in leaves(query) if not isinstance(leaf, Term)]
    if not facts or not len(catalogue):
        return Narrowing(None, len(catalogue), {}, {})
    verdicts = {fact: fact.verdicts(catalogue.facts) for fact in facts}
    unknown = {fact.needs: np.count_nonzero(verdicts[fact] == UNKNOWN) for fact in facts}

    def possible(node: Decision, place: int) -> np.ndarray | np.bool_:
        return np.True_ if isinstance(node.subject, Quantity) else verdicts[node.subject] == place

    rows = np.flatnonzero(np.broadcast_to(weighted_sum(diagram, possible), len(catalogue)))
    lacking = {need: int(count) for need, count in unknown.items() if count}
    return Narrowing(rows, len(rows), {fact: own[rows] for fact, own in verdicts.items()}, lacking)
