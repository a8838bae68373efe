"""Images to take away, whether a query or examples chose them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.search.collection import Collection


@dataclass(frozen=True, eq=False)
class Results(ABC):
    """Best first. Paths are looked up only when they are asked for."""

    collection: Collection
    catalogue: Catalogue
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def paths(self) -> list[str]:
        """Each file once, however many of its tiles are here."""
        paths = self.paths_of(self.rows)
        return (
            list({split_tile(p)[0]: None for p in paths}) if self.collection.index.tile else paths
        )

    def paths_of(self, rows: np.ndarray) -> list[str]:
        """A tile's path has its box appended."""
        return self.catalogue.paths(self.collection.folder, rows)

    def maps_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each concept's patch probabilities as bytes, shape (images, patches)."""
        return {}

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def table(self) -> Iterator[Sequence[object]]:
        """A row of titles, then a row for each image. The path comes first."""

    @abstractmethod
    def captions(self, count: int) -> list[str]:
        """A few words on each of the best images."""


@dataclass(frozen=True, eq=False)
class Unranked(Results):
    """Images that no query chose."""

    @property
    def title(self) -> str:
        return "All images"

    def summary(self) -> str:
        return f"{len(self):,} images."

    def table(self) -> Iterator[Sequence[object]]:
        yield ("path",)
        yield from zip(self.paths_of(self.rows), strict=True)

    def captions(self, count: int) -> list[str]:
        return [""] * min(count, len(self))


@dataclass(frozen=True, eq=False)
class Likeness(Results):
    """`likely` counts the images whose rank is above 0, listed or not."""

    ranks: list[float]
    likely: int

    @property
    def title(self) -> str:
        return "Images like the examples"

    def summary(self) -> str:
        return f"{len(self):,} of {len(self.catalogue):,} images; {self.likely:,} rank above 0."

    def table(self) -> Iterator[Sequence[object]]:
        yield "path", "rank"
        yield from zip(self.paths_of(self.rows), self.ranks, strict=True)

    def captions(self, count: int) -> list[str]:
        return [f"rank {rank:.2f}" for rank in self.ranks[:count]]
