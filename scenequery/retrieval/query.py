"""A query as a tree. `grammar.py` reads one, and `printed` gives text that reads back the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenequery.retrieval.facts import Fact, plain_number

OPEN = 1e-4
"""An end that is left out moves by this, which is less than one pixel's worth."""


class Interval(NamedTuple):
    """A range of coverage in percent, ends included."""

    low: float
    high: float

    def __str__(self) -> str:
        low, high = (round(end, 3) for end in self)
        if self.low - low > OPEN / 2:
            return f">{plain_number(low)}%"
        if high - self.high > OPEN / 2:
            return f"<{plain_number(high)}%"
        return f"{plain_number(low)}-{plain_number(high)}%"

    def holds(self, coverage: np.ndarray) -> np.ndarray:
        """Which coverages, given from 0 to 1, lie inside."""
        return (coverage >= (self.low - OPEN / 2) / 100) & (
            coverage <= (self.high + OPEN / 2) / 100
        )


class Quantity(NamedTuple):
    """The summed coverage of some concepts, in alphabetical order, within a region or the frame."""

    concepts: tuple[str, ...]
    region: str | None = None


@dataclass(frozen=True)
class Term:
    concepts: tuple[str, ...]
    interval: Interval
    region: str | None = None

    @property
    def quantity(self) -> Quantity:
        return Quantity(tuple(sorted(self.concepts)), self.region)

    @property
    def name(self) -> str:
        return " + ".join(self.concepts) + self._where

    def __str__(self) -> str:
        return f"{' + '.join(self.concepts)} {self.interval}{self._where}"

    @property
    def _where(self) -> str:
        return f" in the {self.region}" if self.region else ""


@dataclass(frozen=True)
class Not:
    part: "Query"


@dataclass(frozen=True)
class All:
    parts: tuple["Query", ...]


@dataclass(frozen=True)
class Either:
    parts: tuple["Query", ...]


Query = Term | Fact | Not | All | Either


def joined(kind: type[All | Either], parts: Sequence[Query]) -> Query:
    """Brackets that change nothing leave no trace."""
    flat = [p for part in parts for p in (part.parts if isinstance(part, kind) else [part])]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def conjuncts(query: Query) -> tuple[Query, ...]:
    return query.parts if isinstance(query, All) else (query,)


def leaves(query: Query) -> Iterator[Term | Fact]:
    if isinstance(query, All | Either):
        for part in query.parts:
            yield from leaves(part)
    elif isinstance(query, Not):
        yield from leaves(query.part)
    else:
        yield query


def terms_of(query: Query) -> list[Term]:
    return [leaf for leaf in leaves(query) if isinstance(leaf, Term)]


def printed(query: Query, outermost: bool = True) -> str:
    if isinstance(query, Not):
        return f"not ({printed(query.part)})"
    if isinstance(query, Either):
        return " or ".join(printed(part, outermost=False) for part in query.parts)
    if not isinstance(query, All):
        return str(query)
    if outermost:
        return ", ".join(map(printed, query.parts))
    return " and ".join(
        f"({printed(p)})" if isinstance(p, Either) else printed(p) for p in query.parts
    )
