"""Where a concept's patch maps come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from scenequery.pipeline.index.store import Store
from scenequery.pipeline.model import Codes, Model


class Source(Protocol):
    """A model, and a way to get its codes for indexed contents."""

    @property
    def store(self) -> Store: ...

    @property
    def model(self) -> Model: ...

    @property
    def slot(self) -> str:
        """A source's cached columns replace those of an earlier one with the same slot."""

    def codes(self, digests: Sequence[bytes]) -> Codes: ...


@dataclass(frozen=True)
class StoredSource:
    """A model whose codes the index keeps."""

    store: Store
    model: Model

    @property
    def slot(self) -> str:
        return self.model.maps_key

    def codes(self, digests: Sequence[bytes]) -> Codes:
        return self.store.codes(self.model, digests)


@dataclass(frozen=True)
class PassingSource:
    """A model that changes too often for its codes to be worth keeping, as a taught one does."""

    store: Store
    model: Model
    slot: str

    def codes(self, digests: Sequence[bytes]) -> Codes:
        return self.model.encode(self.store.features(self.model, digests))
