"""A folder of images, its index, and the concepts that can be asked of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xxhash

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.index.folder import IndexedFolder, IndexReport
from scenequery.pipeline.index.sources import StoredSource
from scenequery.pipeline.index.store import Store
from scenequery.pipeline.index.update import Resources
from scenequery.pipeline.model import BLANK, Model, ModelLike, as_model
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.pipeline.search.concepts import Concept, estimates_of
from scenequery.pipeline.teaching.lesson import Lesson
from scenequery.pipeline.teaching.paintings import LabelStore
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.belief import Belief, belief_from
from scenequery.retrieval.estimates import summed
from scenequery.retrieval.groups import look_alikes
from scenequery.retrieval.lexicon import Lexicon, concept_name

CACHED_BELIEFS = 32
MOST_REGROUPED = 20_000


class Collection:
    """A folder as its index knows it. Call `update` to take in changes on disk.

    `index` and `labels` name the folders that hold them; both default to the user's data folder.
    With a `tile` size, by default the model's, each tile counts as an image; 0 keeps them whole.
    An object is for one thread at a time; any number of objects and processes may share an index.
    """

    def __init__(
        self,
        folder: StrPath,
        model: ModelLike = None,
        index: StrPath | None = None,
        labels: StrPath | None = None,
        exclude: Sequence[str] = (),
        tile: int | None = None,
    ) -> None:
        self.index = IndexedFolder(folder, as_model(model), Store(index), exclude, tile)
        self.labels = LabelStore(labels)
        self._lessons: dict[str, Lesson] = {}
        self._beliefs: dict[tuple[object, ...], Belief] = {}

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def folder(self) -> Path:
        return self.index.path

    @property
    def model(self) -> Model:
        return self.index.model

    @property
    def catalogue(self) -> Catalogue:
        return self.index.catalogue

    def update(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        max_megapixels: float = MAX_MEGAPIXELS,
        progress: Progress = silent,
    ) -> IndexReport:
        """Index new and edited images, and drop deleted ones from the results."""
        report = self.index.update(Resources(jobs, scheduler, max_megapixels), progress)
        self.labels.keep_features(self.index.store, self.model)
        return report

    def paths(self, rows: np.ndarray | Sequence[int]) -> list[str]:
        return self.index.paths(rows)

    @property
    def concepts(self) -> list[str]:
        """The model's concepts, then those that the user has taught."""
        return list(dict.fromkeys([*self.model.concepts, *self.taught_concepts]))

    @property
    def featured(self) -> list[str]:
        """The concepts that are shown when none is named."""
        return list(dict.fromkeys([*self.model.featured, *self.taught_concepts]))

    @property
    def taught_concepts(self) -> list[str]:
        return [name for name in self.labels.concepts() if self._lesson(name).applies()]

    @property
    def set_aside_concepts(self) -> list[str]:
        """Those that were painted with another model, and for which this one's own word counts."""
        return [name for name in self.labels.concepts() if self._lesson(name).is_set_aside()]

    @property
    def lexicon(self) -> Lexicon:
        return self.model.lexicon.with_names([BLANK, *self.taught_concepts])

    @property
    def possible_names(self) -> Lexicon:
        """All that `lexicon` could hold after an update, for finding a mistake before the wait."""
        return self.model.lexicon.with_names([BLANK, *self.labels.concepts()])

    def teach(self, concept: str) -> Lesson:
        """Start or continue teaching a concept by painting patches."""
        name = concept_name(concept)
        if name not in self.labels.begun_concepts():
            name = self.model.lexicon.meaning(name) or name
        return self._lesson(name)

    def _lesson(self, name: str) -> Lesson:
        if name not in self._lessons:
            self._lessons[name] = Lesson(self.index, self.labels, name)
        return self._lessons[name]

    def concept(self, name: str) -> Concept:
        [concept] = self.parts([self.lexicon.lookup(name)])
        return concept

    def parts(self, names: Sequence[str], region: str | None = None) -> list[Concept]:
        """A sum, as concepts that share no pixel. Their order does not depend on the sum's."""
        taught = [name for name in self.taught_concepts if name in names]
        own = StoredSource(self.index.store, self.model)
        groups = self.model.union(sorted({*names} - {*taught}))
        return [
            *(Concept(group, own, region) for group in groups),
            *(Concept((name,), self.teach(name).source(), region) for name in taught),
        ]

    def coverage(
        self, sums: Sequence[Sequence[str]], progress: Progress = silent
    ) -> list[np.ndarray]:
        """Each sum's estimated coverage of every image, as stored."""
        parts = [self.parts(names) for names in sums]
        found = iter(
            estimates_of([part for own in parts for part in own], self.catalogue, progress)
        )
        return [summed([next(found) for _ in own]).coverage for own in parts]

    def belief(self, parts: Sequence[Concept], rows: np.ndarray | None = None) -> Belief:
        """What is known of the summed coverage of some `parts`, in every image or in some rows."""
        scope = None if rows is None else xxhash.xxh3_64_intdigest(rows.data)
        if (key := (self.catalogue.revision, scope, *parts)) not in self._beliefs:
            if len(self._beliefs) >= CACHED_BELIEFS:
                del self._beliefs[next(iter(self._beliefs))]
            estimates = estimates_of(parts, self.catalogue, silent)
            if rows is not None:
                estimates = [part.subset(rows) for part in estimates]
                if len(rows) <= MOST_REGROUPED:
                    estimates[0] = replace(estimates[0], groups=look_alikes(estimates[0].looks))
            self._beliefs[key] = belief_from([part.record for part in parts], estimates)
        return self._beliefs[key]


FolderLike = Collection | StrPath


def opened_collection(
    folder: FolderLike,
    model: ModelLike,
    index: StrPath | None,
    exclude: Sequence[str],
    tile: int | None,
    update: bool | None,
    progress: Progress,
) -> Collection:
    """Unless `update` says otherwise, a folder is brought up to date and a Collection is not."""
    if not isinstance(folder, Collection):
        collection = Collection(folder, model, index, exclude=exclude, tile=tile)
        if update is False:
            collection.index.check_indexed()
        else:
            collection.update(progress=progress)
        return collection
    if model is not None or index is not None or exclude or tile is not None:
        raise SceneQueryError(
            "A Collection has its own model, index, exclusions and tile. Give them to Collection()."
        )
    if update:
        folder.update(progress=progress)
    return folder


def index(
    folder: StrPath,
    *,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
    progress: Progress = silent,
) -> IndexReport:
    """Bring a folder's index up to date."""
    return Collection(folder, model, index, exclude=exclude, tile=tile).update(
        jobs=jobs, scheduler=scheduler, max_megapixels=max_megapixels, progress=progress
    )
