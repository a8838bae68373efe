"""The detector that a lesson trains. It is cached, and made again when the paintings change."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from scenequery.detectors.examples import Examples
from scenequery.detectors.maps import as_levels, without_blank
from scenequery.detectors.network import NetworkDetector, NetworkSettings, fit_network
from scenequery.errors import SceneQueryError
from scenequery.features.packing import Features
from scenequery.files import write_atomically
from scenequery.pipeline.index.array_files import Arrays, load_arrays, save_arrays
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.index.sources import PassingSource, Source
from scenequery.pipeline.model import Model
from scenequery.pipeline.teaching.correcting import (
    calibration_in,
    corrected_source,
    learn_correction,
)
from scenequery.pipeline.teaching.paintings import LabelStore, Painting
from scenequery.pipeline.training.cross_fit import assemble, cross_fit, examples_of
from scenequery.pipeline.workers import one_blas_thread
from scenequery.retrieval.estimates import FULL

SETTINGS = NetworkSettings(
    hidden=48, epochs=10, least_steps=200, learning_rate=0.01, feature_dropout=0.5
)
UNPAINTED_IMAGES = 60
UNPAINTED_WEIGHT = 0.2
"""Unpainted images join in weakly, as lacking a new concept."""
FOLDS = 4


class Pupil:
    def __init__(self, index: IndexedFolder, labels: LabelStore, name: str) -> None:
        self.index, self.labels, self.name = index, labels, name
        self._detector: tuple[str, NetworkDetector] | None = None
        self._source: tuple[str, Source] | None = None

    def corrects(self) -> bool:
        """Whether the lesson builds on the model's own concept of this name."""
        model, labels = self.index.model, self.labels
        if self.name in model.featured or self.name not in model.concepts:
            return self.name in model.featured
        return labels.is_correction(self.name) or self.name not in labels.concepts()

    def usable(self, paintings: Sequence[Painting]) -> list[Painting]:
        """The paintings that this model can learn from."""
        model, store = self.index.model, self.index.store
        kept, fitting = (
            self.labels.described(model),
            (p for p in paintings if len(p.mask) == model.patches),
        )
        return [p for p in fitting if p.digest in kept or store.has(model, p.digest)]

    def features(self, paintings: Sequence[Painting]) -> Features:
        """From the index where it has them, since a later decoder may have read them better."""
        model, store = self.index.model, self.index.store

        def one(digest: bytes) -> Features:
            indexed = store.has(model, digest)
            return (
                store.features(model, [digest]) if indexed else self.labels.features(model, digest)
            )

        return Features.joined([one(painting.digest) for painting in paintings])

    def guess(self, paintings: Sequence[Painting], features: Features) -> np.ndarray:
        """Levels of shape (images, patches), as quickly as they can be had."""
        paintings = self.usable(paintings)
        if self.corrects():
            model = self.source(paintings).model if paintings else self.index.model
            return model.maps(model.encode(features), [self.name])[:, 0]
        if not any(painting.mask.any() for painting in paintings):
            return np.zeros_like(features.blank)
        if self._detector is None or self._detector[0] != _version(paintings):
            painted = _examples(self.features(paintings), [p.mask for p in paintings], 1)
            self._detector = _version(paintings), _fit(self._absent(paintings), painted)
        scores = [self._detector[1].scores(b.patches())[:, :, 0, 0] for b in features.batches()]
        return without_blank(as_levels(np.concatenate(scores)), features.blank)

    def source(self, paintings: Sequence[Painting]) -> Source:
        paintings, index = self.usable(paintings), self.index
        if self._source is None or self._source[0] != _version(paintings):
            source: Source
            if self.corrects():
                learned, slot = self._correction(paintings), self._path.stem
                source = corrected_source(
                    index.store, index.model, self.name, paintings, learned, slot
                )
            else:
                source = PassingSource(index.store, self._model(paintings), self._path.stem)
            self._source = _version(paintings), source
        return self._source[1]

    def held_out(self, paintings: list[Painting]) -> np.ndarray:
        """The coverage that each painted image would be given, had it not been painted."""
        if self.corrects():
            return calibration_in(self._correction(paintings)).coverage[0] / FULL
        # The detector of all the paintings sees more than those of its folds, by its `lead`.
        model = self.source(paintings).model
        return model.calibration.coverage[0] / FULL + model.card["lead"]

    def forget(self) -> None:
        """Delete the cached model, which holds the painted images' embeddings."""
        for path in self._path.parent.glob(self._path.stem.partition("-")[0] + "-*"):
            path.unlink(missing_ok=True)

    @property
    def _path(self) -> Path:
        scope = os.fsencode(f"{self.index.model.maps_key}\0{self.index.root}")
        name = "-".join(map(xxhash.xxh3_64_hexdigest, (self.name.encode(), scope)))
        return self.index.store.directory / "taught" / f"{name}.model"

    def _model(self, paintings: list[Painting]) -> Model:
        with suppress(SceneQueryError):  # Missing or damaged, and quick to make again.
            if (saved := Model.load(self._path)).card["paintings"] == _version(paintings):
                return saved
        with one_blas_thread():
            model = self._train(paintings)
        write_atomically(self._path, model.serialise())
        return model

    def _train(self, paintings: list[Painting]) -> Model:
        """Only the fair sample calibrates, since the other images were chosen for being hard."""
        features = self.features(paintings)
        painted = _examples(features, [painting.mask for painting in paintings], 1)
        fit = partial(_fit, self._absent(paintings))
        detector, held_out = cross_fit(features, painted, fit, FOLDS, seed=0)
        fair = np.array([[painting.fair] for painting in paintings])
        truth = np.where(fair, painted.present.mean(axis=1, dtype=np.float64).round(6), np.nan)
        model = assemble([self.name], self.index.model.extractor, detector, held_out, truth)
        patches = (self._unpainted(paintings) or features).patches()
        final, *folds = (each.scores(patches).mean() for each in [detector, *held_out.detectors])
        return replace(
            model, card={"paintings": _version(paintings), "lead": float(final - np.mean(folds))}
        )

    def _correction(self, paintings: list[Painting]) -> Arrays:
        path, version = self._path.with_suffix(".correction"), _version(paintings).encode()
        learned = load_arrays(path)
        if learned is None or learned["version"].tobytes() != version:
            painted = self.features(paintings)
            usual = self._unpainted(paintings) or painted
            with one_blas_thread():
                learned = learn_correction(self.index.model, self.name, paintings, painted, usual)
            learned["version"] = np.frombuffer(version, np.uint8)
            save_arrays(path, learned)
        return learned

    def _absent(self, paintings: list[Painting]) -> Examples | None:
        if (features := self._unpainted(paintings)) is None:
            return None
        return _examples(features, np.zeros(features.blank.shape), UNPAINTED_WEIGHT)

    def _unpainted(self, paintings: list[Painting]) -> Features | None:
        index, catalogue = self.index, self.index.catalogue
        rows = np.flatnonzero(catalogue.other_than(painting.digest for painting in paintings))
        if not len(rows):
            return None
        count = min(UNPAINTED_IMAGES, len(rows))
        rows = np.sort(rows[np.argpartition(catalogue.content_keys[rows], count - 1)[:count]])
        return index.store.features(index.model, catalogue.digests_of(rows))


def _examples(features: Features, shares: np.ndarray | list[np.ndarray], weight: float) -> Examples:
    present = weight * np.array(shares, np.float32)[..., None]
    return examples_of(features, present, np.full_like(present, weight))


def _fit(unpainted: Examples | None, painted: Examples) -> NetworkDetector:
    if unpainted is not None:
        # Repeat the paintings until they fill half of every batch.
        repeats = max(1, len(unpainted) // len(painted))
        painted = painted.subset(np.tile(np.arange(len(painted)), repeats)).joined(unpainted)
    return fit_network(painted, SETTINGS, seed=0)


def _version(paintings: Sequence[Painting]) -> str:
    return xxhash.xxh3_64_hexdigest(
        b"".join(p.digest + p.patches + bytes([p.fair]) for p in paintings)
    )
