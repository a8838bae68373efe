"""Query by example, sharpened by relevance feedback."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import StrPath, read_text, write_atomically
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.search.answer import Answer, search
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.feedback.rounds import Evidence, Round, best_rows
from scenequery.retrieval.feedback.strategies import make_strategy

FORMAT = 1
PRESUMED_RELEVANT = 3
"""With no relevant example yet, this many of a coverage search's best results count as ones."""

Images = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Ranked:
    """An image with its rank from -1 to 1. `row` is its place in the collection."""

    path: str
    rank: float
    row: int


@dataclass(frozen=True)
class Example:
    """A labelled picture, known by content so that it survives a move."""

    path: str
    digest: bytes
    embedding: bytes
    relevant: bool = True


class FeedbackLoop:
    """Ranks a collection, as it stands now, by its likeness to examples and by labels.

    `where`, a coverage query or its answer, confines results and questions to what it selects.
    """

    def __init__(
        self,
        collection: Collection,
        images: Images | Sequence[Example | int] = (),
        *,
        where: str | Answer | None = None,
        strategy: str = "default",
        seed: int = 0,
    ) -> None:
        self.collection, self.view = collection, collection.view
        self.strategy, self.seed = strategy, seed
        given = images if isinstance(images, Sequence) and not isinstance(images, str) else [images]
        self.queries = [self._example(image) for image in given]
        self.labels: dict[bytes, Example] = {}
        self._history: list[tuple[bytes, Example | None]] = []
        self._asked: set[int] = set()

        answer = search(collection, where) if isinstance(where, str) else where
        self.where = None if answer is None else answer.plan["query"]
        self._confined = None if answer is None else answer.rows
        rows = slice(None) if answer is None else answer.rows
        self._embeddings = self.view.estimates.embeddings[rows]
        self._keys = np.ascontiguousarray(self.view.content_keys[rows])
        self._strategy = make_strategy(strategy, self._embeddings, seed)
        self._places: dict[int, np.ndarray] = {}
        self._round: Round | None = None
        self._listed = np.ones(len(self._keys), bool)
        for query in self.queries:
            for place in self._places_of(_key(query.digest)):
                self._listed[place] &= not _is_same_file(self._ranked([place])[0].path, query.path)

    def label(self, image: StrPath | int, relevant: bool | None) -> None:
        """Mark an image, by path or row, as relevant or not. None takes its label back."""
        example = self._example(image)
        self._history.append((example.digest, self.labels.get(example.digest)))
        self._set(example.digest, None if relevant is None else replace(example, relevant=relevant))

    def undo(self) -> None:
        """Take back the latest change of a label."""
        if self._history:
            self._set(*self._history.pop())

    def ranks(self) -> np.ndarray:
        """The rank of every image in scope: the collection's rows, or those of `where`."""
        return self._current().ranks

    def results(self, top: int = 25) -> list[Ranked]:
        """The best images. The query's own file is left out, and labelled images are kept."""
        ranks = self.ranks()
        return self._ranked(best_rows(ranks, _count(top), self._listed), ranks)

    def ask(self, count: int = 8) -> list[Ranked]:
        """Images whose labels would help most. None is ever offered again, nor is a copy of it."""
        current, pool = self._current(), list[int]()
        labelled = {_key(example.digest) for example in self._examples()}
        allowed = self._all_but(self._asked | labelled)
        while len(pool) < _count(count) and allowed.any():
            for place in current.ask(count - len(pool), allowed):
                if allowed[place]:
                    pool.append(place)
                    self._asked.add(key := int(self._keys[place]))
                    allowed[self._places_of(key)] = False
        return self._ranked(pool, current.ranks)

    def save(self, path: StrPath) -> None:
        def stored(example: Example) -> dict[str, object]:
            embedding = base64.b64encode(example.embedding).decode()
            return vars(example) | {"digest": example.digest.hex(), "embedding": embedding}

        state = {
            "format": FORMAT,
            "features": self.collection.model.features_key,
            "settings": {"where": self.where, "strategy": self.strategy, "seed": self.seed},
            "queries": [stored(example) for example in self.queries],
            "labels": [stored(example) for example in self.labels.values()],
            "asked": sorted(self._asked),
        }
        write_atomically(Path(path), json.dumps(state, indent=1).encode())

    @classmethod
    def load(cls, path: StrPath, collection: Collection) -> "FeedbackLoop":
        """Resume a saved loop. The collection may have grown, moved or changed its model."""

        def restored(entry: dict) -> Example:
            digest, embedding = bytes.fromhex(entry["digest"]), base64.b64decode(entry["embedding"])
            if state["features"] != collection.model.features_key:
                embedding = describe_example(collection, entry["path"], digest).embedding
            return Example(entry["path"], digest, embedding, bool(entry["relevant"]))

        try:
            state = json.loads(read_text(Path(path)))
            if state["format"] > FORMAT:
                raise SceneQueryError(f"{path} is from a newer version. Upgrade scenequery.")
            loop = cls(collection, list(map(restored, state["queries"])), **state["settings"])
            loop.labels = {example.digest: example for example in map(restored, state["labels"])}
            loop._asked = set(map(int, state["asked"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise SceneQueryError(f"{path} is damaged, or is not a saved feedback loop.") from None
        return loop

    def _current(self) -> Round:
        if self._round is None:
            self._round = self._run()
        return self._round

    def _run(self) -> Round:
        examples, size = self._examples(), len(self._keys)
        if self.where is None and not any(example.relevant for example in examples):
            raise SceneQueryError("Give an example image, a relevant one, or a coverage query.")
        unlabelled = self._all_but(_key(example.digest) for example in examples)
        points = [np.frombuffer(example.embedding, np.int8) for example in examples]
        relevant = [example.relevant for example in examples]
        if not any(relevant):
            presumed = np.flatnonzero(unlabelled)[:PRESUMED_RELEVANT]
            points += list(self._embeddings[presumed])
            relevant += [True] * len(presumed)
        if size and any(relevant):
            current = self._strategy(Evidence(np.array(points), np.array(relevant), unlabelled))
        else:
            current = Round(np.zeros(size), lambda count, allowed: np.flatnonzero(allowed)[:count])
        ranks = current.ranks * np.float32(0.999) if examples else np.linspace(1, 0, size)
        for example in examples:
            ranks[self._places_of(_key(example.digest))] = 1 if example.relevant else -1
        return Round(ranks, current.ask)

    def _examples(self) -> list[Example]:
        return list(({query.digest: query for query in self.queries} | self.labels).values())

    def _set(self, digest: bytes, example: Example | None) -> None:
        if example is None:
            self.labels.pop(digest, None)
        else:
            self.labels[digest] = example
        self._asked.add(_key(digest))
        self._round = None

    def _example(self, image: StrPath | int | Example) -> Example:
        if isinstance(image, Example):
            return image
        if isinstance(image, int | np.integer):
            [path], [digest] = (
                self.view.paths(self.collection.folder, np.array([image])),
                self.view.digests_of([image]),
            )
            return Example(path, digest, self.view.estimates.embeddings[image].tobytes())
        return describe_example(self.collection, *self.collection.locate(image))

    def _places_of(self, key: int) -> np.ndarray:
        if key not in self._places:
            self._places[key] = np.flatnonzero(self._keys == np.uint64(key))
        return self._places[key]

    def _all_but(self, keys: Iterable[int]) -> np.ndarray:
        mask = np.ones(len(self._keys), bool)
        for key in keys:
            mask[self._places_of(key)] = False
        return mask

    def _ranked(
        self, places: Sequence[int] | np.ndarray, ranks: np.ndarray | None = None
    ) -> list[Ranked]:
        chosen = np.asarray(places, int)
        rows = chosen if self._confined is None else self._confined[chosen]
        values = np.zeros(len(chosen)) if ranks is None else ranks[chosen].astype(float).round(4)
        paths = self.view.paths(self.collection.folder, rows)
        return [Ranked(*entry) for entry in zip(paths, values.tolist(), rows.tolist(), strict=True)]


def describe_example(
    collection: Collection, source: StrPath, digest: bytes, content: bytes | None = None
) -> Example:
    """An example from the index if its content is there, else from `content` or its file."""
    model, path = collection.model, str(Path(source).absolute())
    if collection.store.has(model, digest)[0]:
        return Example(path, digest, collection.store.features(model, [digest])[1].tobytes())
    from io import BytesIO

    from scenequery.pipeline.photos.decoding import read_square

    try:
        pixels = read_square(source if content is None else BytesIO(content), model.extractor.side)
    except UnreadableImageError as error:
        raise SceneQueryError(f"Cannot read {source}: {error}.") from None
    return Example(path, digest, model.extractor.describe([pixels])[1].tobytes())


def similar(
    folder: FolderLike,
    images: Images = (),
    *,
    relevant: Sequence[StrPath] = (),
    irrelevant: Sequence[StrPath] = (),
    where: str | Answer | None = None,
    strategy: str = "default",
    resume: StrPath | None = None,
    model: ModelLike = None,
    index: StrPath | None = None,
    update: bool = True,
    progress: Progress = silent,
) -> FeedbackLoop:
    """Start a feedback loop from one or more example images, from the collection or not.

    `resume` continues a loop that was saved to that file.
    """
    collection = opened_collection(folder, model, index, update, progress)
    loop = FeedbackLoop(collection, images, where=where, strategy=strategy)
    if resume is not None:
        given, loop = loop, FeedbackLoop.load(resume, collection)
        new_images = {q.digest for q in given.queries} - {q.digest for q in loop.queries}
        if (
            new_images
            or given.where not in (None, loop.where)
            or strategy not in ("default", loop.strategy)
        ):
            raise SceneQueryError(f"{resume} holds another search. Name a new file for this one.")
    wanted = {collection.locate(image)[1] for image in relevant}
    for image in irrelevant:
        if collection.locate(image)[1] in wanted:
            raise SceneQueryError(
                f"{image}, or a copy of it, is marked both relevant and irrelevant."
            )
    for marked, verdict in ((relevant, True), (irrelevant, False)):
        for image in marked:
            loop.label(image, verdict)
    return loop


def _key(digest: bytes) -> int:
    return int(np.frombuffer(digest, np.uint64)[0])


def _count(number: int) -> int:
    if number < 0:
        raise SceneQueryError(f"A number of images cannot be {number}.")
    return number


def _is_same_file(first: str, second: str) -> bool:
    return Path(first).resolve() == Path(second).resolve()
