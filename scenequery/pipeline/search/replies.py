"""A user's yes or no about whether images match a query."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.datasets.tables import read_rows
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.spreadsheet import unescaped
from scenequery.retrieval.calibrated.ranking import Replies

AnswersLike = Mapping[str, bool] | StrPath

MOST_ANSWERS = 100_000
SAID = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)


def read_answers(answers: AnswersLike) -> dict[str, bool]:
    """A mapping as it is, or a CSV of path,match. A row without a match was not answered."""
    if isinstance(answers, Mapping):
        for path in (path for path, said in answers.items() if said not in (True, False)):
            raise SceneQueryError(f"The answer about {path} is neither True nor False.")
        found = {os.fspath(path): bool(said) for path, said in answers.items()}
    else:
        found = _read_file(Path(answers).expanduser())
    if len(found) > MOST_ANSWERS:
        raise SceneQueryError(f"A search takes at most {MOST_ANSWERS:,} answers.")
    return found


def replies_to(answers: dict[str, bool], index: IndexedFolder) -> tuple[Replies, list[str]]:
    """The answers by row, and the paths that are no image of the folder."""
    said: dict[int, bool] = {}
    strangers = []
    for path, matches in answers.items():
        if (row := _row_of(path, index)) is None:
            strangers.append(path)
        elif said.setdefault(row, matches) != matches:
            raise SceneQueryError(f"The answers say both yes and no about {path}.")
    if strangers and not said:
        raise SceneQueryError(
            f"No answer is about an image of {index.path}: {strangers[0]} is not."
        )
    rows = sorted(said)
    return Replies(np.array(rows, int), np.array([said[row] for row in rows], bool)), strangers


def _read_file(file: Path) -> dict[str, bool]:
    if not file.is_file():
        raise SceneQueryError(f"There is no file of answers at {file}.")
    rows, columns = read_rows(file), [0, 1]
    for place, (_, cells) in enumerate(rows):
        if {"path", "match"} <= {*(titles := [cell.lower() for cell in cells])}:
            rows, columns = rows[place + 1 :], [titles.index("path"), titles.index("match")]
            break
    answers: dict[str, bool] = {}
    for line, cells in rows:
        path, said = (cells[column] if column < len(cells) else "" for column in columns)
        if said and (said.lower() not in SAID or not path):
            raise SceneQueryError(
                f"{file}, line {line}: expected a path and yes or no, under the titles path,match, "
                f"and found {path!r} and {said!r}."
            )
        if said and answers.setdefault(unescaped(path), SAID[said.lower()]) != SAID[said.lower()]:
            raise SceneQueryError(f"{file}, line {line}: {path} has both yes and no.")
    return answers


def _row_of(path: str, index: IndexedFolder) -> int | None:
    """By name, which needs no photo, and failing that by content."""
    for full in (os.path.join(index.path, path), path):
        name = os.path.abspath(full).removeprefix(os.path.join(index.path, ""))
        if (row := index.catalogue.row_named(name)) is not None:
            return row
    with suppress(SceneQueryError):
        return next(iter(index.catalogue.rows_of(index.locate(path)[1]).tolist()), None)
    return None
