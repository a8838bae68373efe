"""A collection ranked by examples and labels, with the questions that would improve it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.search.feedback.examples import (
    Example,
    content_key,
    current_example,
    describe_example,
    gists_of,
)
from scenequery.pipeline.search.feedback.labels import Labels
from scenequery.pipeline.search.feedback.session import Scope, Session
from scenequery.pipeline.search.results import Likeness
from scenequery.retrieval.feedback.rejections import without_positives
from scenequery.retrieval.feedback.rounds import (
    Evidence,
    Round,
    best_rows,
    labelled_ranks,
    most_doubted,
)
from scenequery.retrieval.feedback.strategies import make_strategy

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
        self.queries = [replace(self.example(each), relevant=True) for each in each_image(images)]
        self._labels = Labels()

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
        self._strategy = make_strategy(
            strategy, self._embeddings, seed, gists_of(collection, self._confined)
        )
        self._places: dict[int, np.ndarray] = {}
        self._round: Round | None = None
        self._listed = np.ones(len(self._keys), bool)
        for query in self.queries:
            for place in self._places_of(query.key):
                self._listed[place] &= not query.is_file(self._ranked([place])[0].path)

    @property
    def labels(self) -> dict[bytes, Example]:
        """The labelled images, by digest."""
        return self._labels.given

    def example(self, image: StrPath | int | Example) -> Example:
        """An image, by path or row, in a form that outlasts changes to the collection."""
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

    def label(self, image: StrPath | int | Example, relevant: bool | None) -> None:
        """Mark an image as relevant or not. None takes its label back.

        Labelling an image that has a label confirms the new one, which is then never doubted.
        """
        self._labels.change(self.example(image), relevant)
        self._round = None

    def undo(self) -> None:
        """Take back the latest change of a label, and the questions asked since."""
        self._labels.undo()
        self._round = None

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

    def questions(self, count: int = 8, without: Iterable[bytes] = ()) -> list[Ranked]:
        """Images whose labels would help most, leaving out the digests in `without`.

        None is labelled, an example, or a copy of one of those or of another question.
        """
        return self._ranked(self._questions(count, map(content_key, without)), self.ranks())

    def ask(self, count: int = 8) -> list[Ranked]:
        """`questions` that have not been offered before, and will not be again."""
        places = self._questions(count, self._labels.asked)
        self._labels.asked |= set(self._keys[places].tolist())
        return self._ranked(places, self.ranks())

    def doubted(self, count: int = 2) -> list[Ranked]:
        """Labelled images whose label the others contradict, the most doubtful first.

        Until it is labelled again, such an image counts for less and ranks nearer 0.
        """
        current, examples = self._current(), self._examples()
        copies = [self._places_of(examples[number].key) for number in most_doubted(current)]
        places = [found[0] for found in copies if len(found)]
        return self._ranked(places[: _count(count)], current.ranks)

    def save(self, path: StrPath) -> None:
        features, labels = self.collection.model.extractor.key, list(self.labels.values())
        settings = self.scope, self.strategy, self.seed
        Session(features, *settings, self.queries, labels, sorted(self._labels.asked)).write(path)

    @classmethod
    def load(cls, path: StrPath, collection: Collection) -> "FeedbackLoop":
        """Resume a saved loop. The collection may have grown, moved or changed its model."""
        return cls.resumed(Session.read(path), collection)

    @classmethod
    def resumed(cls, saved: Session, collection: Collection) -> "FeedbackLoop":
        queries, labels = (
            [current_example(collection, example, saved.features) for example in examples]
            for examples in (saved.queries, saved.labels)
        )
        where = saved.scope.answer(collection) if saved.scope else None
        loop = cls(collection, queries, where=where, strategy=saved.strategy, seed=saved.seed)
        if saved.scope and loop.scope:  # As saved: normalising weights again moves their last bits.
            loop.scope = replace(loop.scope, options=saved.scope.options)
        loop._labels = Labels(labels, saved.asked)
        return loop

    def _questions(self, count: int, without: Iterable[int]) -> list[int]:
        current, pool = self._current(), list[int]()
        allowed = self._all_but([*without, *(example.key for example in self._examples())])
        while len(pool) < _count(count) and allowed.any():
            for place in current.ask(count - len(pool), allowed):
                if allowed[place]:
                    pool.append(place)
                    allowed[self._places_of(int(self._keys[place]))] = False
        return pool

    def _current(self) -> Round:
        if self._round is None:
            self._round = self._run()
        return self._round

    def _run(self) -> Round:
        examples = self._examples()
        if self.scope is None and not examples:
            raise SceneQueryError("Give an example image, a relevant one, or a coverage query.")
        evidence = self._evidence(examples)
        if len(self._keys) and evidence.relevant.any():
            current = self._strategy(evidence)
        else:
            current = without_positives(self._embeddings, evidence)
        ranks = current.ranks * np.float32(0.999 if examples else 1)
        for example, rank in zip(examples, labelled_ranks(current, evidence), strict=True):
            ranks[self._places_of(example.key)] = rank
        for query in self.queries:  # A No on an example's copy rejects the copy, not the example.
            if not self.labels.get(query.digest, query).relevant:
                copies = self._places_of(query.key)
                ranks[copies[self._listed[copies]]] = -1
        return replace(current, ranks=ranks)

    def _examples(self) -> list[Example]:
        """The queries, then other labels in an order that owes nothing to when they were given."""
        queries = {query.digest: query for query in self.queries}
        labels = [self.labels[digest] for digest in sorted(self.labels.keys() - queries.keys())]
        return [*queries.values(), *labels]

    def _evidence(self, examples: list[Example]) -> Evidence:
        return Evidence(
            np.array([np.frombuffer(example.embedding, np.int8) for example in examples]),
            np.array([example.relevant for example in examples], bool),
            self._all_but(example.key for example in examples),
            queries=len({query.digest for query in self.queries}),
            confirmed=tuple(at for at, example in enumerate(examples) if example.confirmed),
        )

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


def each_image(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _has_rows_of(answer: Answer, collection: Collection) -> bool:
    ours, theirs = collection.catalogue, answer.catalogue
    return ours is theirs or np.array_equal(ours.content_keys, theirs.content_keys)


def _count(number: int) -> int:
    if number < 0:
        raise SceneQueryError(f"A number of images cannot be {number}.")
    return number
