"""Teaching a concept by painting patches, on the features that the index already holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenequery.detectors.maps import LEVELS
from scenequery.errors import SceneQueryError
from scenequery.features.packing import Features
from scenequery.files import StrPath
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.index.sources import Source
from scenequery.pipeline.outputs import output_folder
from scenequery.pipeline.teaching.choosing import least_sure, next_by_chance
from scenequery.pipeline.teaching.exporting import export_paintings
from scenequery.pipeline.teaching.journal import Edit, Journal
from scenequery.pipeline.teaching.paintings import LabelStore, Painting
from scenequery.pipeline.teaching.pupil import Pupil
from scenequery.pipeline.workers import one_blas_thread
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES

RANDOM_EVERY = 4
"""One offer in this many is drawn by chance, so that the forecast rests on a fair sample."""
LONGEST_NAME = 60

Patches = np.ndarray | Sequence[bool]


@dataclass(frozen=True)
class Offer:
    """An image to paint. `guess` is the detector's probability for each patch, as a grid."""

    path: str
    row: int
    guess: np.ndarray
    random: bool


@dataclass(frozen=True)
class LessonStatus:
    """Counts of painted images. A new concept `wants_examples` that the user picks by hand."""

    concept: str
    painted: int
    showing: int
    fair: int
    needed_for_forecast: int
    wants_examples: bool
    elsewhere: int
    """How many of the paintings are of other folders' images."""


class Lesson:
    """One concept being taught on one collection. Get one from `Collection.teach`."""

    def __init__(self, index: IndexedFolder, labels: LabelStore, concept: str) -> None:
        self.index, self.labels, self.concept = index, labels, concept
        if not 0 < len(self.concept) <= LONGEST_NAME or not self.concept.isprintable():
            raise SceneQueryError(
                f"A concept's name must be 1 to {LONGEST_NAME} printable characters."
            )
        if self.concept.strip("_") in ("background", "ignore") and self.concept != "ignore":
            raise SceneQueryError(
                f"{self.concept!r} means no concept in a dataset; choose another name."
            )
        self.journal = Journal(labels.file, concept, index.root)
        self._pupil = Pupil(index, labels, concept)

    @property
    def paintings(self) -> list[Painting]:
        return self.labels.paintings(self.concept)

    @property
    def status(self) -> LessonStatus:
        paintings = self.paintings
        showing, fair = sum(p.mask.any() for p in paintings), sum(p.fair for p in paintings)
        unformed = not showing and not self._pupil.corrects()
        elsewhere = sum(not self.index.holds(p.digest, p.path) for p in paintings)
        needed = max(LEAST_IMAGES - fair, 0)
        return LessonStatus(
            self.concept, len(paintings), int(showing), fair, needed, unformed, elsewhere
        )

    def applies(self) -> bool:
        """Whether queries use this lesson.

        A new concept applies everywhere once it has been shown. A correction to one of the model's
        own applies only to a collection that holds an image on which it was painted.
        """
        return self._bears_on_folder() and not self._yields_to_model()

    def is_set_aside(self) -> bool:
        """Whether it would apply, but that the model has this word and was not the one in use."""
        return self._yields_to_model() and self._bears_on_folder()

    def source(self) -> Source:
        """The concept for search, retrained if the paintings have changed."""
        return self._pupil.source(self.paintings)

    def fair_sample(self) -> tuple[list[bytes], np.ndarray, np.ndarray]:
        """The paintings that chance chose: digests, painted coverage and held-out estimates."""
        paintings = self._pupil.usable(self.paintings)
        fair = [painting for painting in paintings if painting.fair]
        estimates = self._pupil.held_out(paintings)[[painting.fair for painting in paintings]]
        return [p.digest for p in fair], np.array([p.mask.mean() for p in fair]), estimates

    def guess(self, features: Features) -> np.ndarray:
        """Patch probabilities as bytes, shape (images, patches), from the paintings so far."""
        with one_blas_thread():
            return self._pupil.guess(self.paintings, features)

    def paint(self, image: StrPath | int, patches: Patches) -> None:
        """Save which patches of an indexed image show the concept; the rest do not."""
        mask, (digest, path) = self._mask(patches), self._identify(image)
        if earlier := self._saved(digest):
            edit = Edit("save", digest, path, earlier.fair, earlier.patches, mask.tobytes())
        else:
            edit = Edit("save", digest, path, self._is_next_by_chance(digest), None, mask.tobytes())
        self.labels.note_model(self.concept, self.index.model, self._pupil.corrects())
        self.journal.record(edit)
        self.labels.keep_features(self.index.store, self.index.model)

    def stroke(self, image: StrPath | int, before: Patches, after: Patches) -> None:
        """Keep a change to an image's unsaved draft.

        Only the patches that differ are changed, so that two windows add to each other's strokes.
        """
        (digest, path), old, new = self._identify(image), self._mask(before), self._mask(after)
        held = self._mask_so_far(digest)
        draft = new if held is None else np.where(old != new, new, held)
        if not np.array_equal(draft, old if held is None else held):
            self.journal.record(Edit("stroke", digest, path, after=draft.tobytes()))

    def erase(self, image: StrPath | int | bytes) -> None:
        """Remove an image's painting and draft. A digest names one that is no longer here."""
        digest = image if isinstance(image, bytes) else self._identify(image)[0]
        if saved := self._saved(digest):
            self.journal.record(Edit("removal", digest, saved.path, saved.fair, saved.patches))
        elif draft := self.journal.drafts().get(digest):
            self.journal.record(Edit("removal", digest, draft.path))

    def skip(self, image: StrPath | int) -> None:
        """Do not offer this image for an hour."""
        self.journal.record(Edit("skip", *self._identify(image)))

    def forget(self, everywhere: bool = True) -> None:
        """Delete for good this concept's paintings, or only those of this folder's images."""
        paths = self.journal.images() | {p.digest: p.path for p in self.paintings}
        doomed = [d for d, path in paths.items() if everywhere or self.index.holds(d, path)]
        self.labels.forget(self.concept, doomed)
        self._pupil.forget()

    def look(self, image: StrPath | int) -> Offer:
        """Any image to paint, with its draft, its saved painting or else the detector's guess."""
        row, grid = self._row(image), self.index.model.extractor.grid
        digest, path = self._identify(row)
        held = self._mask_so_far(digest)
        guess = self._guess(np.array([row]))[0] if held is None else held.astype(float)
        return Offer(path, row, guess.reshape(grid, grid), self._is_next_by_chance(digest))

    def offer(self, random: bool | None = None) -> Offer | None:
        """The next image to paint, or None if none is left. `random` overrides whose turn it is."""
        catalogue, rows, status = self.index.catalogue, self._open_rows(), self.status
        if (chance := next_by_chance(catalogue, rows, self.concept)) is None:
            return None
        if random is None:
            random = status.wants_examples or (status.painted + 1) % RANDOM_EVERY == 0
        if random:
            return self.look(chance)
        paintings = self._pupil.usable(self.paintings)
        showing = [painting for painting in paintings if painting.mask.any()]
        looks = self._pupil.features(showing).embeddings if showing else None
        return self.look(least_sure(catalogue, rows, looks, len(paintings), self._guess))

    def export(self, folder: StrPath, random_only: bool = False) -> Path:
        """Write the paintings, with copies of their images, as a dataset in a new folder.

        `random_only` keeps just the fair sample, which is what `calibrate` should be given.
        Paintings whose photo is gone are left out, and named in `missing.txt`.
        """
        paintings = [painting for painting in self.paintings if painting.fair or not random_only]
        return export_paintings(
            self.concept, paintings, self.index, output_folder(folder, empty=True)
        )

    def _bears_on_folder(self) -> bool:
        paintings = self._pupil.usable(self.paintings)
        if self._pupil.corrects():
            return any(len(self.index.catalogue.rows_of(p.digest)) for p in paintings)
        return any(painting.mask.any() for painting in paintings)

    def _yields_to_model(self) -> bool:
        model = self.index.model
        has_word = self.concept in model.concepts
        return has_word and not self.labels.was_painted_with(self.concept, model)

    def _mask(self, patches: Patches) -> np.ndarray:
        mask, count = np.asarray(patches).ravel(), self.index.model.patches
        if mask.shape != (count,) or not np.isin(mask, (0, 1)).all():
            raise SceneQueryError(f"A painting is {count} true or false values, row by row.")
        return mask.astype(bool)

    def _saved(self, digest: bytes) -> Painting | None:
        return next((painting for painting in self.paintings if painting.digest == digest), None)

    def _mask_so_far(self, digest: bytes) -> np.ndarray | None:
        held = self.journal.drafts().get(digest) or self._saved(digest)
        return held.mask if held and len(held.mask) == self.index.model.patches else None

    def _identify(self, image: StrPath | int) -> tuple[bytes, str]:
        rows = [self._row(image)]
        return self.index.catalogue.digests_of(rows)[0], self.index.paths(rows)[0]

    def _row(self, image: StrPath | int) -> int:
        catalogue = self.index.catalogue
        if isinstance(image, int | np.integer):
            rows = [image] if 0 <= image < len(catalogue) else []
        else:
            rows = catalogue.rows_of(self.index.locate(image)[1]).tolist()
        if not rows:
            raise SceneQueryError(f"{image} is not an indexed image of {self.index.path}.")
        return int(rows[0])

    def _open_rows(self) -> np.ndarray:
        closed = [*self.journal.skipped(), *(painting.digest for painting in self.paintings)]
        return self.index.catalogue.other_than(closed)

    def _is_next_by_chance(self, digest: bytes) -> bool:
        catalogue = self.index.catalogue
        row = next_by_chance(catalogue, self._open_rows(), self.concept)
        return row is not None and catalogue.digests_of([row]) == [digest]

    def _guess(self, rows: np.ndarray) -> np.ndarray:
        """Patch probabilities, shape (rows, patches)."""
        digests = self.index.catalogue.digests_of(rows)
        return self.guess(self.index.store.features(self.index.model, digests)) / LEVELS
