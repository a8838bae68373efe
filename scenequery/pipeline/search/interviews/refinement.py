"""Refining by example: a feedback loop that is replayed from its kept answers."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from io import BytesIO

import numpy as np
import xxhash

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.feedback.examples import Example, current_example, describe_example
from scenequery.pipeline.search.feedback.loop import FeedbackLoop
from scenequery.pipeline.search.interviews.check import Check, standard_form
from scenequery.pipeline.search.interviews.interview import VERDICTS, Interview, Question, Shelf
from scenequery.pipeline.search.results import Likeness
from scenequery.pipeline.teaching.answers import KeptExample, Said, Topic
from scenequery.retrieval.feedback.rounds import best_rows

DOUBT_EVERY = 4
"""One question in so many may be an earlier one again."""
MOST_SUGGESTED = 20_000
PICTURE_SIDE = 420


class Refinement(Interview):
    def __init__(self, collection: Collection, topic: Topic) -> None:
        query = topic.query and standard_form(topic.query, collection)
        super().__init__(collection, replace(topic, query=query))

    @classmethod
    def from_upload(cls, collection: Collection, name: str, content: bytes) -> "Refinement":
        """Begin from a file's content. Only its embedding and a small picture are kept."""
        example = describe_example(collection, name, xxhash.xxh3_128_digest(content), content)
        begun = cls(collection, Topic("refine", example=example.digest.hex()))
        begun._keep(example, BytesIO(content))
        if not begun.steps:
            begun.store.add(begun.topic, collection.index.root, example.digest, name, "upload")
        return begun

    @cached_property
    def example(self) -> Example | None:
        if not (digest := bytes.fromhex(self.topic.example)):
            return None
        if paths := self.collection.paths(self.collection.catalogue.rows_of(digest)[:1]):
            return describe_example(self.collection, paths[0], digest)
        if (kept := self.store.example(digest)) is None:
            raise SceneQueryError("That example is no longer in the folder.")
        example = Example(kept.path, digest, kept.embedding)
        return current_example(self.collection, example, kept.layer, kept.picture)

    @cached_property
    def scope(self) -> Answer | None:
        return Check(self.collection, self.topic).answer if self.topic.query else None

    @cached_property
    def loop(self) -> FeedbackLoop:
        """An answer about an image that the index has lost is kept, and waits for it."""
        collection, examples = self.collection, [self.example] if self.example else []
        loop = FeedbackLoop(collection, examples, where=self.scope)
        for step in self.steps:
            if step.said in VERDICTS and collection.index.store.has(collection.model, step.digest):
                image = describe_example(collection, step.path, step.digest)
                loop.label(image, VERDICTS[step.said])
        return loop

    def question(self) -> Question | None:
        return self._question(self._choose)

    def say(self, row: int, said: Said) -> None:
        if self.example and self.store.example(self.example.digest) is None:
            with suppress(UnreadableImageError):  # Its drive is away. A later answer will keep it.
                self._keep(self.example, self.example.path)
        super().say(row, said)

    def sizes(self) -> dict[Shelf, int]:
        return {name: int(np.count_nonzero(mask)) for name, mask in self._shelves.items()}

    def shelf(self, name: Shelf) -> Likeness:
        """`suggested` images have no answer yet. `likely` ones have a yes, or a rank above 0."""
        mask, sizes = self._shelves[name], self.sizes()
        count = min(sizes[name], MOST_SUGGESTED) if name == "suggested" else sizes[name]
        rows = best_rows(self._ranks, count, mask)
        ranks = self._ranks[rows].astype(float).round(4).tolist()
        return Likeness(self.collection, self.collection.catalogue, rows, ranks, sizes["likely"])

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Of every row. What is out of scope and has no answer is NaN."""
        ranks = np.full(len(self.collection), np.nan, np.float32)
        for row, verdict in self.answered_rows.items():
            ranks[row] = 1 if verdict else -1
        ranks[np.s_[:] if self.scope is None else self.scope.rows] = self.loop.ranks()
        return ranks

    @cached_property
    def _shelves(self) -> dict[Shelf, np.ndarray]:
        yes, no = np.zeros((2, len(self.collection)), bool)
        for row, verdict in self.answered_rows.items():
            (yes if verdict else no)[row] = True
        own = [self.example.digest] if self.example else []
        suggested = ~(np.isnan(self._ranks) | yes | no) & self.collection.catalogue.other_than(own)
        likely = yes | suggested & (self._ranks > 0)
        return {"suggested": suggested, "likely": likely, "yes": yes, "no": no}

    def _choose(self, passed_over: set[bytes]) -> Question | None:
        doubts = [
            Question(image.row, doubted=True)
            for image in self.loop.doubted(1 + len(passed_over))
            if self.collection.catalogue.digests_of([image.row])[0] not in passed_over
        ]
        new = [Question(image.row) for image in self.loop.questions(1, passed_over)]
        is_doubts_turn = len(self.steps) % DOUBT_EVERY == DOUBT_EVERY - 1
        return next(iter(doubts + new if is_doubts_turn else new + doubts), None)

    def _keep(self, example: Example, source: str | BytesIO) -> None:
        from scenequery.pipeline.photos.decoding import thumbnail

        picture, layer = thumbnail(source, PICTURE_SIDE), self.collection.model.extractor.key
        kept = KeptExample(example.path, layer, example.embedding, picture)
        self.store.keep_example(example.digest, kept)
