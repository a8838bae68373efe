"""A network that sees each patch's features and also what a word head makes of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from scenequery.detectors.examples import Examples
from scenequery.detectors.maps import StoredAsMaps
from scenequery.detectors.network import NetworkDetector
from scenequery.detectors.word_head import WORD_ARRAYS, WordHead

Arrays = dict[str, np.ndarray]

HEAD = "head "


@dataclass(frozen=True)
class StackedDetector(StoredAsMaps):
    """It holds its own copy of the head's network, so it outlives the built-in model."""

    kind: ClassVar[str] = "stacked"
    voices: ClassVar[tuple[str, ...]] = ("network",)

    arrays: Arrays

    @classmethod
    def of(cls, head: WordHead, network: Arrays) -> "StackedDetector":
        kept = {HEAD + name: a for name, a in head.arrays.items() if name not in WORD_ARRAYS}
        return cls(kept | network)

    @cached_property
    def _head(self) -> WordHead:
        return WordHead({n.removeprefix(HEAD): a for n, a in self.arrays.items() if HEAD in n})

    def encode(self, features: np.ndarray, embeddings: np.ndarray) -> list[bytes]:
        both = np.dstack([features, self._head.vectors(features, embeddings)])
        return NetworkDetector(self.arrays).encode(both, embeddings)


def with_vectors(examples: Examples, embeddings: np.ndarray, head: WordHead) -> Examples:
    """The examples as the network of a StackedDetector sees them."""
    size, patches = examples.packed.shape[1], examples.present.shape[1]
    vectors = [
        head.vectors(examples.features(rows), embeddings[rows]).astype("<f2")
        for rows in examples.batches()
    ]

    def unpack(packed: np.ndarray) -> np.ndarray:
        more = packed[:, size:].copy().view("<f2").reshape(len(packed), patches, -1)
        return np.dstack([examples.unpack(packed[:, :size]), more])

    added = np.concatenate(vectors).reshape(len(examples), -1).view(np.uint8)
    return replace(examples, packed=np.hstack([examples.packed, added]), unpack=unpack)
