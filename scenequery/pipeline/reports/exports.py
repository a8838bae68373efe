"""A collection or an answer as a table, or as a folder of links."""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, replacing
from scenequery.pipeline.model import BLANK, ModelLike
from scenequery.pipeline.outputs import COVERAGES, output_file, output_folder
from scenequery.pipeline.search.answer import BLOCK
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.search.results import Results
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.grammar import parse_sums

Table = Iterator[Sequence[object]]
Column = tuple[str, np.ndarray | None, float]
"""A heading, the values unless they cannot be given, and their factor to percent."""


def export(
    folder: FolderLike,
    output: StrPath | IO[str],
    *,
    concepts: str | Sequence[str] | None = None,
    ranges: bool = False,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    update: bool | None = None,
    progress: Progress = silent,
) -> None:
    """Write a CSV of every image's estimated coverages in percent, with 90% ranges if asked.

    `concepts` are words or sums, as in "dog, tree + grass". The default is the featured ones.
    """
    if isinstance(output, str | os.PathLike):
        output = output_file(output, COVERAGES)
    collection = opened_collection(folder, model, index, exclude, update, progress)
    if not len(collection):
        raise SceneQueryError(f"There is no readable image to export under {collection.folder}.")
    table = _coverage_table(collection, _columns(collection, concepts, ranges, progress))
    if not isinstance(output, Path):
        write_csv(output, table)
        return
    with (
        replacing(output) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        write_csv(file, table)


def _columns(
    collection: Collection, concepts: str | Sequence[str] | None, ranges: bool, progress: Progress
) -> list[Column]:
    if concepts is None:
        sums: list[tuple[str, ...]] = [(name,) for name in collection.featured]
        # Blank is a column only where it explains why an image's shares are small.
        if collection.coverage([*sums, (BLANK,)], progress)[-1].max() >= FULL / 100:
            sums = list(dict.fromkeys([*sums, (BLANK,)]))
    else:
        sums = parse_sums(
            concepts if isinstance(concepts, str) else ", ".join(concepts), collection.lexicon
        )
    columns: list[Column] = []
    for names, coverage in zip(sums, collection.coverage(sums, progress), strict=True):
        columns.append((name := " + ".join(names), coverage, 100 / FULL))
        if ranges:
            belief = collection.belief(collection.parts(names))
            low, high = (None, None) if belief.obstacle else belief.coverage_range()
            columns += [(f"{name}_low", low, 1), (f"{name}_high", high, 1)]
    return columns


def _coverage_table(collection: Collection, columns: list[Column]) -> Table:
    yield ["path", *(name for name, _, _ in columns)]
    for start in range(0, len(collection), BLOCK):
        rows = np.arange(start, min(start + BLOCK, len(collection)))
        cells = [
            [""] * len(rows) if values is None else (values[rows] * scale).round(2).tolist()
            for _, values, scale in columns
        ]
        yield from zip(collection.paths(rows), *cells, strict=True)


def link_to(answer: Results, folder: StrPath) -> list[Path]:
    """Link each selected image into a folder. A name that is taken gets a number.

    Where symbolic links are not allowed, as for most Windows users, it makes hard links, and
    failing those, copies. `describe_links` says which.
    """
    target = link_folder(folder, answer.collection)
    target.mkdir(parents=True, exist_ok=True)
    links, tried = dict[Path, None](), dict[str, Iterator[int]]()
    for source in map(Path, answer.paths):
        for number in tried.setdefault(source.name, count(1)):
            link = target / (
                source.name if number == 1 else f"{source.stem}-{number}{source.suffix}"
            )
            if not os.path.lexists(link):
                _link(link, source)
            elif link in links or not _stands_for(link, source):
                continue
            links[link] = None
            break
    return list(links)


def link_folder(folder: StrPath, collection: Collection) -> Path:
    """The path, once it is known to be fit for links to this collection's images."""
    target = output_folder(folder)
    if target.resolve().is_relative_to(collection.index.root):
        raise SceneQueryError(
            f"{target} is inside the searched folder, where the links would be found as photos. "
            "Choose a folder outside it."
        )
    return target


def describe_links(links: Sequence[Path]) -> str:
    """What `link_to` made, in plain words."""

    def kind(link: Path) -> str:
        if link.is_symlink():
            return "symbolic links"
        shared = link.stat().st_nlink > 1
        return (
            "hard links (editing one edits the photo; deleting one does not)"
            if shared
            else "copies"
        )

    counts = Counter(map(kind, links))
    return " and ".join(f"{number:,} as {name}" for name, number in counts.items()) or "none"


def _link(link: Path, source: Path) -> None:
    for make, original in ((link.symlink_to, source), (link.hardlink_to, source.resolve())):
        try:
            return make(original)
        except FileExistsError:
            raise
        except OSError:
            continue  # No privilege, a file system without such links, or another drive.
    with replacing(link) as draft:
        shutil.copyfile(source, draft)
    return shutil.copystat(source, link)


def _stands_for(link: Path, source: Path) -> bool:
    """Whether an earlier run could have left this for the image."""
    if link.is_symlink():
        return os.path.realpath(link) == os.path.realpath(source)
    return source.exists() and (link.samefile(source) or filecmp.cmp(link, source, shallow=False))
