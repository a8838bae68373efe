"""Checking a search: each yes or no narrows its forecast and mends its ranking."""

from functools import cached_property

import numpy as np

from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.coverage_search import read_query, search
from scenequery.pipeline.search.interviews.interview import Interview, Question, Shelf
from scenequery.pipeline.search.results import Results, Unranked
from scenequery.pipeline.teaching.answers import Topic
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.query import All, conjuncts, printed

SPREAD = 8
"""Questions take turns among so many that are spread along the ranking."""


def standard_form(query: str, collection: Collection) -> str:
    """One text for a query, whatever its spelling and the order of its conditions."""
    conditions = conjuncts(read_query(query, collection.lexicon)[0])
    return printed(All(tuple(sorted(conditions, key=printed))))


class Check(Interview):
    """The answers belong to the query, in whatever order and with whatever options it is asked."""

    def __init__(self, collection: Collection, asked: Topic, progress: Progress = silent) -> None:
        super().__init__(collection, Topic("check", standard_form(asked.query, collection)))
        self.asked, self._progress = asked, progress

    @cached_property
    def answers(self) -> dict[str, bool]:
        """As `search` takes them."""
        paths = self.collection.paths([*self.answered_rows])
        return dict(zip(paths, self.answered_rows.values(), strict=True))

    @cached_property
    def answer(self) -> Answer:
        return self._search(self.answers)

    @property
    def unchecked_answer(self) -> Answer:
        return self._search({}) if self.answers else self.answer

    def sizes(self) -> dict[Shelf, int]:
        yes = sum(self.answered_rows.values())
        return {"suggested": len(self.answer), "yes": yes, "no": len(self.answered_rows) - yes}

    def shelf(self, name: Shelf) -> Results:
        if name not in ("yes", "no"):
            return self.answer
        rows = [row for row, verdict in self.answered_rows.items() if verdict == (name == "yes")]
        return Unranked(self.collection, self.collection.catalogue, np.array(rows, int))

    def question(self) -> Question | None:
        return self._question(self._choose) if self.answer.concepts else None

    def _choose(self, passed_over: set[bytes]) -> Question | None:
        answer = self.answer
        if answer.outlook is not None:
            rows = answer.narrowing.rows_at(answer.outlook.questions(SPREAD + len(passed_over)))
        else:
            asking = self._search(self.answers, SPREAD + len(passed_over))
            rows = answer.narrowing.rows_at(asking.selection.questions)
        rows = rows[answer.catalogue.other_than(passed_over)[rows]]
        return Question(int(np.take(rows, len(self.steps), mode="wrap"))) if len(rows) else None

    def _search(self, answers: dict[str, bool], ask: int | None = None) -> Answer:
        return search(
            self.collection,
            self.asked.query,
            top=self.asked.top,
            distinct=self.asked.distinct,
            second_look="accurate" if self.asked.second_look else None,
            answers=answers or None,
            ask=ask,
            progress=self._progress,
        )
