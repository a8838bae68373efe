"""What the networks make of some photos. The teacher is slow, so all of it is cached by content."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import Features
from scenequery.features.signature import signature
from scenequery.files import cache_folder, write_atomically
from scenequery.pipeline.photos.decoding import read_picture, read_square
from scenequery.pipeline.photos.describing import describe_pictures
from scenequery.pipeline.photos.listing import Skipped, content_digest
from scenequery.pipeline.training.words import teacher
from scenequery.pipeline.training.words.labeller import Labeller, Labels, Sight
from scenequery.pipeline.training.words.views import VIEWS
from scenequery.pipeline.workers import Progress, map_in_threads

Arrays = dict[str, np.ndarray]

LOOKS = Extractor("dinov2")
"""The features by which the labeller tells which patches belong together."""


@dataclass(frozen=True)
class Study:
    """One row for each photo that could be read."""

    paths: list[Path]
    features: dict[Extractor, Features]
    signatures: np.ndarray
    skipped: list[Skipped]

    def __len__(self) -> int:
        return len(self.paths)


def study(paths: Sequence[Path], extractors: Sequence[Extractor], progress: Progress) -> Study:
    def one(path: Path) -> list[Arrays] | Skipped:
        try:
            return [_described(path, extractor) for extractor in extractors]
        except UnreadableImageError as error:
            return Skipped(str(path), str(error))

    results = dict(
        zip(paths, map_in_threads(one, paths, "Describing images", progress), strict=True)
    )
    skipped = [result for result in results.values() if isinstance(result, Skipped)]
    read = [(path, image) for path in paths if not isinstance(image := results[path], Skipped)]
    if not read:
        raise SceneQueryError(f"No image could be read: {skipped[0].path}: {skipped[0].reason}.")
    features = {
        extractor: Features.joined([_features(image[number]) for _, image in read])
        for number, extractor in enumerate(extractors)
    }
    signatures = np.array([image[0]["signature"] for _, image in read])
    return Study([path for path, _ in read], features, signatures, skipped)


def other_views(paths: Sequence[Path], extractor: Extractor, progress: Progress) -> list[Features]:
    """The features of every one of VIEWS but the first."""

    def one(path: Path) -> Features:
        def describe() -> Arrays:
            pixels, size = read_square(path, 3 * extractor.side // 2), (extractor.side,) * 2
            views = [
                cv2.resize(v.of(pixels), size, interpolation=cv2.INTER_AREA) for v in VIEWS[1:]
            ]
            packed, embeddings = extractor.describe(views)
            blank = np.zeros((len(views), extractor.grid**2), np.uint8)
            return vars(Features(packed, embeddings, blank))

        name = xxhash.xxh3_64_hexdigest(f"{extractor.key} {VIEWS}".encode())
        return _features(cached(f"{content_digest(path).hex()}-{name}", describe))

    seen = Features.joined(map_in_threads(one, paths, "Describing other views", progress))
    return [seen[number :: len(VIEWS) - 1] for number in range(len(VIEWS) - 1)]


def labels_of(paths: Sequence[Path], labeller: Labeller, progress: Progress) -> Labels:
    def one(path: Path) -> Arrays:
        def label() -> Arrays:
            return vars(labeller.label(sight_of(path)))

        return cached(f"{content_digest(path).hex()}-{labeller.key}", label)

    torch.set_num_threads(1)  # Photos run side by side.
    rows = map_in_threads(one, paths, "Asking the teacher", progress)
    return Labels(*(np.array([row[name] for row in rows]) for name in ("words", "levels")))


def sight_of(path: Path) -> Sight:
    def see() -> Arrays:
        return {
            "vectors": teacher.see(read_square(path, teacher.SIDE), LOOKS.grid).astype(np.float16)
        }

    vectors = cached(f"{content_digest(path).hex()}-teacher", see)["vectors"].astype(np.float32)
    return Sight(vectors[0], vectors[1:], _features(_described(path, LOOKS)).patches()[0])


def cached(name: str, compute: Callable[[], Arrays]) -> Arrays:
    path = cache_folder() / "words" / f"{name}.safetensors"
    with suppress(OSError, SafetensorError):
        return load_file(path)
    arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_atomically(path, save(arrays))
    return arrays


def _described(path: Path, extractor: Extractor) -> Arrays:
    def describe() -> Arrays:
        picture = read_picture(path, extractor.side)
        return vars(describe_pictures(extractor, [picture])) | {
            "signature": signature(picture.pixels)
        }

    return cached(f"{content_digest(path).hex()}-{extractor.key}", describe)


def _features(arrays: Arrays) -> Features:
    return Features(arrays["packed"], arrays["embeddings"], arrays["blank"])
