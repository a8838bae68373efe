"""A model: features, a detector and its calibration, stored as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scenequery.detectors.clusters import ClusterDetector
from scenequery.detectors.families import LEVELS, Families, as_levels
from scenequery.detectors.network import NetworkDetector
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import unpack_patches
from scenequery.files import StrPath, write_atomically
from scenequery.retrieval.calibrated.calibration import Calibration
from scenequery.retrieval.estimates import Estimates, directions, novelty, summarise

FORMAT = 1
BUILT_IN = Path(__file__).parents[1] / "builtin.safetensors"

Detector = NetworkDetector | ClusterDetector
DETECTORS: dict[str, type[Detector]] = {"network": NetworkDetector, "clusters": ClusterDetector}
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Detections:
    """A model's opinion of some images.

    `maps` is (images, patches, concepts), in bytes. `counts` is (images, concepts, members): the
    patches that each member of a concept's family accepts.
    """

    maps: np.ndarray
    counts: np.ndarray
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class Model:
    """`landmarks` are training embeddings, from which an image's novelty is measured.

    `distributions` are the paper's complete concept distributions, shape (concepts, patches + 1).
    `signatures` recognise the training images, and `meanings` are the class renamings in force.
    """

    concepts: list[str]
    extractor: Extractor
    detector: Detector
    families: Families
    calibration: Calibration
    landmarks: np.ndarray
    distributions: np.ndarray
    signatures: np.ndarray
    meanings: dict[str, list[str]] = field(default_factory=dict)
    card: dict[str, Any] = field(default_factory=dict)

    @property
    def patches(self) -> int:
        return self.extractor.grid**2

    @cached_property
    def features_key(self) -> str:
        """The fingerprint of the index layer that holds this model's features."""
        return xxhash.xxh3_64_hexdigest(json.dumps(asdict(self.extractor)).encode())

    @cached_property
    def detector_key(self) -> str:
        """The fingerprint of all that shapes `detect`. Calibration has no part in it."""
        chosen = {"voice": self.families.voice, "level": self.families.level}
        arrays = self.detector.arrays | chosen | {"landmarks": self.landmarks}
        return _checksum(arrays, self.features_key)

    def detect(self, packed: np.ndarray, embeddings: np.ndarray) -> Detections:
        levels = as_levels(self.detector.scores(unpack_patches(packed, self.extractor.grid)))
        estimates = estimates_of(levels, embeddings, self._landmark_directions)
        return Detections(levels[:, :, 0], self.families.count(levels), estimates)

    @cached_property
    def _landmark_directions(self) -> np.ndarray:
        return directions(self.landmarks)

    def save(self, path: StrPath) -> None:
        groups = {
            "detector": self.detector.arrays,
            "families": _arrays_of(self.families),
            "calibration": _arrays_of(self.calibration),
            "training": {n: getattr(self, n) for n in ("landmarks", "distributions", "signatures")},
        }
        arrays = {
            f"{group}/{name}": np.ascontiguousarray(array)
            for group, members in groups.items()
            for name, array in members.items()
        }
        description = {
            "concepts": self.concepts,
            "features": asdict(self.extractor),
            "detector": self.detector.kind,
            "meanings": self.meanings,
            "card": self.card,
        }
        checksum = _checksum(arrays, json.dumps(description))
        # One entry, because safetensors writes several in no fixed order.
        header = json.dumps({"format": FORMAT, "checksum": checksum, "model": description})
        write_atomically(Path(path).expanduser(), save(arrays, {"scenequery": header}))

    @classmethod
    def load(cls, path: StrPath = BUILT_IN) -> "Model":
        description, arrays = _read(Path(path).expanduser())

        def group(prefix: str) -> Arrays:
            members = (name for name in arrays if name.startswith(f"{prefix}/"))
            return {name.partition("/")[2]: arrays[name] for name in members}

        features = description["features"]
        edges = tuple(map(tuple, features["texture_edges"]))
        return cls(
            description["concepts"],
            Extractor(features["kind"], features["grid"], edges),
            DETECTORS[description["detector"]](group("detector")),
            Families(**group("families")),
            Calibration(**group("calibration")),
            meanings=description["meanings"],
            card=description["card"],
            **group("training"),
        )


ModelLike = Model | StrPath | None


def as_model(model: ModelLike) -> Model:
    """A model, the one in a file, or for None the built-in one."""
    return model if isinstance(model, Model) else Model.load(BUILT_IN if model is None else model)


def estimates_of(levels: np.ndarray, embeddings: np.ndarray, landmarks: np.ndarray) -> Estimates:
    coverage, doubt = summarise(levels[:, :, 0] * np.float32(1 / LEVELS))
    return Estimates(coverage, doubt, novelty(embeddings, landmarks), embeddings)


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    if not path.is_file():
        raise SceneQueryError(f"There is no model file at {path}. `scenequery train` makes one.")
    damaged = SceneQueryError(f"{path} is damaged, or is not a scenequery model.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["scenequery"])
            if header["format"] > FORMAT:
                raise SceneQueryError(
                    f"{path} is from a newer version of scenequery (model format "
                    f"{header['format']}; this one reads {FORMAT}). Upgrade scenequery."
                )
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if header["checksum"] != _checksum(arrays, json.dumps(header["model"])):
            raise damaged
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise damaged from None
    return header["model"], arrays


def _arrays_of(record: Families | Calibration) -> Arrays:
    return {member.name: getattr(record, member.name) for member in fields(record)}


def _checksum(arrays: Arrays, text: str) -> str:
    digest = xxhash.xxh3_64(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
