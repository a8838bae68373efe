"""One image's regions as shares of each patch."""

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.pipeline.datasets.regions import Region, union
from scenequery.pipeline.datasets.source import IGNORE, Regions, Sample, Source
from scenequery.pipeline.photos.decoding import upright_size
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.photos.tiles import tile_counts, tiles_of
from scenequery.pipeline.workers import Progress, map_in_threads

Meanings = dict[str, list[str]]
"""The concepts that each class counts towards: none for background, IGNORE for unknown."""


@dataclass(frozen=True)
class ImageShares:
    """Holds only what the image shows. Arrays have shape (patches,)."""

    sample: Sample
    classes: dict[str, float]
    unknown: float
    scope: frozenset[str]
    """The concepts that were looked for."""
    present: dict[str, np.ndarray]
    known: np.ndarray
    known_of: dict[str, np.ndarray]
    """Replaces `known` for a concept that was drawn where the others are unknown."""
    size: tuple[int, int] = (0, 0)

    def tiles(self, grid: int, tile: int) -> list["ImageShares"]:
        """Of an image that was measured with `grid` patches each way in every tile."""
        across, down = tile_counts(self.size, tile)

        def cut(shares: np.ndarray, number: int) -> np.ndarray:
            return shares.reshape(down, grid, across, grid)[
                number // across, :, number % across
            ].ravel()

        return [
            replace(
                self,
                sample=replace(self.sample, image=Path(path)),
                present={name: cut(shares, number) for name, shares in self.present.items()},
                known=cut(self.known, number),
                known_of={name: cut(shares, number) for name, shares in self.known_of.items()},
            )
            for number, path in enumerate(tiles_of(str(self.sample.image), self.size, tile))
        ]


def measure_source(
    source: Source, meanings: Meanings, grid: int, tile: int | None, progress: Progress
) -> tuple[list[ImageShares], list[Skipped]]:
    scopes, one_at_a_time = _concept_scopes(source, meanings), threading.Lock()

    def measure(sample: Sample) -> ImageShares | Skipped:
        try:
            regions = list(sample.draw(size := upright_size(sample.image)))
        except UnreadableImageError as error:
            return Skipped(str(sample.image), str(error))
        with one_at_a_time:  # On arrays this small, threads would only fight over the GIL.
            across, down = tile_counts(size, tile) if tile else (1, 1)
            shape = grid * down, grid * across
            shares = _measure(sample, regions, meanings, scopes[sample.scope], shape)
            return replace(shares, size=size)

    results = map_in_threads(measure, source.samples, "Reading labels", progress)
    images = [result for result in results if isinstance(result, ImageShares)]
    skipped = [result for result in results if isinstance(result, Skipped)]
    if not images:
        raise SceneQueryError(f"No image could be read: {skipped[0].path}: {skipped[0].reason}.")
    if source.doubt and not any(source.doubt.unless_shown in image.classes for image in images):
        raise SceneQueryError(source.doubt.message)
    return images, skipped


def _concept_scopes(
    source: Source, meanings: Meanings
) -> dict[frozenset[str] | None, frozenset[str]]:
    """The concepts that each scope of classes settles.

    Where other images were searched for more of a concept's classes, these leave it open.
    """
    keys = {sample.scope for sample in source.samples}
    scopes = {key: frozenset(source.classes) if key is None else key for key in keys}
    settled = {}
    for key, classes in scopes.items():
        missing = {name for wider in scopes.values() if wider > classes for name in wider - classes}
        looked_for = frozenset(concept for name in classes for concept in meanings[name])
        settled[key] = looked_for - {concept for name in missing for concept in meanings[name]}
    return settled


def _measure(
    sample: Sample,
    labels: Regions,
    meanings: Meanings,
    scope: frozenset[str],
    shape: tuple[int, int],
) -> ImageShares:
    drawn, meant = defaultdict(list), defaultdict[str, list[Region]](list)
    for name, region in labels:
        drawn[name].append(region)
    classes = {}
    for name, parts in drawn.items():
        if share := (region := union(parts)).share:
            classes[name] = share
            for concept in meanings[name]:
                meant[concept].append(region)
    regions = {concept: union(parts) for concept, parts in meant.items()}
    ignored = regions.pop(IGNORE, None)
    present = {concept: region.pooled(*shape) for concept, region in regions.items()}
    known_of = {concept: present[concept] for concept in present.keys() - scope}
    if ignored is None:
        known = np.ones(shape[0] * shape[1], np.float32)
        return ImageShares(sample, classes, 0, scope, present, known, known_of)
    known = ignored.complement().pooled(*shape)
    for concept in regions.keys() & scope:
        if (still_unknown := ignored.without(regions[concept])).share < ignored.share:
            known_of[concept] = still_unknown.complement().pooled(*shape)
    return ImageShares(sample, classes, ignored.share, scope, present, known, known_of)
