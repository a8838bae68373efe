"""The words that the teacher is asked about, and how they relate."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from pydantic import RootModel

from scenequery.detectors.word_head import lineage_of
from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import Name, Names, Strict, read_config

Layer = Literal["surface", "part", "scene", "mood", "medium"]
LAYERS: tuple[Layer, ...] = get_args(Layer)


class Word(Strict):
    """Surface words tile a picture and parts lie on them. The other layers describe it whole."""

    layer: Layer = "surface"
    kind_of: Names = []
    on: Names = []
    """The surface words that it covers. Without any, it may cover the whole frame."""
    also: Names = []
    prompt: str = ""
    general: bool = False
    """An umbrella, which is only the sum of its kinds."""


@dataclass(frozen=True)
class Vocabulary:
    words: Mapping[str, Word]

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def names(self) -> list[str]:
        return list(self.words)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.words)}

    @cached_property
    def layers(self) -> np.ndarray:
        return np.array([LAYERS.index(word.layer) for word in self.words.values()], np.uint8)

    @cached_property
    def asked(self) -> np.ndarray:
        return np.array([not word.general for word in self.words.values()])

    @cached_property
    def prompts(self) -> list[str]:
        return [
            f"a photo of {word.prompt or ('an ' if name[0] in 'aeiou' else 'a ') + name}.".lower()
            for name, word in self.words.items()
        ]

    @cached_property
    def within(self) -> np.ndarray:
        """Entry [a, b] says whether a is b, or a kind of b."""
        within = np.eye(len(self), dtype=bool)
        parents = {name: word.kind_of for name, word in self.words.items()}
        for name in TopologicalSorter(parents).static_order():
            within[self.columns[name]] |= within[self.columns_of(parents[name])].any(axis=0)
        return within

    def relations(self) -> dict[str, np.ndarray]:
        """What a WordHead needs to know of how its words overlap."""
        return {
            "lineage": lineage_of(self.within),
            "tiling": self.layers == LAYERS.index("surface"),
        }

    def columns_of(self, names: Iterable[str]) -> list[int]:
        return [self.columns[name] for name in names]

    def asked_in(self, layer: Layer) -> np.ndarray:
        return np.flatnonzero(self.asked & (self.layers == LAYERS.index(layer)))


def read_vocabulary(folder: Path) -> Vocabulary:
    """Every TOML file of a folder, each with one table a word."""
    words: dict[str, Word] = {}
    for path in sorted(folder.glob("*.toml")):
        entries = read_config(RootModel[dict[Name, Word]], path).root
        for name in entries.keys() & words.keys():
            raise SceneQueryError(f"{path} gives the word {name!r} a second time.")
        words |= entries
    if not words:
        raise SceneQueryError(f"{folder} holds no TOML file of words.")
    for name, word in words.items():
        for other in {*word.kind_of, *word.on} - words.keys():
            raise SceneQueryError(f"{folder}: {name!r} refers to {other!r}, which is not a word.")
    try:
        TopologicalSorter({name: word.kind_of for name, word in words.items()}).prepare()
    except CycleError as error:
        raise SceneQueryError(f"{folder}: these are kinds of each other: {error.args[1]}") from None
    return Vocabulary(words)
