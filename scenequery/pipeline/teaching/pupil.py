"""The detector that a lesson trains, and its opinion of a whole collection.

Both are kept in the index folder and made again when the paintings change.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from scenequery.detectors.examples import Examples
from scenequery.detectors.families import LEVELS
from scenequery.detectors.network import NetworkDetector, NetworkSettings, fit_network
from scenequery.errors import SceneQueryError
from scenequery.features.packing import unpack_patches
from scenequery.files import write_atomically
from scenequery.pipeline.index.store import as_rows
from scenequery.pipeline.model import Detections, Model
from scenequery.pipeline.teaching.paintings import Painting
from scenequery.pipeline.workers import map_in_threads, silent
from scenequery.retrieval.estimates import Estimates

if TYPE_CHECKING:
    from scenequery.pipeline.search.collection import Collection, Concept

SETTINGS = NetworkSettings(
    hidden=48, epochs=10, least_steps=200, learning_rate=0.01, feature_dropout=0.5
)
UNPAINTED_IMAGES = 60
UNPAINTED_WEIGHT = 0.2
"""Unpainted images join in weakly, labelled as the model sees them: a new concept as absent."""
FOLDS = 4
BATCH = 64


class Pupil:
    def __init__(self, collection: "Collection", name: str) -> None:
        self.collection, self.name = collection, name
        self._detector: tuple[str, NetworkDetector] | None = None
        self._concept: tuple[tuple[str, Path], Concept] | None = None
        self._stored: set[bytes] = set()

    def usable(self, paintings: Sequence[Painting]) -> list[Painting]:
        """The paintings that this model can learn from, their features now kept beside them."""
        model, labels, store = self.collection.model, self.collection.labels, self.collection.store
        for digest in {painting.digest for painting in paintings} - self._stored:
            if labels.features(model.features_key, digest) is None:
                if not store.has(model, digest)[0]:
                    continue
                packed, embedding = store.features(model, [digest])
                labels.save_features(
                    model.features_key, digest, packed.tobytes(), embedding.tobytes()
                )
            self._stored.add(digest)
        return [p for p in paintings if p.digest in self._stored and len(p.mask) == model.patches]

    def features(self, paintings: Sequence[Painting]) -> tuple[np.ndarray, np.ndarray]:
        layer, labels = self.collection.model.features_key, self.collection.labels
        rows = filter(None, (labels.features(layer, painting.digest) for painting in paintings))
        packed, embeddings = zip(*rows, strict=True)
        return as_rows(packed, "u1"), as_rows(embeddings, "i1")

    def prior(self, rows: np.ndarray) -> np.ndarray:
        """What the model alone makes of the concept, as bytes of shape (rows, patches)."""
        if self.name in self.collection.model.concepts:
            return self.collection.untaught(self.name).maps(rows.tolist())
        return np.zeros((len(rows), self.collection.model.patches), np.uint8)

    def detector(self, paintings: Sequence[Painting]) -> NetworkDetector:
        paintings = self.usable(paintings)
        if self._detector is None or self._detector[0] != _version(paintings):
            painted = self._examples(self.features(paintings)[0], [p.mask for p in paintings], 1)
            self._detector = _version(paintings), _fit(self._unpainted(paintings), painted)
        return self._detector[1]

    def concept(self, paintings: Sequence[Painting]) -> "Concept":
        paintings = self.usable(paintings)
        state = (_version(paintings), self.collection.view.path)
        if self._concept is None or self._concept[0] != state:
            self._concept = state, self._cover(self._model(paintings))
        return self._concept[1]

    def _path(self, suffix: str) -> Path:
        collection = self.collection
        identity = f"{self.name}\0{collection.model.detector_key}\0{collection.root}"
        name = xxhash.xxh3_64_hexdigest(os.fsencode(identity))
        return collection.store.directory / "taught" / f"{name}.{suffix}"

    def _model(self, paintings: list[Painting]) -> Model:
        path = self._path("model")
        try:
            if (saved := Model.load(path)).card["paintings"] == _version(paintings):
                return saved
        except SceneQueryError:
            pass  # Missing or damaged, and quick to make again.
        model = replace(self._train(paintings), card={"paintings": _version(paintings)})
        model.save(path)
        return model

    def _train(self, paintings: list[Painting]) -> Model:
        """Only the fair sample calibrates, since the other images were chosen for being hard."""
        from scenequery.pipeline.datasets.dataset import Dataset
        from scenequery.pipeline.training.cross_fit import cross_fit
        from scenequery.pipeline.training.described import Described
        from scenequery.pipeline.training.fit import assemble

        packed, embeddings = self.features(paintings)
        painted = self._examples(packed, [painting.mask for painting in paintings], 1)
        images = [Path(painting.path) for painting in paintings]
        dataset = Dataset(images, [self.name], painted.present, painted.known, [])
        extractor, unsigned = self.collection.model.extractor, np.zeros((0, 0), np.uint8)
        described = Described(dataset, extractor, packed, embeddings, unsigned, [])
        detector, held_out = cross_fit(
            described, partial(_fit, self._unpainted(paintings)), FOLDS, 0
        )
        fair = np.array([[painting.fair] for painting in paintings])
        return assemble(described, detector, held_out, np.where(fair, dataset.truth, np.nan))

    def _unpainted(self, paintings: list[Painting]) -> Examples | None:
        view = self.collection.view
        rows = np.flatnonzero(view.other_than(painting.digest for painting in paintings))
        if not len(rows):
            return None
        count = min(UNPAINTED_IMAGES, len(rows))
        rows = np.sort(rows[np.argpartition(view.content_keys[rows], count - 1)[:count]])
        packed, _ = self.collection.store.features(self.collection.model, view.digests_of(rows))
        return self._examples(packed, self.prior(rows) / LEVELS, UNPAINTED_WEIGHT)

    def _examples(
        self, packed: np.ndarray, shares: np.ndarray | list[np.ndarray], weight: float
    ) -> Examples:
        present = weight * np.array(shares, np.float32)[..., None]
        unpack = partial(unpack_patches, grid=self.collection.model.extractor.grid)
        return Examples(packed, unpack, present, np.full_like(present, weight))

    def _cover(self, model: Model) -> "Concept":
        """Run the detector over stored features, for the images that it has not yet seen."""
        from scenequery.pipeline.search.collection import Concept

        view, store = self.collection.view, self.collection.store

        def detect(rows: Sequence[int] | np.ndarray) -> Detections:
            return model.detect(*store.features(model, view.digests_of(rows)))

        def summary(rows: np.ndarray) -> np.ndarray:
            found = detect(rows)
            columns = (found.estimates.coverage, found.estimates.doubt, found.estimates.novelty)
            return np.vstack([*columns, found.counts[:, 0].T])

        table = np.zeros((3 + model.families.level.shape[1], len(view)), np.uint16)
        missing = np.flatnonzero(~self._recall(model, table))
        if len(missing):
            batches = np.array_split(missing, -(-len(missing) // BATCH))
            table[:, missing] = np.hstack(map_in_threads(summary, batches, "Detecting", silent))
            keys = np.ascontiguousarray(view.content_keys)
            write_atomically(self._path("seen"), save({"keys": keys, model.detector_key: table}))
        novelty = table[2].astype(np.uint8)
        estimates = Estimates(table[:1], table[1:2], novelty, view.estimates.embeddings)
        return Concept(model, 0, estimates, table[3:].T, lambda rows: detect(rows).maps[..., 0])

    def _recall(self, model: Model, table: np.ndarray) -> np.ndarray:
        """Fill the table's columns for contents seen before, and say which those are."""
        keys = self.collection.view.content_keys
        try:
            saved = load_file(self._path("seen"))
            old_keys, old_table = saved["keys"], saved[model.detector_key]
        except (OSError, SafetensorError, KeyError):
            return np.zeros(len(keys), bool)
        places = np.arange(len(keys))
        if not np.array_equal(keys, old_keys):
            order = old_keys.argsort()
            places = order[np.searchsorted(old_keys, keys, sorter=order).clip(max=len(order) - 1)]
        table[:] = old_table[:, places]
        return old_keys[places] == keys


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
