"""Each concept's mean coverage of a collection, or of its folders, years or months."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.photos.listing import content_digest
from scenequery.pipeline.photos.tiles import FIRST_TILE, split_tile
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.search.concepts import Concept
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.calibrated.calibration import MOST_UNKNOWN
from scenequery.retrieval.calibrated.means import (
    LEAST_LABELLED,
    MOST_ODDITY,
    Sample,
    corrected_means,
    oddity,
    unlabelled_means,
)
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.grammar import parse_sums

if TYPE_CHECKING:
    from scenequery.pipeline.training.described import Described
    from scenequery.pipeline.training.train import Datasets

Grouping = Literal["folder", "year", "month", "image"]
UNDATED = "undated"
PERCENTILES = (10, 25, 50, 75, 90)


@dataclass(frozen=True)
class Row:
    """In percent. `labelled` counts the random images that corrected the concept's figures."""

    group: str
    concept: str
    images: int
    mean: float
    interval: tuple[float, float] | None
    labelled: int
    spread: tuple[float, ...] | None = None
    """If asked for: the PERCENTILES of the group's images' own, uncorrected estimates."""


@dataclass(frozen=True, eq=False)
class Measurement:
    collection: Collection
    by: Grouping | None
    sums: list[tuple[str, ...]]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def table(self) -> list[tuple]:
        """A header and then the rows, as the CSV has them."""
        rows = [
            (r.group, r.concept, r.images, r.mean, *(r.interval or (None, None)), r.labelled)
            for r in self.rows
        ]
        return [("group", "concept", "images", "mean", "low", "high", "labelled"), *rows]


def measure(
    folder: FolderLike,
    concepts: str | Sequence[str],
    *,
    by: Grouping | None = None,
    labels: "Datasets | None" = None,
    spread: bool = False,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    update: bool | None = None,
    progress: Progress = silent,
) -> Measurement:
    """The mean of each concept or sum, as in "sky, tree + grass", with a 90% interval.

    `labels` is a dataset of images that were drawn at random from the folder. `spread` adds to
    each row how its images differ.
    """
    if by not in (None, *get_args(Grouping)):
        raise SceneQueryError(f"`by` is one of {', '.join(get_args(Grouping))}, and not {by!r}.")
    collection = opened_collection(folder, model, index, exclude, tile, update, progress)
    if not len(collection):
        raise SceneQueryError(f"There is no readable image to measure under {collection.folder}.")
    sums = parse_sums(concepts, collection.lexicon)
    result, (names, parts) = Measurement(collection, by, sums), _parts(collection.catalogue, by)
    given = {} if labels is None else _labelled(result, labels, parts, progress)
    scenes = _scenes(collection.catalogue) if collection.index.tile else None
    for own, estimates in zip(sums, collection.coverage(sums, progress), strict=True):
        name, belief = " + ".join(own), collection.belief(concept_parts := collection.parts(own))
        sample = given.get(own) or _painted(collection, concept_parts, parts)
        means, count = unlabelled_means(belief, parts, scenes), len(sample.truth) if sample else 0
        if sample and count >= LEAST_LABELLED:
            means = corrected_means(estimates / FULL, parts, sample, means)
        else:
            if own in given or count:
                result.notes.append(
                    f"{name}: {count} labelled images are too few; it needs {LEAST_LABELLED}."
                )
            count = 0
        ends: list = list(map(tuple, (100 * means.intervals()).T.round(2).tolist()))
        if belief.obstacle and not count:
            result.notes.append(f"{name}: no interval without --labels, since {belief.obstacle}.")
            ends = [None] * len(names)
        figures = zip(
            names,
            np.bincount(parts).tolist(),
            (100 * means.mean).round(2).tolist(),
            ends,
            _spreads(estimates, parts) if spread else [None] * len(names),
            strict=True,
        )
        result.rows.extend(
            Row(group, name, n, mean, end, count, levels) for group, n, mean, end, levels in figures
        )
    return result


def _spreads(estimates: np.ndarray, parts: np.ndarray) -> list[tuple[float, ...]]:
    """Each part's PERCENTILES, interpolated as by `np.percentile`, from one sort of all images."""
    ordered = np.sort(parts.astype(np.int64) * (FULL + 1) + estimates) & FULL
    sizes = np.bincount(parts)[:, None]
    places = sizes.cumsum(axis=0) - sizes + (sizes - 1) * np.array(PERCENTILES) / 100
    low, high = (ordered[whole(places).astype(np.intp)] for whole in (np.floor, np.ceil))
    levels = low + (high - low) * (places % 1)
    return list(map(tuple, (100 / FULL * levels).round(2).tolist()))


def _parts(catalogue: Catalogue, by: Grouping | None) -> tuple[list[str], np.ndarray]:
    """The groups' names, and each image's among them."""
    facts = catalogue.facts
    if by is None:
        return ["all"], np.zeros(len(catalogue), np.intp)
    if by == "folder":
        return [name.rstrip("/") or "." for name in facts.folders], facts.folder.astype(np.intp)
    if by == "image":
        files = [split_tile(name)[0] for name in catalogue.names(np.arange(len(catalogue)))]
        names, parts = np.unique(files, return_inverse=True)
        return names.tolist(), parts
    periods, parts = np.unique(facts.taken.astype(f"M8[{by[0].upper()}]"), return_inverse=True)
    return [UNDATED if np.isnat(period) else str(period) for period in periods], parts


def _scenes(catalogue: Catalogue) -> np.ndarray:
    """Numbers each tile's file without decoding a name. Only a tile's ends in a digit."""
    ends = catalogue.name_spans[:, 1]
    starts = ~np.isin(catalogue.name_text[ends - 1], list(b"0123456789"))
    marks = [mark.start() for mark in re.finditer(FIRST_TILE.encode(), catalogue.name_text.data)]
    starts[np.searchsorted(ends, marks, "right")] = True
    return starts.cumsum()


def _labelled(
    result: Measurement, labels: "Datasets", parts: np.ndarray, progress: Progress
) -> dict[tuple[str, ...], Sample]:
    """A sample for each sum that the labels measure. The notes say what was left out."""
    from scenequery.pipeline.training.held_out import read_for, without_training_images

    collection, model = result.collection, result.collection.model
    given = read_for(model, labels, progress, collection.index.tile)
    images = given.dataset.images
    places = _parts_of(collection, [content_digest(os.fspath(image)) for image in images], parts)
    _check_random(given, places, collection, parts)
    described, notes = without_training_images(given, model)
    result.notes.extend([*notes, *(f"Skipped {s.path}: {s.reason}" for s in described.skipped)])
    dataset, codes = described.dataset, model.encode(described.features)
    known = {collection.lexicon.meaning(name): name for name in dataset.vocabulary}
    place_of, samples = dict(zip(images, places.tolist(), strict=True)), {}
    places = np.array([place_of[image] for image in dataset.images], np.intp)
    for names in result.sums:
        title = " + ".join(names)
        if missing := [name for name in names if name not in known]:
            result.notes.append(f"{title}: the labels have no class {missing[0]!r} to correct it.")
            continue
        if {*names} & {*collection.taught_concepts} - {*model.concepts}:
            result.notes.append(f"{title}: only its random paintings correct a taught concept.")
            continue
        truth = dataset.with_concepts([known[name] for name in names]).truth.sum(axis=1).clip(max=1)
        groups = collection.model.union(sorted(names))
        estimate = sum(model.maps(codes, group).max(axis=1).mean(axis=1) / 255 for group in groups)
        if not (measured := np.isfinite(truth)).all():
            result.notes.append(
                f"{title}: {(~measured).sum()} labelled images are left out, since over "
                f"{MOST_UNKNOWN:.0%} of each is unknown."
            )
        samples[names] = Sample(
            truth[measured], np.minimum(estimate, 1)[measured], places[measured]
        )
    if not samples:
        raise SceneQueryError(
            f"The labels ({', '.join(dataset.concepts)}) measure none of these concepts. "
            "A config can rename classes."
        )
    return samples


def _check_random(
    given: "Described", places: np.ndarray, collection: Collection, parts: np.ndarray
) -> None:
    """Other images' errors would give a narrow interval around a wrong figure."""
    looks = given.features.embeddings
    if len(given) < LEAST_LABELLED:
        return
    if oddity(looks, places, collection.catalogue.embeddings, parts) > MOST_ODDITY:
        raise SceneQueryError(
            f"The {len(given):,} labelled images, of which {(places >= 0).sum():,} are in "
            f"{collection.folder}, look too unlike that folder to be a random sample of it, so "
            "they cannot correct its figures. Label a sample from `measure --draw`."
        )


def _painted(collection: Collection, concepts: list[Concept], parts: np.ndarray) -> Sample | None:
    """The paintings that chance chose, each with its estimate from the other paintings."""
    if len(concepts) > 1 or concepts[0].names[0] not in collection.taught_concepts:
        return None
    digests, truth, estimate = collection.teach(concepts[0].names[0]).fair_sample()
    places = _parts_of(collection, digests, parts)
    return Sample(truth[places >= 0], estimate[places >= 0], places[places >= 0])


def _parts_of(collection: Collection, digests: Sequence[bytes], parts: np.ndarray) -> np.ndarray:
    rows = (collection.catalogue.rows_of(digest) for digest in digests)
    return np.array([parts[own[0]] if len(own) else -1 for own in rows], np.intp)
