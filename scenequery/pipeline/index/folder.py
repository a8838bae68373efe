"""A folder of images as the index knows it under one model."""

import os
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xxhash

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.index.array_files import distrust
from scenequery.pipeline.index.catalogue import Catalogue, saved_catalogue
from scenequery.pipeline.index.cataloguing import build_catalogue
from scenequery.pipeline.index.facts import can_place_rasters
from scenequery.pipeline.index.file_table import FileTable
from scenequery.pipeline.index.store import Store
from scenequery.pipeline.index.update import Resources, update_index
from scenequery.pipeline.model import Model
from scenequery.pipeline.photos.listing import (
    Listing,
    Skipped,
    content_digest,
    exclusion,
    list_files,
)
from scenequery.pipeline.photos.tiles import checked_tile, split_tile, tiles_of
from scenequery.pipeline.workers import Progress


@dataclass(frozen=True)
class IndexReport:
    """How many images were decoded, how many were already known, and which could not be read.

    `passed_over` counts what NAS boxes, recycle bins and photo managers keep beside the photos.
    Unless `counted_all`, there are more: counting stops early in a large tree of thumbnails.
    """

    indexed: int
    reused: int
    skipped: list[Skipped]
    passed_over: int = 0
    counted_all: bool = True

    def summary(self) -> str:
        text = f"{self.indexed:,} indexed, {self.reused:,} reused, {len(self.skipped):,} skipped"
        passed = f"{'' if self.counted_all else 'at least '}{self.passed_over:,} passed over"
        return (
            f"{text}, {passed} (previews, deleted files and RAW twins)"
            if self.passed_over
            else text
        )


class IndexedFolder:
    """`path` is as the user gave it, and `root` is where that leads."""

    def __init__(
        self, folder: StrPath, model: Model, store: Store, exclude: Sequence[str], tile: int | None
    ) -> None:
        self.path = Path(os.path.abspath(Path(folder).expanduser()))
        self.root, self.model, self.store = self.path.resolve(), model, store
        self.exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        excluded = exclusion(self.exclude) if self.exclude else None
        self.tile = checked_tile(model.tile if tile is None else tile)
        self.files = FileTable(store.database, self.root, excluded, self.tile)
        scope = xxhash.xxh3_64_hexdigest(
            os.fsencode("\0".join([f"{self.tile}{self.root}", *self.exclude]))
        )
        self.home = store.directory / "columns" / f"{model.extractor.key}-{scope}"
        self._catalogue: Catalogue | None = None

    @property
    def catalogue(self) -> Catalogue:
        return self.refresh() if self._catalogue is None else self._catalogue

    def adopt(self, catalogue: Catalogue) -> None:
        """Use a catalogue that another object for the same folder and model has built."""
        self._catalogue = catalogue

    def refresh(self) -> Catalogue:
        """Take in what has been indexed since, by this or another command, reading no photo."""
        if self._catalogue is None or self._catalogue.revision != self.files.revision():
            saved = saved_catalogue(self.home, self.files)
            self._catalogue = self._build() if saved is None else saved
        return self._catalogue

    def update(self, resources: Resources, progress: Progress) -> IndexReport:
        self.check()
        listing, indexed = list_files(self.root, exclude=self.exclude), 0
        if not listing.names and (known := len(self.refresh()) + self.catalogue.unseen):
            raise SceneQueryError(
                f"{self.path} holds no images, but the index knows {known:,} there. If its drive "
                "is unplugged, --no-update searches the index as it is."
            )
        state = f"{listing.digest()}-{self.model.codes_key}-{resources.max_megapixels * 1e6:.0f}"
        state += "-geo" * can_place_rasters()
        distrust(self.home)
        catalogue = saved_catalogue(self.home, self.files)
        if catalogue is None or not catalogue.is_complete_for(state):
            listing = _in_tiles(listing, self.root, self.tile, resources) if self.tile else listing
            indexed, settled = update_index(
                self.store, self.files, listing, self.model, resources, progress
            )
            catalogue = saved_catalogue(self.home, self.files)
            if catalogue is None or catalogue.unseen:
                catalogue = self._build()
            # What could not be cut into tiles has no row, and is found again only by trying.
            settled &= not (self.tile and listing.unreadable)
            if settled and len(catalogue) + len(catalogue.skipped) == len(listing.names):
                catalogue.mark_complete_for(state)
        self._catalogue = catalogue
        skipped = self.status().skipped + listing.unreadable
        return IndexReport(
            indexed,
            max(len(catalogue) - indexed, 0),
            skipped,
            listing.passed_over,
            listing.counted_all,
        )

    def status(self) -> IndexReport:
        skipped = [replace(s, path=os.path.join(self.path, s.path)) for s in self.catalogue.skipped]
        return IndexReport(0, len(self.catalogue), skipped)

    def check(self) -> None:
        if not self.root.is_dir():
            raise SceneQueryError(f"There is no folder {self.path}.")

    def check_indexed(self) -> None:
        """Refuse to answer from an index that knows little of the folder. It may be unplugged."""
        indexed, unseen = len(self.catalogue), self.catalogue.unseen
        if not indexed and not unseen:
            self.check()
            raise SceneQueryError(f"Nothing is indexed under {self.path}. Leave out --no-update.")
        if unseen > indexed:
            raise SceneQueryError(
                f"This model has indexed {indexed:,} of the {indexed + unseen:,} images under "
                f"{self.path}. Leave out --no-update, or name the model that indexed them."
            )

    def paths(self, rows: np.ndarray | Sequence[int]) -> list[str]:
        return self.catalogue.paths(self.path, np.asarray(rows, int))

    def holds(self, digest: bytes, path: str) -> bool:
        """Whether an image, last seen at a path, is or was one of this folder's."""
        inside = any(Path(path).is_relative_to(folder) for folder in (self.path, self.root))
        return inside or bool(len(self.catalogue.rows_of(digest)))

    def locate(self, image: StrPath) -> tuple[Path, bytes]:
        """An image's path, given from the working folder or from this one, and its digest."""
        path = Path(image).expanduser()
        for candidate in (path, self.path / path):
            if os.path.isfile(split_tile(candidate)[0]):
                return candidate, content_digest(candidate)
        raise SceneQueryError(f"There is no image at {image}.")

    def _build(self) -> Catalogue:
        return build_catalogue(self.home, self.store, self.files, self.model.extractor.key)


def _in_tiles(listing: Listing, root: Path, tile: int, resources: Resources) -> Listing:
    from scenequery.pipeline.photos.formats.windows import tiled_size

    tiled = replace(listing, names=[], stamps=array("q"), unreadable=list(listing.unreadable))
    for name, stamp in zip(listing.names, listing.stamps, strict=True):
        try:
            names = tiles_of(name, tiled_size(str(root / name), resources.max_megapixels), tile)
        except SceneQueryError as error:
            tiled.unreadable.append(Skipped(str(root / name), str(error)))
        else:
            tiled.names += names
            tiled.stamps.extend([stamp] * len(names))
    return tiled
