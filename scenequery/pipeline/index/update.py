"""Bringing the index up to date with a folder, on this machine's cores or on a Dask cluster.

Workers only read files and compute. The command's own thread is the one writer.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scenequery.errors import SceneQueryError, UnavailableImageError, UnreadableImageError
from scenequery.pipeline.index.facts import update_facts
from scenequery.pipeline.index.file_table import TRY_AGAIN, File, FileTable
from scenequery.pipeline.index.store import Records, Store
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS, Listing, content_digest, is_unchanged
from scenequery.pipeline.workers import (
    Progress,
    map_ahead,
    map_in_batches,
    map_in_threads,
    silent,
    thread_pool,
    usable_cores,
)

if TYPE_CHECKING:
    from scenequery.pipeline.photos.decoding import Picture

FILES_A_TASK = 16
FILES_A_CHECK = 2000
SAVE_SECONDS = 0.5


@dataclass(frozen=True)
class Resources:
    """What indexing may use: threads here, or the workers of a Dask scheduler."""

    jobs: int | None = None
    scheduler: str | None = None
    max_megapixels: float = MAX_MEGAPIXELS

    def __post_init__(self) -> None:
        if (self.jobs is not None and self.jobs < 1) or not self.max_megapixels > 0:
            raise SceneQueryError("The number of jobs and the pixel limit must be positive.")
        if self.jobs is not None and self.scheduler is not None:
            raise SceneQueryError(
                "`jobs` has no effect with a scheduler, whose workers do the work."
            )


@dataclass
class _Task:
    """Files to decode, and files whose content is already stored or under way."""

    decode: list[File] = field(default_factory=list)
    ready: list[File] = field(default_factory=list)


def update_index(
    store: Store,
    table: FileTable,
    listing: Listing,
    model: Model,
    resources: Resources,
    progress: Progress,
) -> tuple[int, bool]:
    """Returns how many images had to be decoded, and whether nothing is left to try again."""
    unread = table.reconcile(listing, resources.max_megapixels)
    unread += table.lacking("features", model.extractor.key)
    decoded = _index_files(store, table, unread, model, resources, progress) if unread else 0
    if _drop_misread(store, table, progress):  # Only now is every file's content known.
        dropped = table.lacking("features", model.extractor.key)
        decoded += _index_files(store, table, dropped, model, resources, progress)
    uncoded = list({file.digest for file in table.lacking("codes", model.codes_key) if file.digest})

    def encode(rows: np.ndarray) -> None:
        store.codes(model, [uncoded[row] for row in rows])

    map_in_batches(encode, np.arange(len(uncoded)), "Detecting in stored features", progress)
    waiting = table.unchecked() or any(file.stamp == TRY_AGAIN for file in table.problems())
    return decoded, update_facts(table, listing, progress) and not waiting


def index_contents(store: Store, model: Model, paths: dict[bytes, str], progress: Progress) -> None:
    """Store a model's records of some contents, from files that still hold them."""

    def store_one(digest: bytes) -> None:
        from scenequery.pipeline.photos.decoding import read_picture
        from scenequery.pipeline.photos.describing import describe_pictures

        try:
            # Its size was accepted when it was first indexed.
            picture = read_picture(paths[digest], model.extractor.side, np.inf)
            if content_digest(paths[digest]) != digest:
                return
        except (UnreadableImageError, OSError):
            return
        records = Records.of(model, [digest], describe_pictures(model.extractor, [picture]))
        with store.database.transaction() as connection:
            store.save(connection, records)

    if new := [digest for digest in paths if not store.has(model, digest)]:
        map_in_threads(store_one, new, "Looking again", progress)


def _drop_misread(store: Store, table: FileTable, progress: Progress) -> int:
    """Drop the features that an earlier decoder got wrong, and say how many those were."""
    if not (files := table.unchecked()):
        return 0
    from scenequery.pipeline.photos.decoding import was_misread

    def verdict(file: File) -> bool | None:
        path = os.path.join(table.folder, file.name)
        misread = was_misread(path)
        # A file that has just gone says nothing about its content.
        return misread if is_unchanged(path, file.stamp) and os.access(path, os.R_OK) else None

    dropped = 0
    for start in range(0, len(files), FILES_A_CHECK):
        progress("Checking stored images", start, len(files))
        some = files[start : start + FILES_A_CHECK]
        verdicts = map_in_threads(verdict, some, "", silent)
        judged = [(file.digest, v) for file, v in zip(some, verdicts, strict=True) if file.digest]
        store.settle([d for d, v in judged if v is False], [d for d, v in judged if v])
        dropped += verdicts.count(True)
    return dropped


def _index_files(
    store: Store,
    table: FileTable,
    files: list[File],
    model: Model,
    resources: Resources,
    progress: Progress,
) -> int:
    progress("Indexing", 0, len(files))
    folder, writer, decoded, done = table.folder, _Writer(store, table, model), 0, 0
    with _workers(resources, model) as (executor, width, shared_model):
        size = min(FILES_A_TASK, -(-len(files) // (4 * width)))
        chunks = (files[start : start + size] for start in range(0, len(files), size))
        identified = map_ahead(executor, partial(_identify, folder), chunks, 2 * width)
        tasks = (writer.plan(chunk) for _, chunk in identified)
        work = partial(_work, folder, shared_model, resources.max_megapixels)
        try:
            for task, (read, records) in map_ahead(executor, work, tasks, 3 * width):
                writer.take(task, read, records)
                decoded += sum(file.problem is None for file in read)
                done += len(task.decode) + len(task.ready)
                progress("Indexing", done, len(files))
        finally:
            writer.save()
    return decoded


@contextmanager
def _workers(
    resources: Resources, model: Model
) -> Iterator[tuple[Executor, int, Callable[[], Model]]]:
    """An executor, how many tasks it runs at once, and how a task gets the model."""
    if resources.scheduler:
        from scenequery.pipeline.index.dask_workers import cluster_workers

        with cluster_workers(resources.scheduler, model) as workers:
            yield workers
    else:
        with thread_pool(jobs := resources.jobs or usable_cores()) as executor:
            yield executor, jobs, lambda: model


class _Writer:
    """Decides what each file needs, and saves results twice a second."""

    def __init__(self, store: Store, table: FileTable, model: Model) -> None:
        self.store, self.table, self.model = store, table, model
        self._files: list[File] = []
        self._records: list[Records] = []
        self._saved_at = time.monotonic()
        self._under_way: set[bytes] = set()
        self._failed: dict[bytes, File] = {}

    def plan(self, files: list[File]) -> _Task:
        task = _Task()
        for file in files:
            digest = file.digest
            if digest is None or digest in self._under_way or self.store.has(self.model, digest):
                task.ready.append(file)
            else:
                task.decode.append(file)
                self._under_way.add(digest)
        return task

    def take(self, task: _Task, read: list[File], records: list[Records]) -> None:
        for planned, file in zip(task.decode, read, strict=True):
            if planned.digest and file.problem:
                self._failed[planned.digest] = file
        # Tasks come back in order, so a copy of a bad file finds the original's verdict here.
        for file in task.ready:
            if original := self._failed.get(file.digest or b""):
                file = original._replace(name=file.name, stamp=original.stamp and file.stamp)
            self._files.append(file)
        self._files += read
        self._records += records
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        files, records, self._files, self._records = self._files, self._records, [], []
        if files:
            # Together, so that a kill leaves both or neither.
            with self.store.database.transaction() as connection:
                for batch in records:
                    self.store.save(connection, batch)
                self.table.save(connection, files)
        self._under_way -= {digest for batch in records for digest in batch.digests}
        self._saved_at = time.monotonic()


def _identify(folder: Path, files: list[File]) -> list[File]:
    def identified(file: File) -> File:
        try:
            return file._replace(digest=file.digest or content_digest(folder / file.name))
        except OSError as error:
            return _unavailable(file, str(error.strerror))

    return [identified(file) for file in files]


def _work(
    folder: Path, get_model: Callable[[], Model], max_megapixels: float, task: _Task
) -> tuple[list[File], list[Records]]:
    from scenequery.pipeline.photos.describing import describe_pictures

    model, read, pictures = get_model(), [], {}
    for file in task.decode:
        file, picture = _decode(folder, file, model.extractor.side, max_megapixels)
        read.append(file)
        if file.digest and picture:
            pictures[file.digest] = picture
    if not pictures:
        return read, []
    features = describe_pictures(model.extractor, list(pictures.values()))
    return read, [Records.of(model, list(pictures), features)]


def _decode(
    folder: Path, file: File, side: int, max_megapixels: float
) -> tuple[File, "Picture | None"]:
    from scenequery.pipeline.photos.decoding import read_picture

    path, picture = os.path.join(folder, file.name), None
    try:
        picture = read_picture(path, side, max_megapixels)
    except UnavailableImageError as error:
        return _unavailable(file, str(error)), None
    except UnreadableImageError as error:
        file = File(file.name, file.stamp, None, str(error), max_megapixels)
    # Pixels stored under another content's digest would be wrong for ever.
    if not is_unchanged(path, file.stamp):
        return _unavailable(file, "changed while it was being read"), None
    return file, picture


def _unavailable(file: File, reason: str) -> File:
    return File(file.name, TRY_AGAIN, None, reason)
