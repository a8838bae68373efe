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
from scenequery.pipeline.search.narrowing import Narrowing
from scenequery.pipeline.workers import Progress
from scenequery.retrieval.calibrated.belief import Belief, revised
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, record_of_sum
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import look_ahead
from scenequery.retrieval.calibrated.ranking import Replies
from scenequery.retrieval.estimates import Estimates, summed
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.query import Quantity

USUAL_SHARE = 0.2
USUAL_MOST = 200


@dataclass(frozen=True)
class SecondLook:
    """`names` are the query's concepts that the model knows, each under the model's own name.

    `rows` are places in the query's narrowing.
    """

    source: StoredSource
    names: dict[str, str]
    unknown: list[str]
    rows: np.ndarray
    digests: list[bytes]
    groups: np.ndarray
    unreadable: int

    def revise(self, quantity: Quantity, belief: Belief) -> Belief:
        if not (parts := self._parts(*quantity)):
            return belief
        record = record_of_sum([record for part in parts if (record := part.record)])
        return revised(belief, self.rows, record, self._estimates(parts))

    def coverage(self, quantity: Quantity, first: np.ndarray) -> np.ndarray:
        coverage = first.copy()
        if parts := self._parts(*quantity):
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

    def _parts(self, names: Sequence[str], region: str | None = None) -> list[Concept]:
        if not len(self.rows) or not self.names.keys() >= {*names}:
            return []
        groups = self.source.model.union(sorted({self.names[name] for name in names}))
        return [Concept(group, self.source, region) for group in groups]

    def _estimates(self, parts: Sequence[Concept]) -> Estimates:
        looks = self.source.store.features(self.source.model, self.digests).embeddings
        found = summaries(parts, self.digests)
        return summed([Estimates(**s, embeddings=looks, groups=self.groups) for s in found])


def look_again(
    collection: Collection,
    narrowing: Narrowing,
    inquiry: Inquiry,
    replies: Replies,
    goal: Goal,
    top: int | None,
    model: Model,
    most: int | None,
    progress: Progress,
) -> SecondLook:
    """Run `model` on the images nearest the cut, and keep what it finds in the index."""
    if model.maps_key == collection.model.maps_key:
        raise SceneQueryError("A second look needs another model than the first.")
    asked = list(dict.fromkeys(name for quantity in inquiry.beliefs for name in quantity.concepts))
    untaught = {*asked} - {*collection.taught_concepts}
    names = {name: own for name in untaught if (own := _measured_name(model, name))}

    outlook = look_ahead(inquiry, replies)
    usual = min(USUAL_MOST, max(int(USUAL_SHARE * inquiry.size), 1))
    selected = outlook.guess(goal) if top is None else min(top, inquiry.size)
    rows = outlook.ranking.undecided(selected, most or usual)
    if not any(names.keys() >= {*quantity.concepts} for quantity in inquiry.beliefs):
        rows = rows[:0]
    store, own_rows = collection.index.store, narrowing.rows_at(rows)
    digests = collection.catalogue.digests_of(own_rows)
    index_contents(
        store, model, dict(zip(digests, collection.paths(own_rows), strict=True)), progress
    )
    seen = np.array([store.has(model, digest) for digest in digests], bool)
    return SecondLook(
        StoredSource(store, model),
        names,
        [name for name in asked if name not in names],
        rows[seen],
        collection.catalogue.digests_of(own_rows[seen]),
        inquiry.groups[rows[seen]],
        int((~seen).sum()),
    )


def _measured_name(model: Model, name: str) -> str | None:
    """A concept whose errors are not known cannot improve a forecast."""
    own = model.lexicon.meaning(name)
    record = None if own is None else model.record([own])
    return own if record and record.labelled >= LEAST_IMAGES else None
