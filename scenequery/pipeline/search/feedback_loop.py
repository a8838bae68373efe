"""Query by example, sharpened by relevance feedback."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import StrPath
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.search.results import Likeness
from scenequery.pipeline.search.session import Example, Scope, Session
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.feedback.rounds import Evidence, Round, best_rows
from scenequery.retrieval.feedback.strategies import make_strategy

PRESUMED_RELEVANT = 3
"""With no relevant example yet, this many of a coverage search's best results count as ones."""

Images = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Ranked:
    """An image with its rank from -1 to 1. `row` is its place in the collection."""

    path: str
    rank: float
    row: int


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
        self.collection, self.catalogue = collection, collection.catalogue
        self.strategy, self.seed = strategy, seed
        self.queries = [self._example(image) for image in _each(images)]
        self.labels: dict[bytes, Example] = {}
        self._history: list[tuple[bytes, Example | None]] = []
        self._asked: set[int] = set()

        answer = search(collection, where) if isinstance(where, str) else where
        if answer is not None and not _has_rows_of(answer, collection):
            raise SceneQueryError(
                "`where` answers a search of other images, or of these before they changed. "
                "Search this collection again."
            )
        self.scope = None if answer is None else Scope.of(answer)
        self._confined = None if answer is None else answer.rows
        rows = slice(None) if answer is None else answer.rows
        self._embeddings = self.catalogue.embeddings[rows]
        self._keys = np.ascontiguousarray(self.catalogue.content_keys[rows])
        self._strategy = make_strategy(strategy, self._embeddings, seed)
        self._places: dict[int, np.ndarray] = {}
        self._round: Round | None = None
        self._listed = np.ones(len(self._keys), bool)
        for query in self.queries:
            for place in self._places_of(_key(query.digest)):
                self._listed[place] &= not _is_file_of(query, self._ranked([place])[0].path)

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

    def selection(self, top: int | None = None, min_rank: float = -1) -> Likeness:
        """The `results` that reach a rank, ready for `contact_sheet` and `link_to`."""
        if not -1 <= min_rank <= 1:
            raise SceneQueryError(f"A rank runs from -1 to 1, and cannot be {min_rank:g}.")
        ranks = self.ranks()[self._listed]
        reaching = int(np.count_nonzero(ranks >= min_rank))
        best = self.results(reaching if top is None else min(top, reaching))
        rows, likely = (
            np.array([image.row for image in best], int),
            int(np.count_nonzero(ranks > 0)),
        )
        return Likeness(
            self.collection, self.catalogue, rows, [image.rank for image in best], likely
        )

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
        features, labels = self.collection.model.extractor.key, list(self.labels.values())
        settings = self.scope, self.strategy, self.seed
        Session(features, *settings, self.queries, labels, sorted(self._asked)).write(path)

    @classmethod
    def load(cls, path: StrPath, collection: Collection) -> "FeedbackLoop":
        """Resume a saved loop. The collection may have grown, moved or changed its model."""
        return cls._resumed(Session.read(path), collection)

    @classmethod
    def _resumed(cls, saved: Session, collection: Collection) -> "FeedbackLoop":
        def current(example: Example) -> Example:
            if saved.features == collection.model.extractor.key:
                return example
            described = describe_example(collection, example.path, example.digest)
            return replace(example, embedding=described.embedding)

        queries = [current(example) for example in saved.queries]
        where = saved.scope.answer(collection) if saved.scope else None
        loop = cls(collection, queries, where=where, strategy=saved.strategy, seed=saved.seed)
        if saved.scope and loop.scope:  # As saved: normalising weights again moves their last bits.
            loop.scope = replace(loop.scope, options=saved.scope.options)
        loop.labels = {example.digest: current(example) for example in saved.labels}
        loop._asked = set(saved.asked)
        return loop

    def _current(self) -> Round:
        if self._round is None:
            self._round = self._run()
        return self._round

    def _run(self) -> Round:
        examples, size = self._examples(), len(self._keys)
        if self.scope is None and not any(example.relevant for example in examples):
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
            if not 0 <= image < len(self.catalogue):
                raise SceneQueryError(
                    f"There is no row {image} among {len(self.catalogue):,} images."
                )
            [path], [digest] = (
                self.catalogue.paths(self.collection.folder, np.array([image])),
                self.catalogue.digests_of([image]),
            )
            return Example(path, digest, self.catalogue.embeddings[image].tobytes())
        return describe_example(self.collection, *self.collection.index.locate(image))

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
        paths = self.catalogue.paths(self.collection.folder, rows)
        return [Ranked(*entry) for entry in zip(paths, values.tolist(), rows.tolist(), strict=True)]


def describe_example(
    collection: Collection, source: StrPath, digest: bytes, content: bytes | None = None
) -> Example:
    """An example from the index if its content is there, else from `content` or its file."""
    model, path = collection.model, str(Path(source).absolute())
    if collection.index.store.has(model, digest):
        return Example(
            path, digest, collection.index.store.features(model, [digest]).embeddings.tobytes()
        )
    from io import BytesIO

    from scenequery.pipeline.photos.decoding import read_picture
    from scenequery.pipeline.photos.describing import describe_pictures

    try:
        picture = read_picture(
            source if content is None else BytesIO(content), model.extractor.side
        )
    except UnreadableImageError as error:
        raise SceneQueryError(f"Cannot read {source}: {error}.") from None
    return Example(path, digest, describe_pictures(model.extractor, [picture]).embeddings.tobytes())


def similar(
    folder: FolderLike,
    images: Images = (),
    *,
    relevant: Images = (),
    irrelevant: Images = (),
    where: str | Answer | None = None,
    strategy: str | None = None,
    resume: StrPath | None = None,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    update: bool | None = None,
    progress: Progress = silent,
) -> FeedbackLoop:
    """Start a feedback loop from one or more example images, from the collection or not.

    `resume` continues a loop that was saved to that file. Images, `where` and `strategy` may then
    be left out; those that are given must be the saved ones.
    """
    saved = None if resume is None else Session.read(resume)
    collection = opened_collection(folder, model, index, exclude, tile, update, progress)
    chosen = "default" if strategy is None else strategy.lower()
    loop = FeedbackLoop(collection, images, where=where, strategy=chosen)
    if saved:
        given, loop = loop, FeedbackLoop._resumed(saved, collection)
        examples = [{query.digest for query in each.queries} for each in (given, loop)]
        differing = {
            "other examples": examples[0] and examples[0] != examples[1],
            "another coverage query, goal or top": given.scope not in (None, loop.scope),
            "another strategy": strategy is not None and chosen != loop.strategy,
        }
        for difference in filter(differing.get, differing):
            raise SceneQueryError(
                f"{resume} holds another search, with {difference}. Name a new file for this one."
            )
    relevant, irrelevant = _each(relevant), _each(irrelevant)
    wanted = {collection.index.locate(image)[1] for image in relevant}
    for image in irrelevant:
        if collection.index.locate(image)[1] in wanted:
            raise SceneQueryError(
                f"{image}, or a copy of it, is marked both relevant and irrelevant."
            )
    for marked, verdict in ((relevant, True), (irrelevant, False)):
        for image in marked:
            loop.label(image, verdict)
    return loop


def _each(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _has_rows_of(answer: Answer, collection: Collection) -> bool:
    ours, theirs = collection.catalogue, answer.catalogue
    return ours is theirs or np.array_equal(ours.content_keys, theirs.content_keys)


def _key(digest: bytes) -> int:
    return int(np.frombuffer(digest, np.uint64)[0])


def _count(number: int) -> int:
    if number < 0:
        raise SceneQueryError(f"A number of images cannot be {number}.")
    return number


def _is_file_of(example: Example, copy: str) -> bool:
    """Whether a file with the example's content is its own. After a move, the name decides."""
    own = Path(example.path)
    return own.resolve() == Path(copy).resolve() if own.exists() else own.name == Path(copy).name
