"""A detector for a whole vocabulary, whose cost does not depend on how many words there are.

A network turns each patch into a short vector, and a word is a direction among those vectors. The
index keeps an image as a few segments of patches that are alike, with one vector for each, so a
word can be asked for later without the network being run again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from scenequery.detectors.maps import as_levels
from scenequery.detectors.network import times
from scenequery.probability import sigmoid

Arrays = dict[str, np.ndarray]

SEGMENTS = 16
REFINEMENTS = 2
WORD_ARRAYS = ("directions", "offsets", "lineage", "tiling")


def patch_vectors(weights: Any, features: Any, looks: Any, drop: Callable = lambda x: x) -> Any:
    """(images, patches, channels) features and stored embeddings to (images, patches, width).

    It takes NumPy arrays or PyTorch tensors, so that training runs the network that ships.
    """
    first = drop((times(features, weights["input"]) + weights["place"]).clip(min=0))
    whole = looks @ weights["look"] + first.mean(1) @ weights["mean"] + weights["whole_bias"]
    whole = drop(whole.clip(min=0)[:, None])
    near = weights["neighbours"] @ times(first, weights["narrow"])
    second = times(first, weights["own"]) + times(near, weights["near"])
    second = (second + times(whole, weights["whole"])).clip(min=0)
    return times(second, weights["output"]) + times(whole, weights["shortcut"])


def segment(vectors: np.ndarray) -> np.ndarray:
    """Each patch's segment, shape (images, patches): k-means from the farthest-point seeds."""
    images, every = len(vectors), np.arange(len(vectors))
    centred = vectors - vectors.mean(axis=1, keepdims=True)
    products = centred @ centred.transpose(0, 2, 1)
    lengths = products.diagonal(axis1=1, axis2=2)
    distances, nearest = np.empty((images, SEGMENTS, vectors.shape[1]), np.float32), lengths
    for number in range(SEGMENTS):
        seed = nearest.argmax(axis=1)
        distances[:, number] = lengths + lengths[every, seed, None] - 2 * products[every, seed]
        nearest = np.minimum(nearest, distances[:, number]) if number else distances[:, 0]
    for _ in range(REFINEMENTS):
        shares = averaging(distances.argmin(axis=1))
        to_centres = shares @ products
        distances = (to_centres * shares).sum(axis=2, keepdims=True) - 2 * to_centres
    return distances.argmin(axis=1)


def averaging(segments: np.ndarray) -> np.ndarray:
    """The matrices that average each segment's patches, shape (images, SEGMENTS, patches)."""
    members = (segments[:, None] == np.arange(SEGMENTS)[:, None]).astype(np.float32)
    return members / members.sum(axis=2, keepdims=True).clip(min=1)


def lineage_of(within: np.ndarray) -> np.ndarray:
    """From [a, b] saying whether word a is b or a kind of b, to a WordHead's `lineage`."""
    own = np.arange(len(within))[:, None]
    closeness = within.astype(np.int8) + np.eye(len(within), dtype=np.int8)
    order = np.argsort(-closeness, axis=1, kind="stable")[:, : within.sum(axis=1).max()]
    return np.where(within[own, order], order, own).astype(np.int32)


@dataclass(frozen=True)
class WordHead:
    """The network's weights, and WORD_ARRAYS with a row for each word.

    A row of `lineage` is the word and those that it is a kind of, padded with the word itself.
    Two `tiling` words share a pixel only through their kinds; others, such as garments, overlap.
    """

    kind: ClassVar[str] = "words"
    voices: ClassVar[tuple[str, ...]] = ("words",)

    arrays: Arrays

    @cached_property
    def network(self) -> Arrays:
        return {n: a.astype(np.float32) for n, a in self.arrays.items() if n not in WORD_ARRAYS}

    def vectors(self, features: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        return patch_vectors(self.network, features, embeddings.astype(np.float32))

    def encode(self, features: np.ndarray, embeddings: np.ndarray) -> list[bytes]:
        vectors = self.vectors(features, embeddings)
        segments = segment(vectors)
        centres = averaging(segments) @ vectors
        codes = np.empty(len(vectors), self._code_type(features.shape[1]))
        codes["scale"] = np.abs(centres).max(axis=(1, 2)).clip(min=1e-6) / 127
        codes["centres"] = np.rint(centres / codes["scale"][:, None, None])
        codes["segments"] = segments
        return [code.tobytes() for code in codes]

    def decode(self, codes: Sequence[bytes], columns: Sequence[int], patches: int) -> np.ndarray:
        """Levels of shape (images, columns, patches). No word outdoes one that it is a kind of."""
        centres, scale, segments = self.unpack(codes, patches)
        lineage = self.arrays["lineage"][list(columns)]
        words, places = np.unique(lineage, return_inverse=True)
        logits = self.arrays["directions"][words].astype(np.float32) @ centres.T
        logits = logits * scale + self.arrays["offsets"][words, None]
        levels = as_levels(sigmoid(logits[places.reshape(lineage.shape)].min(axis=1)))
        return levels.take(segments, axis=1).swapaxes(0, 1)

    def unpack(self, codes: Sequence[bytes], patches: int) -> tuple[np.ndarray, ...]:
        """All segments' vectors and their scales, and each patch's row among them."""
        stored = np.frombuffer(b"".join(codes), self._code_type(patches))
        centres = stored["centres"].astype(np.float32).reshape(len(codes) * SEGMENTS, -1)
        rows = stored["segments"] + SEGMENTS * np.arange(len(codes))[:, None]
        return centres, stored["scale"].repeat(SEGMENTS), rows

    def gists(self, codes: Sequence[bytes], patches: int) -> np.ndarray:
        """Each image's mean segment, in which a small thing counts as much as a large one."""
        centres, scale, _ = self.unpack(codes, patches)
        return (centres * scale[:, None]).reshape(len(codes), SEGMENTS, -1).mean(axis=1)

    def with_words(self, columns: Sequence[int] | np.ndarray) -> "WordHead":
        """Only these words, in this order."""
        within = np.zeros((len(lineage := self.arrays["lineage"]),) * 2, bool)
        np.put_along_axis(within, lineage, True, axis=1)
        kept = {name: self.arrays[name][columns] for name in WORD_ARRAYS}
        return WordHead(self.arrays | kept | {"lineage": lineage_of(within[columns][:, columns])})

    def outermost(self, columns: Sequence[int]) -> list[int]:
        """These words, less those that are kinds of the others."""
        lineage = self.arrays["lineage"]
        return [c for c in columns if not {*lineage[c].tolist()} & {*columns} - {c}]

    def overlap(self, columns: Sequence[int]) -> bool:
        """Whether two of these words can cover the same pixel."""
        kinds = [(self.arrays["lineage"] == column).any(axis=1) for column in columns]
        shared = any((first & second).any() for first, second in combinations(kinds, 2))
        return shared or not self.arrays["tiling"][list(columns)].all()

    def _code_type(self, patches: int) -> np.dtype:
        centres = (SEGMENTS, self.arrays["directions"].shape[1])
        return np.dtype([("scale", "<f4"), ("centres", "i1", centres), ("segments", "u1", patches)])
