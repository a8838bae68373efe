"""A feedback loop as it is kept in a file."""

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, read_text, write_atomically
from scenequery.pipeline.outputs import SESSION, output_file
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.search.feedback.examples import Example

FORMAT = 2
"""Format 1 had no `search`: its `where` was always asked under the default goal."""
SEARCH_DEFAULTS = {
    "goal": "joint",
    "min_precision": None,
    "min_recall": None,
    "top": None,
    "distinct": False,
    "method": "calibrated",
    "distribution": "complete",
    "second_look": None,
    "look_at": None,
    "answers": None,
}


@dataclass(frozen=True)
class Scope:
    """The coverage search that confines a loop, with the options that differ from the defaults."""

    query: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, answer: Answer) -> "Scope":
        chosen = {name: answer.plan.get(name, usual) for name, usual in SEARCH_DEFAULTS.items()}
        options = {name: value for name, value in chosen.items() if value != SEARCH_DEFAULTS[name]}
        return cls(answer.plan["query"], options)

    def answer(self, collection: Collection) -> Answer:
        options: dict[str, Any] = {
            name: np.array(value) if isinstance(value, list) else value
            for name, value in self.options.items()
        }
        return search(collection, self.query, **options)


@dataclass(frozen=True)
class Session:
    """`features` is the key of the features that the examples' embeddings came from."""

    features: str
    scope: Scope | None
    strategy: str
    seed: int
    queries: list[Example]
    labels: list[Example]
    asked: list[int]

    def write(self, path: StrPath) -> None:
        state = {
            "format": FORMAT,
            "features": self.features,
            "settings": {
                "where": self.scope and self.scope.query,
                "search": self.scope.options if self.scope else {},
                "strategy": self.strategy,
                "seed": self.seed,
            },
            "queries": [_stored(example) for example in self.queries],
            "labels": [_stored(example) for example in self.labels],
            "asked": self.asked,
        }
        write_atomically(output_file(path, SESSION), json.dumps(state, indent=1).encode())

    @classmethod
    def read(cls, path: StrPath) -> "Session":
        try:
            state = json.loads(read_text(Path(path).expanduser()))
            if state["format"] > FORMAT:
                raise SceneQueryError(f"{path} is from a newer version. Upgrade scenequery.")
            settings = state["settings"]
            query, options = settings["where"], dict(settings.get("search", {}))
            if not isinstance(query, str | None) or options.keys() - SEARCH_DEFAULTS.keys():
                raise ValueError(settings)
            return cls(
                state["features"],
                None if query is None else Scope(query, options),
                str(settings["strategy"]),
                int(settings["seed"]),
                [_restored(entry) for entry in state["queries"]],
                [_restored(entry) for entry in state["labels"]],
                [int(key) for key in state["asked"]],
            )
        except (ValueError, KeyError, TypeError, RecursionError):
            raise SceneQueryError(f"{path} is damaged, or is not a saved feedback loop.") from None


def _stored(example: Example) -> dict[str, object]:
    entry: dict[str, object] = {
        "path": example.path,
        "digest": example.digest.hex(),
        "embedding": base64.b64encode(example.embedding).decode(),
        "relevant": example.relevant,
    }
    return entry | {"confirmed": True} if example.confirmed else entry


def _restored(entry: dict[str, Any]) -> Example:
    digest, embedding = bytes.fromhex(entry["digest"]), base64.b64decode(entry["embedding"])
    if len(digest) != 16:
        raise ValueError(entry["digest"])
    relevant, confirmed = bool(entry["relevant"]), bool(entry.get("confirmed"))
    return Example(str(Path(entry["path"])), digest, embedding, relevant, confirmed)
