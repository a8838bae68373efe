"""The one kind of concept that search knows, whether a model has it or the user painted it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from scenequery.pipeline.index.array_files import Arrays
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.index.columns import ColumnKey, columns
from scenequery.pipeline.index.sources import Source
from scenequery.pipeline.workers import Progress
from scenequery.retrieval.calibrated.calibration import TrackRecord
from scenequery.retrieval.estimates import Estimates, summarise


@dataclass(frozen=True)
class Concept:
    """One name of a source, or several that overlap and so count once, in a region or the frame."""

    names: tuple[str, ...]
    source: Source
    region: str | None = None

    @property
    def record(self) -> TrackRecord | None:
        record = self.source.model.record(self.names)
        return record and record.in_region(self.region)

    def maps(self, digests: Sequence[bytes]) -> np.ndarray:
        """Patch probabilities as bytes, shape (images, patches)."""
        return self.source.model.maps(self.source.codes(digests), self.names).max(axis=1)

    def column_key(self, kind: str) -> ColumnKey:
        name = "\0".join([kind, self.region or "", self.source.slot, *sorted(self.names)])
        return ColumnKey(name, self.source.model.maps_key)


def estimates_of(
    concepts: Sequence[Concept], catalogue: Catalogue, progress: Progress
) -> list[Estimates]:
    """Each concept in every image, from the cache of columns."""

    def compute(digests: list[bytes]) -> list[Arrays]:
        return summaries(concepts, digests)

    keys = [concept.column_key("estimates") for concept in concepts]
    found = columns(catalogue, keys, compute, progress)
    return [Estimates(**c, embeddings=catalogue.embeddings, groups=catalogue.groups) for c in found]


def summaries(concepts: Sequence[Concept], digests: Sequence[bytes]) -> list[Arrays]:
    """Each concept's coverage, doubt and novelty. Neighbours with one source share its codes."""
    found = []
    for source, same in groupby(concepts, lambda concept: concept.source):
        codes, own = source.codes(digests), list(same)
        names = list(dict.fromkeys(name for concept in own for name in concept.names))
        maps = source.model.maps(codes, names)
        for concept in own:
            part = maps[:, list(map(names.index, concept.names))]
            coverage, doubt = summarise(part.max(axis=1), concept.region)
            found.append({"coverage": coverage, "doubt": doubt, "novelty": codes.novelty})
    return found


def family_counts(concept: Concept, catalogue: Catalogue, progress: Progress) -> np.ndarray:
    """What the paper's methods need: the patches that each detector accepts, (images, members)."""
    source, [name] = concept.source, concept.names
    source.model.family(name)

    def compute(digests: list[bytes]) -> list[Arrays]:
        one_voice = len(source.model.detector.voices) == 1
        heard = source.codes(digests) if one_voice else source.store.features(source.model, digests)
        return [{"counts": source.model.family_counts(name, heard)}]

    return columns(catalogue, [concept.column_key("counts")], compute, progress)[0]["counts"]
