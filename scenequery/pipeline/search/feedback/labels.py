"""What a user has answered and been asked, and the way back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from scenequery.pipeline.search.feedback.examples import Example, content_key


@dataclass(frozen=True)
class _Before:
    digest: bytes
    label: Example | None
    asked: frozenset[int]


class Labels:
    """`given` holds the labels by digest, and `asked` the content keys that have been offered."""

    def __init__(self, given: Iterable[Example] = (), asked: Iterable[int] = ()) -> None:
        self.given = {example.digest: example for example in given}
        self.asked = frozenset(asked)
        self._history: list[_Before] = []

    def change(self, example: Example, relevant: bool | None) -> None:
        earlier = self.given.get(example.digest)
        self._history.append(_Before(example.digest, earlier, self.asked))
        label = replace(example, relevant=bool(relevant), confirmed=earlier is not None)
        self._put(example.digest, None if relevant is None else label)

    def undo(self) -> None:
        if self._history:
            before = self._history.pop()
            self.asked &= before.asked  # Later questions followed from the undone label.
            self._put(before.digest, before.label)

    def _put(self, digest: bytes, label: Example | None) -> None:
        if label is None:
            self.given.pop(digest, None)
            self.asked -= {content_key(digest)}
        else:
            self.given[digest] = label
