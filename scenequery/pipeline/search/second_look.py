"""A better, slower model's opinion of only those images that could change an answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.pipeline.index.sources import StoredSource
from scenequery.pipeline.index.update import index_contents
from scenequery.pipeline.model import Model
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.concepts import Concept, summaries
from scenequery.pipeline.workers import Progress
from scenequery.retrieval.calibrated.belief import revised
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, record_of_sum
from scenequery.retrieval.calibrated.conditions import Condition
from scenequery.retrieval.calibrated.outlook import look_ahead
from scenequery.retrieval.estimates import Estimates, summed
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.query import Term

USUAL_SHARE = 0.2
USUAL_MOST = 200


@dataclass(frozen=True)
class SecondLook:
    """`names` are the query's concepts that the model knows, each under the model's own name."""

    source: StoredSource
    names: dict[str, str]
    unknown: list[str]
    rows: np.ndarray
    digests: list[bytes]
    groups: np.ndarray
    unreadable: int

    def revise(self, names: Sequence[str], condition: Condition) -> Condition:
        if not (parts := self._parts(names)):
            return condition
        record = record_of_sum([record for part in parts if (record := part.record)])
        belief = revised(condition.belief, self.rows, record, self._estimates(parts))
        return Condition(belief, condition.interval)

    def coverage(self, name: str, first: np.ndarray) -> np.ndarray:
        coverage = first.copy()
        if parts := self._parts([name]):
            coverage[self.rows] = self._estimates(parts).coverage
        return coverage

    def redraw(self, maps: dict[str, np.ndarray], rows: np.ndarray) -> None:
        """Put this model's patches into the maps of some rows, if its grid is the same."""
        _, shown, seen = np.intersect1d(rows, self.rows, return_indices=True)
        for name, levels in maps.items():
            if len(seen) and levels.shape[1] == self.source.model.patches:
                for part in self._parts([name]):
                    levels[shown] = part.maps([self.digests[place] for place in seen])

    def notes(self) -> list[str]:
        notes = [f"Looked again at {len(self.rows):,} images."]
        if self.unreadable:
            notes.append(f"{self.unreadable:,} more could not be read, and keep their first look.")
        if self.unknown:
            notes.append(f"Only the first model judged: {', '.join(self.unknown)}.")
        return notes

    def _parts(self, names: Sequence[str]) -> list[Concept]:
        if not len(self.rows) or not self.names.keys() >= {*names}:
            return []
        groups = self.source.model.union(sorted({self.names[name] for name in names}))
        return [Concept(group, self.source) for group in groups]

    def _estimates(self, parts: Sequence[Concept]) -> Estimates:
        looks = self.source.store.features(self.source.model, self.digests).embeddings
        found = summaries(parts, self.digests)
        return summed([Estimates(**s, embeddings=looks, groups=self.groups) for s in found])


def look_again(
    collection: Collection,
    terms: Sequence[Term],
    conditions: Sequence[Condition],
    goal: Goal,
    top: int | None,
    model: Model,
    most: int | None,
    progress: Progress,
) -> SecondLook:
    """Run `model` on the images nearest the cut, and keep what it finds in the index."""
    if model.maps_key == collection.model.maps_key:
        raise SceneQueryError("A second look needs another model than the first.")
    asked = list(dict.fromkeys(name for term in terms for name in term.concepts))
    untaught = {*asked} - {*collection.taught_concepts}
    names = {name: own for name in untaught if (own := _measured_name(model, name))}

    outlook = look_ahead(conditions)
    usual = min(USUAL_MOST, max(int(USUAL_SHARE * len(collection)), 1))
    selected = outlook.guess(goal) if top is None else min(top, len(collection))
    rows = outlook.ranking.undecided(selected, most or usual)
    if not any(names.keys() >= {*term.concepts} for term in terms):
        rows = rows[:0]
    store, digests = collection.index.store, collection.catalogue.digests_of(rows)
    index_contents(store, model, dict(zip(digests, collection.paths(rows), strict=True)), progress)
    seen = np.array([store.has(model, digest) for digest in digests], bool)
    return SecondLook(
        StoredSource(store, model),
        names,
        [name for name in asked if name not in names],
        rows[seen],
        collection.catalogue.digests_of(rows[seen]),
        collection.catalogue.groups[rows[seen]],
        int((~seen).sum()),
    )


def _measured_name(model: Model, name: str) -> str | None:
    """A concept whose errors are not known cannot improve a forecast."""
    own = model.lexicon.meaning(name)
    record = None if own is None else model.record([own])
    return own if record and record.labelled >= LEAST_IMAGES else None
