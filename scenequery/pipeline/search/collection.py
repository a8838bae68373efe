"""A folder of images, its index, and the concepts that can be asked of it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.index.catalogue import View, current_view, saved_view
from scenequery.pipeline.index.store import Store
from scenequery.pipeline.index.update import Resources, update_index
from scenequery.pipeline.model import Model, ModelLike, as_model
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS, Skipped, content_digest, list_files
from scenequery.pipeline.teaching.paintings import LabelStore
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.calibration import side_by_side
from scenequery.retrieval.estimates import FULL, Estimates
from scenequery.retrieval.query import unknown_concept

if TYPE_CHECKING:
    from scenequery.pipeline.teaching.lesson import Lesson

CACHED_BELIEFS = 32


@dataclass(frozen=True)
class IndexReport:
    """How many images were decoded, how many were already known, and which could not be read."""

    indexed: int
    reused: int
    skipped: list[Skipped]


@dataclass(frozen=True, eq=False)
class Concept:
    """One concept's column among a model's opinions of a collection."""

    model: Model
    column: int
    estimates: Estimates
    counts: np.ndarray
    maps: Callable[[Sequence[int]], np.ndarray]
    """Rows to their patch probabilities as bytes, shape (rows, patches)."""


class Collection:
    """A folder as its index knows it. Call `update` to take in changes on disk.

    `index` and `labels` name the folders that hold them; both default to the user's data folder.
    An object is for one thread at a time; any number of objects and processes may share an index.
    """

    def __init__(
        self,
        folder: StrPath,
        model: ModelLike = None,
        index: StrPath | None = None,
        labels: StrPath | None = None,
    ) -> None:
        self.folder = Path(os.path.abspath(Path(folder).expanduser()))
        self.root = self.folder.resolve()
        self.model = as_model(model)
        self.store = Store(index)
        self.labels = LabelStore(labels)
        self._view: View | None = None
        self._lessons: dict[str, Lesson] = {}
        self._beliefs: dict[tuple[object, ...], Belief] = {}

    def __len__(self) -> int:
        return len(self.view)

    def update(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        max_megapixels: float = MAX_MEGAPIXELS,
        progress: Progress = silent,
    ) -> IndexReport:
        """Index new and edited images, and drop deleted ones from the results."""
        resources = Resources(jobs, scheduler, max_megapixels)
        self.check()
        listing, indexed = list_files(self.root), 0
        state = f"{listing.digest()}-{max_megapixels * 1e6:.0f}"
        view = saved_view(self.store, self.root, self.model)
        if view is None or not view.is_complete_for(state):
            indexed = update_index(self.store, self.root, listing, self.model, resources, progress)
            view = current_view(self.store, self.root, self.model)
            if len(view) + len(view.skipped) == len(listing.names):
                view.mark_complete_for(state)
        self._show(view)
        skipped = self.status().skipped + listing.unreadable
        return IndexReport(indexed, max(len(view) - indexed, 0), skipped)

    def status(self) -> IndexReport:
        """What the index holds for this folder."""
        skipped = [replace(s, path=os.path.join(self.folder, s.path)) for s in self.view.skipped]
        return IndexReport(0, len(self), skipped)

    def check(self, indexed_will_do: bool = False) -> None:
        """Refuse a mistyped folder. One on an unplugged drive can still be searched as indexed."""
        if not self.root.is_dir() and not (indexed_will_do and self.store.size(self.root)[0]):
            raise SceneQueryError(f"There is no folder {self.folder}.")

    def refresh(self) -> None:
        """Take in what has been indexed since, by this or another command, reading no photo."""
        self._show(current_view(self.store, self.root, self.model))

    @property
    def view(self) -> View:
        if self._view is None:
            self._view = current_view(self.store, self.root, self.model)
        return self._view

    @property
    def concepts(self) -> list[str]:
        """The model's concepts, then those that the user has taught."""
        return list(dict.fromkeys([*self.model.concepts, *self.taught_concepts]))

    @property
    def taught_concepts(self) -> list[str]:
        return [name for name in self.labels.concepts() if self.teach(name).applies()]

    def teach(self, concept: str) -> "Lesson":
        """Start or continue teaching a concept by painting patches."""
        from scenequery.pipeline.teaching.lesson import Lesson

        lesson = Lesson(self, concept)
        return self._lessons.setdefault(lesson.concept, lesson)

    def concept(self, name: str) -> Concept:
        if name in self.labels.concepts() and self.teach(name).applies():
            return self.teach(name).taught()
        return self.untaught(name)

    def untaught(self, name: str) -> Concept:
        """A concept as the model alone sees it."""
        if name not in self.model.concepts:
            raise unknown_concept(name, self.concepts)
        column, view = self.model.concepts.index(name), self.view

        def maps(rows: Sequence[int]) -> np.ndarray:
            return self.store.maps(self.model, view.digests_of(rows))[:, column]

        return Concept(self.model, column, view.estimates, view.counts[column], maps)

    def histogram(self, name: str, bins: int) -> np.ndarray:
        """How many images have each estimated coverage, in equal bins from 0 to 100%."""
        concept = self.concept(name)
        coverage = concept.estimates.coverage[concept.column].astype(np.intp)
        return np.bincount(coverage * bins // (FULL + 1), minlength=bins)

    def belief(self, names: Sequence[str]) -> Belief:
        """What is known of the summed coverage of some concepts in every image."""
        concepts = [self.concept(name) for name in names]
        key = tuple((concept.model, concept.column) for concept in concepts)
        if key not in self._beliefs:
            if len(self._beliefs) >= CACHED_BELIEFS:
                del self._beliefs[next(iter(self._beliefs))]
            self._beliefs[key] = _belief(concepts)
        return self._beliefs[key]

    def paths(self, rows: np.ndarray | Sequence[int]) -> list[str]:
        return self.view.paths(self.folder, np.asarray(rows, int))

    def locate(self, image: StrPath) -> tuple[Path, bytes]:
        """An image's path, given from the working folder or from this one, and its digest."""
        path = Path(image).expanduser()
        for candidate in (path, self.folder / path):
            if candidate.is_file():
                return candidate, content_digest(candidate)
        raise SceneQueryError(f"There is no image at {image}.")

    def _show(self, view: View) -> None:
        if self._view is None or view.path != self._view.path:
            self._view, self._beliefs = view, {}


def _belief(concepts: list[Concept]) -> Belief:
    first = concepts[0]
    if all(concept.model is first.model for concept in concepts):
        return Belief(first.model.calibration, [c.column for c in concepts], first.estimates)
    calibration = side_by_side([(c.model.calibration, c.column) for c in concepts])
    coverage = np.array([c.estimates.coverage[c.column] for c in concepts])
    doubt = np.array([c.estimates.doubt[c.column] for c in concepts])
    estimates = replace(first.estimates, coverage=coverage, doubt=doubt)
    return Belief(calibration, range(len(concepts)), estimates)


FolderLike = Collection | StrPath


def opened_collection(
    folder: FolderLike, model: ModelLike, index: StrPath | None, update: bool, progress: Progress
) -> Collection:
    """A Collection is used as it stands; a folder is opened and, if asked, brought up to date."""
    if isinstance(folder, Collection):
        return folder
    collection = Collection(folder, model, index)
    if update:
        collection.update(progress=progress)
    else:
        collection.check(indexed_will_do=True)
    return collection


def index(
    folder: StrPath,
    *,
    model: ModelLike = None,
    index: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
    progress: Progress = silent,
) -> IndexReport:
    """Bring a folder's index up to date."""
    return Collection(folder, model, index).update(
        jobs=jobs, scheduler=scheduler, max_megapixels=max_megapixels, progress=progress
    )
