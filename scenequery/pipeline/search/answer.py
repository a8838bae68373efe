"""What a search gives."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scenequery.pipeline.methods import Selection
from scenequery.pipeline.photos.tiles import Box, split_tile
from scenequery.pipeline.search.concepts import Concept
from scenequery.pipeline.search.narrowing import Narrowing
from scenequery.pipeline.search.results import Results
from scenequery.pipeline.search.second_look import SecondLook
from scenequery.pipeline.words import weak_words
from scenequery.retrieval.calibrated.outlook import Forecast, Outlook
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.query import Query

BLOCK = 4096


@dataclass(frozen=True)
class Match:
    """`coverage` is estimated, in percent. `probability` is the chance that the image matches.

    Among distinct images, each `stands_for` itself and its near-copies. A tile has a `box`.
    """

    path: str
    coverage: dict[str, float]
    probability: float | None
    stands_for: int = 1
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class Answer(Results):
    """`selection` and `coverage` count in places of the `narrowing`.

    `coverage` has a stored column for each concept, sum and region that the query names.
    """

    query: Query
    narrowing: Narrowing
    selection: Selection
    plan: dict[str, Any]
    concepts: dict[str, Concept] = field(default_factory=dict)
    coverage: dict[str, np.ndarray] = field(default_factory=dict)
    second_look: SecondLook | None = None
    stands_for: np.ndarray | None = None
    unplaced: list[str] = field(default_factory=list)
    """Paths that were answered about, and are no image of the collection."""

    def __iter__(self) -> Iterator[Match]:
        for start in range(0, len(self), BLOCK):
            yield from self.matches(start, start + BLOCK)

    @property
    def title(self) -> str:
        return self.plan["query"]

    @property
    def forecast(self) -> Forecast:
        return self.selection.forecast

    @property
    def outlook(self) -> Outlook | None:
        return self.selection.outlook

    @property
    def questions(self) -> list[str]:
        """The images whose yes or no would help most."""
        return self.paths_of(self.narrowing.rows_at(self.selection.questions))

    @property
    def looked_again(self) -> int:
        return len(self.second_look.rows) if self.second_look else 0

    def matches(self, start: int = 0, stop: int | None = None) -> list[Match]:
        places = self.narrowing.places_of(rows := self.rows[start:stop])
        shares = np.reshape(
            [own[places] for own in self.coverage.values()], (len(self.coverage), len(rows))
        )
        coverage = [
            dict(zip(self.coverage, own, strict=True))
            for own in (shares.T / FULL * 100).round(1).tolist()
        ]
        chances = [None] * len(rows)
        if self.outlook:
            chances = self.outlook.ranking.probability[places].astype(float).round(4).tolist()
        counts = (
            [1] * len(rows) if self.stands_for is None else self.stands_for[start:stop].tolist()
        )
        paths = self.paths_of(rows)
        if not self.collection.index.tile:
            return list(map(Match, paths, coverage, chances, counts))
        files = [split_tile(path)[0] for path in paths]
        return list(map(Match, files, coverage, chances, counts, self.catalogue.boxes(rows)))

    def maps_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        if not len(rows):
            return {}
        digests = self.catalogue.digests_of(rows)
        maps = {name: concept.maps(digests) for name, concept in self.concepts.items()}
        if self.second_look:
            self.second_look.redraw(maps, self.narrowing.places_of(rows))
        return maps

    def table(self) -> Iterator[Sequence[object]]:
        counted, box = (
            self.stands_for is not None,
            Box._fields if self.collection.index.tile else (),
        )
        yield ["path", *box, *self.coverage, "probability", *["stands_for"] * counted]
        for match in self:
            cells = *(match.box or ()), *match.coverage.values(), match.probability
            yield [match.path, *cells, *[match.stands_for] * counted]

    def captions(self, count: int) -> list[str]:
        def caption(match: Match) -> str:
            parts = [", ".join(f"{name} {share:.0f}%" for name, share in match.coverage.items())]
            parts += [f"{match.probability:.0%} likely"] if match.probability is not None else []
            parts += [f"stands for {match.stands_for:,}"] * (match.stands_for > 1)
            return " · ".join(filter(None, parts))

        return list(map(caption, self.matches(0, count)))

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
        for name in sorted(self.concepts.keys() & {*self.collection.set_aside_concepts}):
            notes.append(f"{name!r} is this model's own. You painted it with another model.")
        untaught = [name for name in self.concepts if name not in self.plan["taught"]]
        for name in weak_words(self.collection.model, untaught):
            notes.append(f"{name!r} is a weak word, and mostly finds look-alikes.")
        for need, count in self.plan["lacking"].items():
            notes.append(f"{count:,} images have no {need}, so they meet no condition on it.")
        if unseen := self.catalogue.unseen:
            notes.append(f"Left out {unseen:,} images that this model has not indexed yet.")
        if said := self.plan["answers"]:
            count = len(said) - len(self.unplaced)
            notes.append(f"Took in {count:,} answer{'s' * (count != 1)}.")
        if strangers := self.unplaced:
            notes.append(
                f"{len(strangers):,} more are about no image here, such as {strangers[0]}."
            )
        return notes + (self.second_look.notes() if self.second_look else [])

    def summary(self) -> str:
        """The forecast in plain words."""
        forecast, found = (
            self.forecast,
            f"{len(self.selection.rows):,} of {len(self.catalogue):,} images",
        )
        if self.stands_for is not None:
            found = f"{len(self):,} distinct, standing for {found}"
        if forecast.reason or forecast.precision is None or forecast.recall is None:
            return f"{found}. {forecast.reason or 'Nothing is likely to match.'}"

        def percent(value: float, ends: tuple[float, float] | None) -> str:
            if ends and round(ends[0], 2) < round(ends[1], 2):
                return f"{100 * ends[0]:.0f}-{ends[1]:.0%}"
            return f"{value:.0%}" if ends else f"about {value:.0%}"

        right = percent(forecast.precision, forecast.precision_interval)
        finds = percent(forecast.recall, forecast.recall_interval)
        return f"{found}; {right} of them right; finds {finds} of all matches."
