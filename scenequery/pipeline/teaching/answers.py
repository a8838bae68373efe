"""The user's answers of yes or no, each kept under what it was an answer to."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from scenequery.pipeline.teaching.label_file import LabelFile

Said = Literal["yes", "no", "skip", "retract", "upload"]
"""An upload is the step that begins a refinement from a file outside the folder."""


@dataclass(frozen=True)
class Topic:
    """A check of a query, or a refinement from an example, a search or both.

    `example` is a digest in hexadecimal.
    """

    kind: Literal["check", "refine"]
    query: str = ""
    example: str = ""
    top: int | None = None
    distinct: bool = False
    second_look: bool = False

    @property
    def text(self) -> str:
        """Without its defaults, so that a field that is added later changes no stored topic."""
        usual = asdict(Topic(self.kind)) | {"kind": None}
        return json.dumps({k: v for k, v in asdict(self).items() if v != usual[k]}, sort_keys=True)


class Step(NamedTuple):
    id: int
    folder: str
    digest: bytes
    path: str
    said: Said
    made_at: float


class KeptExample(NamedTuple):
    """`embedding` is under the features of `layer`. `picture` is a small JPEG."""

    path: str
    layer: str
    embedding: bytes
    picture: bytes


class AnswerStore:
    def __init__(self, file: LabelFile) -> None:
        self.file = file

    def topics(self, kind: str) -> list[Topic]:
        """The latest first."""
        query = "SELECT topic FROM steps WHERE json_extract(topic, '$.kind') = ? GROUP BY topic"
        rows = self.file.select(f"{query} ORDER BY max(id) DESC", kind)
        return [Topic(**json.loads(text)) for (text,) in rows]

    def steps(self, topic: Topic) -> list[Step]:
        query = "SELECT id, folder, digest, path, said, made_at FROM steps WHERE topic = ?"
        return [
            Step(number, os.fsdecode(folder), digest, os.fsdecode(path), *rest)
            for number, folder, digest, path, *rest in self.file.select(
                f"{query} ORDER BY id", topic.text
            )
        ]

    def add(self, topic: Topic, folder: Path, digest: bytes, path: str, said: Said) -> None:
        row = topic.text, os.fsencode(folder), digest, os.fsencode(path), said, time.time()
        with self.file.writing() as connection:
            connection.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def remove(self, steps: Sequence[Step]) -> None:
        with self.file.writing() as connection:
            connection.executemany("DELETE FROM steps WHERE id = ?", [(s.id,) for s in steps])

    def example(self, digest: bytes) -> KeptExample | None:
        query = "SELECT path, layer, embedding, picture FROM examples WHERE digest = ?"
        rows = self.file.select(query, digest)
        return KeptExample(os.fsdecode(rows[0][0]), *rows[0][1:]) if rows else None

    def keep_example(self, digest: bytes, example: KeptExample) -> None:
        row = digest, os.fsencode(example.path), *example[1:]
        with self.file.writing() as connection:
            connection.execute("REPLACE INTO examples VALUES (?, ?, ?, ?, ?)", row)

    def release_example(self, digest: bytes) -> None:
        """Delete an example, unless some refinement still begins from it."""
        if all(topic.example != digest.hex() for topic in self.topics("refine")):
            with self.file.writing() as connection:
                connection.execute("DELETE FROM examples WHERE digest = ?", (digest,))
