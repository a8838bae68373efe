"""What a search gives."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.methods import Selection
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.concepts import Concept
from scenequery.pipeline.search.second_look import SecondLook
from scenequery.retrieval.calibrated.outlook import Forecast, Outlook
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.query import Term

BLOCK = 4096


@dataclass(frozen=True)
class Match:
    """`coverage` is estimated, in percent. `probability` is the chance that the image matches."""

    path: str
    coverage: dict[str, float]
    probability: float | None


@dataclass(frozen=True, eq=False)
class Answer:
    """The selected images, best first. Paths are looked up only when they are asked for.

    `coverage` has a stored column for each concept and each sum that the query names.
    """

    collection: Collection
    catalogue: Catalogue
    terms: list[Term]
    selection: Selection
    plan: dict[str, Any]
    concepts: dict[str, Concept] = field(default_factory=dict)
    coverage: dict[str, np.ndarray] = field(default_factory=dict)
    second_look: SecondLook | None = None
    unplaced: list[str] = field(default_factory=list)
    """Paths that were answered about, and are no image of the collection."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Match]:
        for start in range(0, len(self), BLOCK):
            yield from self.matches(start, start + BLOCK)

    @property
    def rows(self) -> np.ndarray:
        return self.selection.rows

    @property
    def forecast(self) -> Forecast:
        return self.selection.forecast

    @property
    def outlook(self) -> Outlook | None:
        return self.selection.outlook

    @property
    def paths(self) -> list[str]:
        return self.catalogue.paths(self.collection.folder, self.rows)

    @property
    def questions(self) -> list[str]:
        """The images whose yes or no would help most."""
        return self.catalogue.paths(self.collection.folder, self.selection.questions)

    @property
    def looked_again(self) -> int:
        return len(self.second_look.rows) if self.second_look else 0

    def matches(self, start: int = 0, stop: int | None = None) -> list[Match]:
        return self.matches_of(self.rows[start:stop])

    def matches_of(self, rows: np.ndarray) -> list[Match]:
        shares = np.transpose([column[rows] / FULL for column in self.coverage.values()])
        chances = [None] * len(rows)
        if self.outlook:
            chances = self.outlook.ranking.probability[rows].astype(float).round(4).tolist()
        paths = self.catalogue.paths(self.collection.folder, rows)
        return [
            Match(path, dict(zip(self.coverage, percents, strict=True)), chance)
            for path, percents, chance in zip(
                paths, (100 * shares).round(1).tolist(), chances, strict=True
            )
        ]

    def maps(self, start: int = 0, stop: int | None = None) -> dict[str, np.ndarray]:
        return self.maps_of(self.rows[start:stop])

    def maps_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each concept's patch probabilities as bytes, shape (images, patches)."""
        if not len(rows):
            return {}
        digests = self.catalogue.digests_of(rows)
        maps = {name: concept.maps(digests) for name, concept in self.concepts.items()}
        if self.second_look:
            self.second_look.redraw(maps, rows)
        return maps

    def as_dict(self, results: bool = True) -> dict[str, Any]:
        listed = [vars(match) for match in self] if results else []
        content = {"results": listed, "plan": self.plan, "forecast": asdict(self.forecast)}
        looked = {"looked_again": self.looked_again} if self.second_look else {}
        return (
            content | looked | ({} if self.plan["ask"] is None else {"questions": self.questions})
        )

    def notes(self) -> list[str]:
        """How the query was read, and what else shaped the answer."""
        notes = [f"Read as: {self.plan['query']}"]
        notes += [f"{name!r} is as you taught it." for name in self.plan["taught"]]
        if unseen := self.catalogue.unseen:
            notes.append(f"Left out {unseen:,} images that this model has not indexed yet.")
        if said := self.plan["answers"]:
            notes.append(f"Took in {len(said) - len(self.unplaced):,} answers.")
        if strangers := self.unplaced:
            notes.append(
                f"{len(strangers):,} more are about no image here, such as {strangers[0]}."
            )
        return notes + (self.second_look.notes() if self.second_look else [])

    def summary(self) -> str:
        """The forecast in plain words."""
        forecast, found = self.forecast, f"{len(self):,} of {len(self.catalogue):,} images"
        if forecast.reason or forecast.precision is None or forecast.recall is None:
            return f"{found}. {forecast.reason or 'Nothing is likely to match.'}"

        def percent(value: float, ends: tuple[float, float] | None) -> str:
            return f"{100 * ends[0]:.0f}-{ends[1]:.0%}" if ends else f"about {value:.0%}"

        right = percent(forecast.precision, forecast.precision_interval)
        finds = percent(forecast.recall, forecast.recall_interval)
        return f"{found}; {right} of them right; finds {finds} of all matches."
