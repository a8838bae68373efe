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

import numpy as np

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.pipeline.index.store import File, Records, Store
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS, Listing, content_digest, is_unchanged
from scenequery.pipeline.workers import Progress, map_ahead, thread_pool, usable_cores

FILES_A_TASK = 16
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


@dataclass
class _Task:
    """Files to decode, contents whose stored features only need the detector, and neither."""

    decode: list[File] = field(default_factory=list)
    stored: list[bytes] = field(default_factory=list)
    features: tuple[np.ndarray, np.ndarray] | None = None
    ready: list[File] = field(default_factory=list)


def update_index(
    store: Store,
    folder: Path,
    listing: Listing,
    model: Model,
    resources: Resources,
    progress: Progress,
) -> int:
    """Index what is new under `folder`, and return how many images had to be decoded."""
    files = store.reconcile(folder, listing, resources.max_megapixels) + store.lacking(
        folder, model
    )
    if not files:
        return 0
    progress("Indexing", 0, len(files))
    writer, decoded, done = _Writer(store, folder, model), 0, 0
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

    def __init__(self, store: Store, folder: Path, model: Model) -> None:
        self.store, self.folder, self.model = store, folder, model
        self._files: list[File] = []
        self._records: list[Records] = []
        self._saved_at = time.monotonic()
        self._under_way: set[bytes] = set()
        self._failed: dict[bytes, File] = {}

    def plan(self, files: list[File]) -> _Task:
        task = _Task()
        for file in files:
            if file.digest is None or file.digest in self._under_way:
                task.ready.append(file)
                continue
            has_features, has_detections = self.store.has(self.model, file.digest)
            (task.ready if has_features else task.decode).append(file)
            if not (has_features and has_detections):
                self._under_way.add(file.digest)
            if has_features and not has_detections:
                task.stored.append(file.digest)
        if task.stored:
            task.features = self.store.features(self.model, task.stored)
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
            self.store.add(self.folder, self.model, files, records)
        self._under_way -= {row[0] for batch in records for row in batch.detections}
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
    model, records = get_model(), []
    if task.features is not None:
        records.append(Records.of(task.stored, model.detect(*task.features), None))
    read, images = [], {}
    for file in task.decode:
        file, pixels = _decode(folder, file, model.extractor.side, max_megapixels)
        read.append(file)
        if file.digest and pixels is not None:
            images[file.digest] = pixels
    if images:
        packed, embeddings = model.extractor.describe(list(images.values()))
        records.append(Records.of(list(images), model.detect(packed, embeddings), packed))
    return read, records


def _decode(
    folder: Path, file: File, side: int, max_megapixels: float
) -> tuple[File, np.ndarray | None]:
    from scenequery.pipeline.photos.decoding import read_square

    path = os.path.join(folder, file.name)
    try:
        pixels, problem = read_square(path, side, max_megapixels), None
    except UnreadableImageError as error:
        pixels, problem = None, str(error)
    # Pixels stored under another content's digest would be wrong for ever.
    if not is_unchanged(path, file.stamp):
        return _unavailable(file, "changed while it was being read"), None
    return File(file.name, file.stamp, None, problem, max_megapixels) if problem else file, pixels


def _unavailable(file: File, reason: str) -> File:
    """A file whose content was not to blame. Its stamp matches nothing, so it is tried again."""
    return File(file.name, 0, None, reason)
