"""Fit a fixed basis: python tools/fit_bases.py mobilenet|dinov2|coltex FOLDER...

The shipped bases were fitted on `stanford/train/images` and `everyday/images`; no labels are read.
Every model and index depends on them, so a new basis needs a new kind of features.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from scenequery.features.backbones.networks import BACKBONES, open_session, run
from scenequery.features.basis import BASES
from scenequery.features.colour import colour_histograms
from scenequery.features.extractor import HANDMADE_SIDE, STANDARD_TEXTURE_EDGES
from scenequery.features.texture import mrsar_features, texture_axes, texture_histograms
from scenequery.pipeline.datasets.source import files_under
from scenequery.pipeline.photos.decoding import read_square
from scenequery.pipeline.workers import map_in_threads, silent

EMBEDDING_SIZE = 128
CELLS_AN_IMAGE = 25


def views(path: Path, side: int) -> list[np.ndarray]:
    """The whole picture and its quarters, so that close-ups are represented too."""
    large = read_square(path, 2 * side)
    quarters = [quarter for half in np.split(large, 2) for quarter in np.split(half, 2, axis=1)]
    return [np.asarray(Image.fromarray(large).reduce(2)), *quarters]


def principal_axes(rows: np.ndarray, count: int, scale: np.ndarray) -> dict[str, np.ndarray]:
    mean = rows.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(np.cov(((rows - mean) / scale).T))[1][:, ::-1][:, :count]
    weight = (axes / scale[:, None]).T
    weight = (weight / ((rows - mean) @ weight.T).std()).astype(np.float16, order="C")
    return {"weight": weight, "bias": (-weight.astype(np.float64) @ mean).astype(np.float32)}


def coltex_mean(paths: list[Path]) -> dict[str, np.ndarray]:
    edges, rows = np.array(STANDARD_TEXTURE_EDGES), []
    for path in paths:
        pixels = read_square(path, HANDMADE_SIDE)
        texture = texture_histograms(texture_axes(mrsar_features([pixels])[0]), edges, grid=1)
        rows.append(np.sqrt(np.append(colour_histograms(pixels, grid=1), texture)))
    return {"mean": np.mean(rows, axis=0)}


def backbone_bases(name: str, paths: list[Path]) -> dict[str, np.ndarray]:
    backbone = BACKBONES[name]
    graph, maps, vector = backbone.build()
    session = open_session(graph.serialise(*maps, vector))

    def sample(path: Path) -> list[np.ndarray]:
        outputs = [run(session, view) for view in views(path, backbone.side)]
        random = np.random.default_rng(0)
        cells = [random.permutation(m.reshape(m.shape[1], -1).T) for m in outputs[0][:-1]]
        return [*(c[:CELLS_AN_IMAGE] for c in cells), np.concatenate([o[-1] for o in outputs])]

    samples = map_in_threads(sample, paths, "Describing", silent)
    *cells, vectors = map(np.concatenate, zip(*samples, strict=True))
    bases = {"embedding": principal_axes(vectors, EMBEDDING_SIZE, np.ones(vectors.shape[1]))}
    for tap, (rows, count) in enumerate(zip(cells, backbone.components, strict=True)):
        # Halfway to standardising, so that quiet channels count but noise is not amplified.
        bases[str(tap)] = principal_axes(rows, count, np.sqrt(rows.std(axis=0) + 1e-6))
    return {f"{tap}.{part}": array for tap in bases for part, array in bases[tap].items()}


def main(name: str, *folders: str) -> None:
    paths = [path for folder in folders for path in files_under(Path(folder))]
    arrays = coltex_mean(paths) if name == "coltex" else backbone_bases(name, paths)
    save_file(arrays, BASES / f"{name}.safetensors")


if __name__ == "__main__":
    main(*sys.argv[1:])
