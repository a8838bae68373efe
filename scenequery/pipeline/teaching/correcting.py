"""Paintings that correct one of the model's own concepts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scenequery.detectors.correction import CorrectedDetector, correction_inputs, fit_correction
from scenequery.detectors.families import Families
from scenequery.detectors.maps import as_levels, without_blank
from scenequery.features.packing import Features
from scenequery.pipeline.index.array_files import Arrays
from scenequery.pipeline.index.store import Store
from scenequery.pipeline.model import Codes, Model
from scenequery.pipeline.teaching.paintings import Painting
from scenequery.retrieval.calibrated.calibration import LEAST_IMAGES, Calibration, by_region
from scenequery.retrieval.estimates import summarise


@dataclass(frozen=True, eq=False)
class CorrectedSource:
    """A painted image is as it was painted."""

    store: Store
    model: Model
    slot: str
    painted: dict[bytes, bytes]

    def codes(self, digests: Sequence[bytes]) -> Codes:
        found = self.model.encode(self.store.features(self.model, digests))
        return replace(found, codes=list(map(self.painted.get, digests, found.codes)))


def learn_correction(
    base: Model, name: str, paintings: Sequence[Painting], painted: Features, usual: Features
) -> Arrays:
    """The weights, and the calibration that the fair paintings would give."""

    def inputs(features: Features) -> np.ndarray:
        patches = features.patches()
        return correction_inputs(patches, _levels(base, name, patches, features.embeddings))

    masks = np.array([painting.mask for painting in paintings], np.float32)
    weights, chances = fit_correction(inputs(painted), masks, inputs(usual))
    maps, present = without_blank(as_levels(chances)[:, None], painted.blank), masks[:, None]
    truth = np.where([[painting.fair] for painting in paintings], present.mean(axis=2), np.nan)
    looks, regional = (
        (base.encode(painted).novelty, painted.embeddings),
        by_region(maps, present, 1 + 0 * present),
    )
    calibration = Calibration.of(truth, summarise(maps), *looks, regional)
    return vars(calibration) | {"weights": weights}


def calibration_in(learned: Arrays) -> Calibration:
    return Calibration(**{n: a for n, a in learned.items() if n not in ("weights", "version")})


def corrected_source(
    store: Store, base: Model, name: str, paintings: Sequence[Painting], learned: Arrays, slot: str
) -> CorrectedSource:
    """The concept keeps the model's track record, until enough fair paintings give it another."""
    calibration = calibration_in(learned)
    identity = {"weights": learned["weights"], "version": learned["version"]}
    detector = CorrectedDetector(identity, partial(_levels, base, name))
    model = replace(base, detector=detector)
    if len(base.detector.voices) > 1:  # Only the plain detector speaks in the first voice.
        plain = (np.repeat(a[:, :1], a.shape[1], axis=1) for a in vars(base.families).values())
        model = replace(model, families=Families(*plain))
    if calibration.labelled[0] >= LEAST_IMAGES:
        model = model.recalibrated([name], calibration)
    codes = detector.stored(np.array([painting.mask for painting in paintings])[:, :, None])
    return CorrectedSource(
        store, model, slot, {p.digest: c for p, c in zip(paintings, codes, strict=True)}
    )


def _levels(base: Model, name: str, patches: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    codes = base.detector.encode(patches, embeddings)
    return base.detector.decode(codes, [base.concepts.index(name)], base.patches)[:, 0]
