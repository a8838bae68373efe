"""Teaching a concept by painting patches, on the features that the index already holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from scenequery.detectors.maps import LEVELS
from scenequery.errors import SceneQueryError
from scenequery.features.packing import Features
from scenequery.files import StrPath
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.index.sources import Source
from scenequery.pipeline.outputs import output_folder
from scenequery.pipeline.teaching.exporting import export_paintings
from scenequery.pipeline.teaching.paintings import LabelStore, Painting
from scenequery.pipeline.teaching.pupil import Pupil
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES
from scenequery.retrieval.estimates import directions, even_sample
from scenequery.retrieval.feedback.rounds import best_rows, project

RANDOM_EVERY = 4
"""One offer in this many is drawn by chance, so that the forecast rests on a fair sample."""
CANDIDATES = 300
LONGEST_NAME = 60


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
    """How many of the painted images are not in this folder."""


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
        self._pupil = Pupil(index, labels, concept)
        self._skipped: set[bytes] = set()
        self._replaced: dict[bytes, list[Painting | None]] = {}

    @property
    def paintings(self) -> list[Painting]:
        return self.labels.paintings(self.concept)

    @property
    def status(self) -> LessonStatus:
        paintings = self.paintings
        showing, fair = sum(p.mask.any() for p in paintings), sum(p.fair for p in paintings)
        unformed = not showing and not self._pupil.corrects()
        elsewhere = sum(not len(self.index.catalogue.rows_of(p.digest)) for p in paintings)
        needed = max(LEAST_IMAGES - fair, 0)
        return LessonStatus(
            self.concept, len(paintings), int(showing), fair, needed, unformed, elsewhere
        )

    def applies(self) -> bool:
        """Whether queries use this lesson.

        A new concept applies everywhere once it has been shown. A correction to one of the model's
        own applies only to a collection that holds an image on which it was painted.
        """
        paintings = self._pupil.usable(self.paintings)
        if self._pupil.corrects():
            return any(len(self.index.catalogue.rows_of(p.digest)) for p in paintings)
        return any(painting.mask.any() for painting in paintings)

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
        return self._pupil.guess(self.paintings, features)

    def paint(self, image: StrPath | int, patches: np.ndarray | Sequence[bool]) -> None:
        """Save which patches of an indexed image show the concept; the rest do not."""
        model, mask = self.index.model, np.asarray(patches).ravel()
        if mask.shape != (model.patches,) or not np.isin(mask, (0, 1)).all():
            raise SceneQueryError(
                f"A painting is {model.patches} true or false values, row by row."
            )
        row, catalogue = self._row(image), self.index.catalogue
        [digest], [path] = catalogue.digests_of([row]), self.index.paths([row])
        chance = self._next_by_chance(self._open_rows())
        fair = chance is not None and catalogue.digests_of([chance]) == [digest]
        painting = Painting(digest, mask.astype(bool).tobytes(), fair, path)
        earlier = next((other for other in self.paintings if other.digest == digest), None)
        self.labels.save(self.concept, painting, self._pupil.corrects())
        self._replaced.setdefault(digest, []).append(earlier)
        self.labels.keep_features(self.index.store, model)

    def undo(self, image: StrPath | int) -> None:
        """Put an image's painting back as it was before this object last saved it."""
        [digest] = self.index.catalogue.digests_of([self._row(image)])
        if not self._replaced.get(digest):
            raise SceneQueryError("That painting was saved too long ago to be undone.")
        if earlier := self._replaced[digest].pop():
            self.labels.save(self.concept, earlier, self._pupil.corrects())
        else:
            self.erase(image)

    def erase(self, image: StrPath | int) -> None:
        """Take back the painting of an image."""
        self.labels.remove(self.concept, self.index.catalogue.digests_of([self._row(image)]))

    def forget(self) -> None:
        """Delete every painting of this concept, in whichever folder it was made."""
        self.labels.remove(self.concept, [painting.digest for painting in self.paintings])
        self._pupil.forget()
        self._replaced.clear()

    def skip(self, image: StrPath | int) -> None:
        """Do not offer this image again while this object lives."""
        self._skipped.update(self.index.catalogue.digests_of([self._row(image)]))

    def look(self, image: StrPath | int) -> Offer:
        """Any image to paint, with its saved painting or else the detector's guess."""
        row, grid = self._row(image), self.index.model.extractor.grid
        [digest] = self.index.catalogue.digests_of([row])
        saved = [p.mask for p in self._pupil.usable(self.paintings) if p.digest == digest]
        guess = saved[0].astype(float) if saved else self._guess(np.array([row]))[0]
        random = row == self._next_by_chance(self._open_rows())
        return Offer(self.index.paths([row])[0], row, guess.reshape(grid, grid), random)

    def offer(self, random: bool | None = None) -> Offer | None:
        """The next image to paint, or None if none is left. `random` overrides whose turn it is."""
        rows, status = self._open_rows(), self.status
        if (chance := self._next_by_chance(rows)) is None:
            return None
        if random is None:
            random = status.wants_examples or (status.painted + 1) % RANDOM_EVERY == 0
        if random:
            return self.look(chance)
        candidates = self._candidates(rows)
        guesses = self._guess(candidates)
        return self.look(int(candidates[(guesses * (1 - guesses)).sum(axis=1).argmax()]))

    def export(self, folder: StrPath, random_only: bool = False) -> Path:
        """Write the paintings, with copies of their images, as a dataset in a new folder.

        `random_only` keeps just the fair sample, which is what `calibrate` should be given.
        """
        paintings = [painting for painting in self.paintings if painting.fair or not random_only]
        return export_paintings(
            self.concept, paintings, self.index, output_folder(folder, empty=True)
        )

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
        return self.index.catalogue.other_than(
            [*self._skipped, *(p.digest for p in self.paintings)]
        )

    def _next_by_chance(self, open_rows: np.ndarray) -> int | None:
        """The first open image in an order that only content and the concept's name decide."""
        if not open_rows.any():
            return None
        scrambler = np.uint64(xxhash.xxh3_64_intdigest(self.concept.encode()) | 1)
        rows = np.flatnonzero(open_rows)
        return int(rows[(self.index.catalogue.content_keys[rows] * scrambler).argmin()])

    def _candidates(self, open_rows: np.ndarray) -> np.ndarray:
        """Images that look like those showing the concept, and a changing sample of the rest."""
        rows, paintings = np.flatnonzero(open_rows), self._pupil.usable(self.paintings)
        sample = np.roll(rows, len(paintings))[even_sample(len(rows), CANDIDATES)]
        if not (showing := [painting for painting in paintings if painting.mask.any()]):
            return sample
        look = directions(self._pupil.features(showing).embeddings).mean(axis=0)
        likeness = project(self.index.catalogue.embeddings, look)
        return np.union1d(sample, best_rows(likeness, CANDIDATES, open_rows))

    def _guess(self, rows: np.ndarray) -> np.ndarray:
        """Patch probabilities, shape (rows, patches)."""
        digests = self.index.catalogue.digests_of(rows)
        return self.guess(self.index.store.features(self.index.model, digests)) / LEVELS
