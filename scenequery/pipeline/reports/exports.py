"""A collection or an answer as a table, or as a folder of links."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, replacing
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.search.answer import BLOCK, Answer
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.estimates import FULL

Table = Iterator[Sequence[object]]


def export(
    folder: FolderLike,
    output: StrPath | IO[str],
    *,
    ranges: bool = False,
    model: ModelLike = None,
    index: StrPath | None = None,
    update: bool = True,
    progress: Progress = silent,
) -> None:
    """Write a CSV of every image's estimated coverages in percent, with 90% ranges if asked."""
    table = coverage_table(opened_collection(folder, model, index, update, progress), ranges)
    if not isinstance(output, str | os.PathLike):
        write_csv(output, table)
        return
    with (
        replacing(Path(output)) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        write_csv(file, table)


def coverage_table(collection: Collection, ranges: bool) -> Table:
    """A header and one row for each image. A range that cannot be forecast is left empty."""
    columns: list[tuple[str, np.ndarray | None, float]] = []
    for name in collection.concepts:
        concept = collection.concept(name)
        columns.append((name, concept.estimates.coverage[concept.column], 100 / FULL))
        if ranges:
            belief = collection.belief([name]) if len(collection) else None
            ends = belief.coverage_range() if belief and not belief.obstacle else (None, None)
            columns += [(f"{name}_low", ends[0], 1), (f"{name}_high", ends[1], 1)]
    yield ["path", *(name for name, _, _ in columns)]
    for start in range(0, len(collection), BLOCK):
        rows = np.arange(start, min(start + BLOCK, len(collection)))
        cells = [
            [""] * len(rows) if values is None else (values[rows] * scale).round(2).tolist()
            for _, values, scale in columns
        ]
        yield from zip(collection.paths(rows), *cells, strict=True)


def answer_table(answer: Answer) -> Table:
    names = list(dict.fromkeys([*answer.concepts, *(term.name for term in answer.terms)]))
    yield ["path", *names, "probability"]
    for match in answer:
        yield [match.path, *(match.coverage[name] for name in names), match.probability]


def link_to(answer: Answer, folder: StrPath) -> list[Path]:
    """Make a symbolic link to each selected image. A name that is taken gets a number."""
    target = Path(folder).expanduser()
    if target.resolve().is_relative_to(answer.collection.root):
        raise SceneQueryError(
            f"{target} is inside the searched folder, where the links would be found as photos. "
            "Choose a folder outside it."
        )
    target.mkdir(parents=True, exist_ok=True)
    links, tried = [], dict[str, Iterator[int]]()
    for source in map(Path, answer.paths):
        for number in tried.setdefault(source.name, count(1)):
            link = target / (
                source.name if number == 1 else f"{source.stem}-{number}{source.suffix}"
            )
            try:
                link.symlink_to(source)
            except FileExistsError:
                if not link.is_symlink() or link.readlink() != source:
                    continue
            links.append(link)
            break
    return links
