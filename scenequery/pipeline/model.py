"""A model: features, a detector and its calibration."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np

from scenequery.detectors.clusters import ClusterDetector
from scenequery.detectors.correction import CorrectedDetector
from scenequery.detectors.families import Families
from scenequery.detectors.maps import as_levels, without_blank
from scenequery.detectors.network import NetworkDetector
from scenequery.detectors.stacked import StackedDetector
from scenequery.detectors.word_head import WORD_ARRAYS, WordHead
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import Features
from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.model_file import checksum, read_model_file, serialise
from scenequery.pipeline.outputs import MODEL, output_file
from scenequery.retrieval.calibrated.calibration import Calibration, TrackRecord
from scenequery.retrieval.estimates import directions, novelty
from scenequery.retrieval.lexicon import Lexicon

BUILT_IN = {
    name: Path(__file__).parents[1] / "models" / f"{name}.safetensors"
    for name in ("fast", "accurate")
}
BLANK = "blank"

Saved = NetworkDetector | StackedDetector | ClusterDetector | WordHead
Detector = Saved | CorrectedDetector
DETECTORS: dict[str, type[Saved]] = {detector.kind: detector for detector in get_args(Saved)}


@dataclass(frozen=True)
class Codes:
    """All that a model needs of some images to give the map of any of its concepts."""

    codes: Sequence[bytes]
    novelty: np.ndarray
    blank: np.ndarray


@dataclass(frozen=True, eq=False)
class Model:
    concepts: list[str]
    featured: list[str]
    """The concepts that are shown when none is named."""
    measured: list[str]
    """The concepts that labels have measured: the rows of `calibration`.

    Those that training measured come first, and are the rows of `families` and `distributions`.
    """
    extractor: Extractor
    detector: Detector
    families: Families
    calibration: Calibration
    landmarks: np.ndarray
    """Training embeddings, from which an image's novelty is measured."""
    distributions: np.ndarray
    """The paper's complete concept distributions, shape (concepts, patches + 1)."""
    signatures: np.ndarray
    """By which the training images are recognised."""
    pools: dict[str, Calibration] = field(default_factory=dict)
    """For a vocabulary: errors drawn from all its words, trained `with` masks and `without`."""
    synonyms: dict[str, str] = field(default_factory=dict)
    meanings: dict[str, list[str]] = field(default_factory=dict)
    """The class renamings that were in force in training."""
    card: dict[str, Any] = field(default_factory=dict)
    tile: int | None = None
    """The size of the tiles that it was trained on, and so cuts images into."""
    name: str | None = None
    """A built-in model's. No file holds it."""

    @property
    def patches(self) -> int:
        return self.extractor.grid**2

    @property
    def rated(self) -> list[str]:
        """The concepts that have the paper's detectors."""
        return self.measured[: len(self.distributions)]

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.concepts, self.synonyms)

    @cached_property
    def codes_key(self) -> str:
        """The fingerprint of all that shapes `encode`. Words and calibration have no part in it."""
        arrays = {n: array for n, array in self.detector.arrays.items() if n not in WORD_ARRAYS}
        return checksum(arrays | {"landmarks": self.landmarks}, self.extractor.key)

    @cached_property
    def maps_key(self) -> str:
        """The fingerprint of all that shapes `maps`."""
        arrays = {n: array for n, array in self.detector.arrays.items() if n in WORD_ARRAYS}
        return checksum(arrays, "\0".join([self.codes_key, *self.concepts]))

    def encode(self, features: Features) -> Codes:
        codes = [
            code
            for batch in features.batches()
            for code in self.detector.encode(batch.patches(), batch.embeddings)
        ]
        return Codes(codes, novelty(features.embeddings, self._landmarks), features.blank)

    def maps(self, codes: Codes, names: Sequence[str]) -> np.ndarray:
        """Patch probabilities as bytes, shape (images, names, patches). BLANK is a name too."""
        columns = [self._columns.get(name, 0) for name in names]
        levels = self.detector.decode(codes.codes, columns, self.patches)
        levels = without_blank(levels, codes.blank)
        levels[:, [name not in self._columns for name in names]] = codes.blank[:, None]
        return levels

    def union(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """A sum's concepts, in groups that share no pixel. Within one, the largest counts."""
        words = [self._columns[name] for name in names if name in self._columns]
        if not isinstance(self.detector, WordHead) or len(words) < 2:
            return [(name,) for name in names]
        kept = self.detector.outermost(words)
        groups = [kept] if self.detector.overlap(kept) else [[word] for word in kept]
        blank = [(name,) for name in names if name not in self._columns]
        return [*(tuple(self.concepts[word] for word in group) for group in groups), *blank]

    def record(self, names: Sequence[str]) -> TrackRecord | None:
        """The track record of one group of `union`. BLANK has none, since it does not err."""
        if names[0] not in self._columns:
            return None
        if len(names) == 1 and names[0] in self.measured:
            own = self.calibration.concepts([self.measured.index(names[0])])
            return TrackRecord(own, self.pools.get("with") or self.calibration.peers())
        agreement = min(self.card["quality"][name]["agreement"] for name in names)
        images = self.pools["with"].concepts([0])
        return TrackRecord(
            images, self.pools["without"], borrowed=True, agreement=max(agreement, 0.01)
        )

    def recalibrated(self, names: list[str], new: Calibration) -> "Model":
        """`new` has a row for each of `names`. The other concepts keep their calibration."""
        measured = list(dict.fromkeys([*self.measured, *names]))
        old = self.calibration.rearranged(self.measured, measured)
        calibration = old.superseded_by(new.rearranged(names, measured))
        return replace(self, measured=measured, calibration=calibration, name=None)

    def family(self, name: str) -> int:
        """A concept's row among the paper's detectors and distributions."""
        if name not in self.rated:
            raise SceneQueryError(
                f"The paper's methods need a concept that was trained on masks, and {name!r} was "
                "not; drop --method."
            )
        return self.measured.index(name)

    def voices(self, features: Features, names: Sequence[str]) -> np.ndarray:
        """`maps` under every voice, not the first alone: (images, names, voices, patches)."""
        if not isinstance(self.detector, ClusterDetector):
            return self.maps(self.encode(features), names)[:, :, None]
        columns = [self._columns[name] for name in names]
        scores = [
            self.detector.scores(batch.patches())[..., columns] for batch in features.batches()
        ]
        return without_blank(
            as_levels(np.concatenate(scores)).transpose(0, 3, 2, 1), features.blank
        )

    def family_counts(self, name: str, images: Codes | Features) -> np.ndarray:
        """How many patches each of the paper's detectors accepts, shape (images, members)."""
        levels = (
            self.maps(images, [name])
            if isinstance(images, Codes)
            else self.voices(images, [name])[:, 0]
        )
        return self.families.count(self.family(name), levels)

    def serialise(self) -> bytes:
        groups = {
            "detector": self.detector.arrays,
            "families": vars(self.families),
            "calibration": vars(self.calibration),
            "training": {n: getattr(self, n) for n in ("landmarks", "distributions", "signatures")},
            **{f"pool {name}": vars(pool) for name, pool in self.pools.items()},
        }
        description = {name: getattr(self, name) for name in _DESCRIBED}
        description |= {"features": asdict(self.extractor), "detector": self.detector.kind}
        return serialise(description, groups)

    def save(self, path: StrPath) -> None:
        write_atomically(output_file(path, MODEL), self.serialise())

    @classmethod
    def load(cls, path: StrPath = "fast") -> "Model":
        """Read a file, or the built-in `fast` or `accurate`."""
        description, groups = read_model_file(file := model_path(path))
        features, training = description["features"], groups["training"]
        edges = tuple(map(tuple, features["texture_edges"]))
        pools = (name for name in groups if name.startswith("pool "))
        return cls(
            extractor=Extractor(features["kind"], features["grid"], edges),
            detector=DETECTORS[description["detector"]](groups["detector"]),
            families=Families(**groups["families"]),
            calibration=Calibration(**groups["calibration"]),
            landmarks=training["landmarks"],
            distributions=training["distributions"],
            signatures=training["signatures"],
            pools={name.removeprefix("pool "): Calibration(**groups[name]) for name in pools},
            name=file.stem if file in BUILT_IN.values() else None,
            **{name: description[name] for name in _DESCRIBED if name in description},
        )

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.concepts)}

    @cached_property
    def _landmarks(self) -> np.ndarray:
        return directions(self.landmarks)


_DESCRIBED = ("concepts", "featured", "measured", "synonyms", "meanings", "card", "tile")

ModelLike = Model | StrPath | None


def as_model(model: ModelLike) -> Model:
    """A model, a built-in one by name, the one in a file, or for None the default."""
    return model if isinstance(model, Model) else Model.load("fast" if model is None else model)


def model_path(model: StrPath) -> Path:
    """A file that has a built-in model's name is the one that is meant."""
    path = Path(model).expanduser()
    return path if path.is_file() else BUILT_IN.get(str(model).lower(), path)
