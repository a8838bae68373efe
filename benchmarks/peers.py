"""What a user would run instead, and the floor below which indexing cannot go."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from PIL import Image

from benchmarks.inputs import DATA, WORK
from benchmarks.measuring import Cost, timed
from scenequery.features.backbones.networks import BACKBONES, open_session, run
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.datasets.source import files_under
from scenequery.pipeline.photos.decoding import read_square
from scenequery.pipeline.training.evaluate import STANDARD_INTERVALS
from scenequery.pipeline.training.trial import LEAST_RELEVANT
from scenequery.pipeline.workers import map_in_threads, silent, usable_cores

CORES = usable_cores()
NETWORKS = {
    "clip": "CLIP ViT-B/32, 256 px",
    "siglip": "SigLIP 2 B/16, 224 px",
    "segformer": "SegFormer-B0, 512 px",
}


def network_rate(name: str) -> float | None:
    """Images a second for the network alone, under the better of two ways to use the cores."""
    if not (path := WORK / f"{name}.onnx").exists():
        return None

    def rate(threads: int) -> float:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES // threads
        session = onnxruntime.InferenceSession(path, options)
        batch = np.random.default_rng(0).random(session.get_inputs()[0].shape, np.float32)
        session.run(None, {"pixels": batch})
        with ThreadPoolExecutor(threads) as pool:
            calls = range(8 * CORES)
            cost = timed(
                lambda: list(pool.map(lambda _: session.run(None, {"pixels": batch}), calls))
            )
        return len(batch) * len(calls) / cost.seconds

    return max(rate(1), rate(CORES))


def bare_backbone() -> object:
    graph, maps, vector = BACKBONES["mobilenet"].build()
    return open_session(graph.serialise(*maps, vector))


def floor(folder: Path) -> Cost:
    """Decoding at reduced size and the backbone, with no start-up and nothing stored."""
    session, paths, side = bare_backbone(), files_under(folder), BACKBONES["mobilenet"].side

    def describe(path: Path) -> None:
        with Image.open(path) as image:
            image.draft("RGB", (side, side))
            run(session, cv2.resize(np.asarray(image), (side, side), interpolation=cv2.INTER_AREA))

    with ThreadPoolExecutor(CORES) as pool:
        return timed(lambda: list(pool.map(describe, paths)))


def trainable_segmentation() -> tuple[float, float]:
    """scikit-image's recipe at 160 px, then a filter on coverage: F1, and images a second."""
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    def features(path: Path) -> np.ndarray:
        maps = multiscale_basic_features(read_square(path, 160), channel_axis=-1, workers=1)
        return maps.reshape(160 * 160, -1)

    def sample(path: Path) -> tuple[np.ndarray, np.ndarray]:
        mask = Image.open(path.parents[1] / f"masks/{path.stem}.png")
        labels = np.ravel(mask.resize((160, 160), Image.Resampling.NEAREST))
        pixels = np.random.default_rng(0).permutation(np.flatnonzero(labels != 255))[:200]
        return features(path)[pixels], labels[pixels]

    samples = map_in_threads(sample, files_under(DATA / "stanford/train/images"), "", silent)
    forest = RandomForestClassifier(50, max_depth=10, max_samples=0.2, random_state=0)
    forest.fit(*map(np.concatenate, zip(*samples, strict=True)))

    def coverage(path: Path) -> np.ndarray:
        return np.bincount(forest.predict(features(path)), minlength=8) / 160**2

    test, started = read_datasets(DATA / "stanford/test"), time.perf_counter()
    estimates = np.array(map_in_threads(coverage, test.images, "", silent))
    rate = len(estimates) / (time.perf_counter() - started)
    pairs = [
        (interval.holds(test.truth), interval.holds(estimates)) for interval in STANDARD_INTERVALS
    ]
    relevant, selected = (np.hstack(side) for side in zip(*pairs, strict=True))
    asked = relevant.sum(axis=0) >= LEAST_RELEVANT
    hits, sizes = (relevant & selected).sum(axis=0), relevant.sum(axis=0) + selected.sum(axis=0)
    return float(np.mean(2 * hits[asked] / sizes[asked])), rate
