"""Teaching a concept by painting patches, on the features that the index already holds."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from scenequery.detectors.families import LEVELS
from scenequery.detectors.network import NetworkDetector
from scenequery.errors import SceneQueryError
from scenequery.features.packing import unpack_patches
from scenequery.files import StrPath
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.teaching.paintings import Painting
from scenequery.pipeline.teaching.pupil import Pupil
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, even_sample
from scenequery.retrieval.estimates import directions
from scenequery.retrieval.feedback.rounds import best_rows, project
from scenequery.retrieval.query import concept_name

if TYPE_CHECKING:
    from scenequery.pipeline.search.collection import Collection, Concept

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


class Lesson:
    """One concept being taught on one collection. Get one from `Collection.teach`."""

    def __init__(self, collection: "Collection", concept: str) -> None:
        self.collection, self.concept = collection, concept_name(concept)
        if not 0 < len(self.concept) <= LONGEST_NAME or not self.concept.isprintable():
            raise SceneQueryError(
                f"A concept's name must be 1 to {LONGEST_NAME} printable characters."
            )
        if self.concept.strip("_") in ("background", "ignore") and self.concept != "ignore":
            raise SceneQueryError(
                f"{self.concept!r} means no concept in a dataset; choose another name."
            )
        self._pupil = Pupil(collection, self.concept)
        self._skipped: set[bytes] = set()

    @property
    def paintings(self) -> list[Painting]:
        return self.collection.labels.paintings(self.concept)

    @property
    def status(self) -> LessonStatus:
        paintings = self.paintings
        showing, fair = sum(p.mask.any() for p in paintings), sum(p.fair for p in paintings)
        unformed = not showing and self.concept not in self.collection.model.concepts
        needed = max(LEAST_IMAGES - fair, 0)
        return LessonStatus(self.concept, len(paintings), int(showing), fair, needed, unformed)

    def applies(self) -> bool:
        """Whether queries use this lesson.

        A new concept applies everywhere once it has been shown. A correction to one of the model's
        own applies only to a collection that holds an image on which it was painted.
        """
        paintings = self._pupil.usable(self.paintings)
        if self.concept in self.collection.model.concepts:
            return any(len(self.collection.view.rows_of(p.digest)) for p in paintings)
        return any(painting.mask.any() for painting in paintings)

    def taught(self) -> "Concept":
        """The concept over the whole collection, retrained if the paintings have changed."""
        return self._pupil.concept(self.paintings)

    def detector(self) -> NetworkDetector:
        """The detector as the paintings so far have trained it."""
        return self._pupil.detector(self.paintings)

    def paint(self, image: StrPath | int, patches: np.ndarray | Sequence[bool]) -> None:
        """Save which patches of an indexed image show the concept; the rest do not."""
        model, mask = self.collection.model, np.asarray(patches).ravel()
        if mask.shape != (model.patches,) or not np.isin(mask, (0, 1)).all():
            raise SceneQueryError(
                f"A painting is {model.patches} true or false values, row by row."
            )
        row, view = self._row(image), self.collection.view
        [digest], [path] = view.digests_of([row]), self.collection.paths([row])
        chance = self._next_by_chance(self._open_rows())
        fair = chance is not None and view.digests_of([chance]) == [digest]
        painting = Painting(digest, mask.astype(bool).tobytes(), fair, path)
        self._pupil.usable([painting])
        self.collection.labels.save(self.concept, painting)

    def erase(self, image: StrPath | int) -> None:
        """Take back the painting of an image."""
        [digest] = self.collection.view.digests_of([self._row(image)])
        self.collection.labels.remove(self.concept, digest)

    def forget(self) -> None:
        """Delete every painting of this concept, in whichever folder it was made."""
        for painting in self.paintings:
            self.collection.labels.remove(self.concept, painting.digest)

    def skip(self, image: StrPath | int) -> None:
        """Do not offer this image again while this object lives."""
        self._skipped.update(self.collection.view.digests_of([self._row(image)]))

    def look(self, image: StrPath | int, random: bool = False) -> Offer:
        """Any image to paint, with its saved painting or else the detector's guess."""
        row, grid = self._row(image), self.collection.model.extractor.grid
        [digest] = self.collection.view.digests_of([row])
        saved = [p.mask for p in self._pupil.usable(self.paintings) if p.digest == digest]
        guess = saved[0].astype(float) if saved else self._guess(np.array([row]))[0]
        return Offer(self.collection.paths([row])[0], row, guess.reshape(grid, grid), random)

    def offer(self, random: bool | None = None) -> Offer | None:
        """The next image to paint, or None if none is left. `random` overrides whose turn it is."""
        rows, status = self._open_rows(), self.status
        if (chance := self._next_by_chance(rows)) is None:
            return None
        if random is None:
            random = status.wants_examples or (status.painted + 1) % RANDOM_EVERY == 0
        if random:
            return self.look(chance, random=True)
        candidates = self._candidates(rows)
        guesses = self._guess(candidates)
        return self.look(int(candidates[(guesses * (1 - guesses)).sum(axis=1).argmax()]))

    def export(self, folder: StrPath, random_only: bool = False) -> Path:
        """Write the paintings, with copies of their images, as a dataset in a new folder.

        `random_only` keeps just the fair sample, which is what `calibrate` should be given.
        """
        target, paintings = Path(folder), [p for p in self.paintings if p.fair or not random_only]
        if target.exists() and any(target.iterdir()):
            raise SceneQueryError(f"{target} is not empty; name a new folder.")
        if not paintings:
            raise SceneQueryError(f"There are no paintings of {self.concept!r} to export.")
        sources = [self._file_of(painting) for painting in paintings]
        (target / "images").mkdir(parents=True)
        table: list[Sequence[object]] = [("image", "row", "column", "concept")]
        for painting, source in zip(paintings, sources, strict=True):
            name = (
                f"{painting.digest.hex()[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', source.name)[-80:]}"
            )
            shutil.copyfile(source, target / "images" / name)
            grid = round(len(painting.patches) ** 0.5)
            for patch, shown in enumerate(painting.mask):
                table.append((name, *divmod(patch, grid), self.concept if shown else "background"))
        with (target / "labels.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, table)
        return target

    def _file_of(self, painting: Painting) -> Path:
        for path in [
            *self.collection.paths(self.collection.view.rows_of(painting.digest)),
            painting.path,
        ]:
            if Path(path).is_file() and self.collection.locate(path)[1] == painting.digest:
                return Path(path)
        raise SceneQueryError(
            f"The painted image {painting.path} has moved or changed. Export from a folder that "
            "holds it."
        )

    def _row(self, image: StrPath | int) -> int:
        view = self.collection.view
        if isinstance(image, int | np.integer):
            rows = [image] if 0 <= image < len(view) else []
        else:
            rows = view.rows_of(self.collection.locate(image)[1]).tolist()
        if not rows:
            raise SceneQueryError(f"{image} is not an indexed image of {self.collection.folder}.")
        return int(rows[0])

    def _open_rows(self) -> np.ndarray:
        return self.collection.view.other_than(
            [*self._skipped, *(p.digest for p in self.paintings)]
        )

    def _next_by_chance(self, open_rows: np.ndarray) -> int | None:
        """The first open image in an order that only content and the concept's name decide."""
        if not open_rows.any():
            return None
        scrambler = np.uint64(xxhash.xxh3_64_intdigest(self.concept.encode()) | 1)
        rows = np.flatnonzero(open_rows)
        return int(rows[(self.collection.view.content_keys[rows] * scrambler).argmin()])

    def _candidates(self, open_rows: np.ndarray) -> np.ndarray:
        """Images that look like those showing the concept, and a changing sample of the rest."""
        rows, paintings = np.flatnonzero(open_rows), self._pupil.usable(self.paintings)
        sample = np.roll(rows, len(paintings))[even_sample(len(rows), CANDIDATES)]
        if not (showing := [painting for painting in paintings if painting.mask.any()]):
            return sample
        look = directions(self._pupil.features(showing)[1]).mean(axis=0)
        likeness = project(self.collection.view.estimates.embeddings, look)
        return np.union1d(sample, best_rows(likeness, CANDIDATES, open_rows))

    def _guess(self, rows: np.ndarray) -> np.ndarray:
        """Patch probabilities, shape (rows, patches)."""
        collection, model = self.collection, self.collection.model
        if not self.applies():
            return self._pupil.prior(rows) / LEVELS
        detector = self.detector()
        packed, _ = collection.store.features(model, collection.view.digests_of(rows))
        parts = np.array_split(packed, -(-len(packed) // 32))
        grid = model.extractor.grid
        return np.concatenate([detector.scores(unpack_patches(p, grid))[:, :, 0, 0] for p in parts])
