"""Every stroke, save, removal and skip of a lesson, in order, so that each can be taken back."""

import os
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scenequery.errors import SceneQueryError
from scenequery.pipeline.teaching.label_file import LabelFile
from scenequery.pipeline.teaching.paintings import Painting, put_painting

SKIP_SECONDS = 3600

Kind = Literal["stroke", "save", "removal", "skip"]
UNSAVED = ("stroke", "skip")
"""These change no painting."""


@dataclass(frozen=True)
class Edit:
    """`before` and `after` are the image's saved patches, if any. A stroke's `after` is a draft."""

    kind: Kind
    digest: bytes
    path: str
    fair: bool = False
    before: bytes | None = None
    after: bytes | None = None
    id: int = 0


class Journal:
    """One concept's edits. Undo and redo reach only those that were made in this folder."""

    def __init__(self, file: LabelFile, concept: str, folder: Path) -> None:
        self.file, self.concept, self._folder = file, concept, os.fsencode(folder)

    def record(self, edit: Edit) -> None:
        """Carry out an edit. What had been undone can no longer be redone."""
        row = edit.kind, edit.digest, os.fsencode(edit.path), edit.fair, edit.before, edit.after
        with self.file.writing() as connection:
            abandon = "DELETE FROM edits WHERE concept = ? AND folder = ? AND undone"
            connection.execute(abandon, (self.concept, self._folder))
            connection.execute(
                "INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
                (self.concept, self._folder, *row, time.time()),
            )
            self._put(connection, edit, edit.after)

    def to_undo(self) -> Edit | None:
        found = self._edits("folder = ? AND NOT undone ORDER BY id DESC LIMIT 1", self._folder)
        return found[0] if found else None

    def to_redo(self) -> Edit | None:
        found = self._edits("folder = ? AND undone ORDER BY id LIMIT 1", self._folder)
        return found[0] if found else None

    def undo(self) -> Edit | None:
        if edit := self.to_undo():
            self._turn(edit, edit.after, edit.before)
        return edit

    def redo(self) -> Edit | None:
        if edit := self.to_redo():
            self._turn(edit, edit.before, edit.after)
        return edit

    def drafts(self) -> dict[bytes, Painting]:
        """By digest, the images whose latest strokes are not saved; the newest last."""
        latest = """SELECT max(id) FROM edits WHERE concept = ? AND kind != 'skip' AND NOT undone
                    GROUP BY digest"""
        strokes = self._edits(f"kind = 'stroke' AND id IN ({latest}) ORDER BY id", self.concept)
        return {e.digest: Painting(e.digest, e.after or b"", False, e.path) for e in strokes}

    def skipped(self) -> list[bytes]:
        since = time.time() - SKIP_SECONDS
        return [
            e.digest for e in self._edits("kind = 'skip' AND NOT undone AND made_at > ?", since)
        ]

    def images(self) -> dict[bytes, str]:
        """The path of every image that an edit names."""
        return {edit.digest: edit.path for edit in self._edits("TRUE GROUP BY digest")}

    def _turn(self, edit: Edit, old: bytes | None, new: bytes | None) -> None:
        """An edit that another folder's has overtaken is dropped, so that it bars no other."""
        with self.file.writing() as connection:
            if edit.kind in UNSAVED or self._saved(connection, edit) == old:
                connection.execute("UPDATE edits SET undone = NOT undone WHERE id = ?", (edit.id,))
                return self._put(connection, edit, new)
            connection.execute("DELETE FROM edits WHERE id = ?", (edit.id,))
        raise SceneQueryError(f"{edit.path} has been painted from another folder since, and stays.")

    def _saved(self, connection: sqlite3.Connection, edit: Edit) -> bytes | None:
        query = "SELECT max(patches) FROM paintings WHERE concept = ? AND digest = ?"
        return connection.execute(query, (self.concept, edit.digest)).fetchone()[0]

    def _put(self, connection: sqlite3.Connection, edit: Edit, patches: bytes | None) -> None:
        if edit.kind in UNSAVED:
            return
        if patches is None:
            delete = "DELETE FROM paintings WHERE concept = ? AND digest = ?"
            connection.execute(delete, (self.concept, edit.digest))
        else:
            painting = Painting(edit.digest, patches, edit.fair, edit.path)
            put_painting(connection, self.concept, painting)

    def _edits(self, condition: str, *values: object) -> list[Edit]:
        columns = "kind, digest, path, fair, before, after, id"
        query = f"SELECT {columns} FROM edits WHERE concept = ? AND {condition}"
        return [
            Edit(kind, digest, os.fsdecode(path), bool(fair), *rest)
            for kind, digest, path, fair, *rest in self.file.select(query, self.concept, *values)
        ]
