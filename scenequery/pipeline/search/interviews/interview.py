"""What checking a search and refining one have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.teaching.answers import AnswerStore, Said, Step, Topic

SKIPPED_FOR = 24
"""A skipped image comes back after so many steps, or when nothing else is left."""
VERDICTS = {"yes": True, "no": False, "retract": None}

Shelf = Literal["suggested", "likely", "yes", "no"]


@dataclass(frozen=True)
class Question:
    """`doubted` says that it was answered before, and that the other answers contradict that."""

    row: int
    doubted: bool = False


Choose = Callable[[set[bytes]], Question | None]
"""The best question that is about none of some contents."""


class Interview:
    """A topic as it stands. After a change, make a new object to see what follows from it.

    It sees the steps that were made in this folder, or that are about an image which it holds.
    """

    def __init__(self, collection: Collection, topic: Topic) -> None:
        self.collection, self.topic = collection, topic
        self.store = AnswerStore(collection.labels.file)

    @cached_property
    def steps(self) -> list[Step]:
        steps, folder = self.store.steps(self.topic), str(self.collection.index.root)
        if all(step.folder == folder for step in steps):
            return steps
        held = {*self.collection.catalogue.rows_among(step.digest for step in steps).values()}
        return [step for step in steps if step.folder == folder or step.digest in held]

    @cached_property
    def verdicts(self) -> dict[bytes, bool]:
        """The latest yes or no about each content, in the order in which they were first given."""
        latest = {step.digest: VERDICTS[step.said] for step in self.steps if step.said in VERDICTS}
        return {digest: verdict for digest, verdict in latest.items() if verdict is not None}

    @cached_property
    def answered_rows(self) -> dict[int, bool]:
        rows = self.collection.catalogue.rows_among(self.verdicts)
        return {
            row: self.verdicts[digest] for row, digest in rows.items() if digest in self.verdicts
        }

    @property
    def last_step(self) -> Step | None:
        """The one that `undo` would take back."""
        return self.steps[-1] if self.steps and self.steps[-1].said != "upload" else None

    def _question(self, choose: Choose) -> Question | None:
        skipped = {step.digest for step in self.steps[-SKIPPED_FOR:] if step.said == "skip"}
        just_skipped = {step.digest for step in self.steps[-1:]} & skipped
        for passed_over in (skipped, just_skipped, set[bytes]()):
            if question := choose(passed_over):
                return question
        return None

    def say(self, row: int, said: Said) -> None:
        [digest], [path] = self.collection.catalogue.digests_of([row]), self.collection.paths([row])
        self.store.add(self.topic, self.collection.index.root, digest, path, said)

    def undo(self) -> None:
        self._remove([self.last_step] if self.last_step else [])

    def forget(self) -> None:
        self._remove(self.steps)

    def _remove(self, steps: list[Step]) -> None:
        if steps:
            self.store.remove(steps)
            self.store.release_example(bytes.fromhex(self.topic.example))


def saved_interviews(collection: Collection, kind: str) -> list[Interview]:
    """The checks or the refinements that bear on a folder, the latest first."""
    topics = AnswerStore(collection.labels.file).topics(kind)
    return [saved for topic in topics if (saved := Interview(collection, topic)).steps]
