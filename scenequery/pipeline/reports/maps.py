"""Concepts' patch maps as GeoTIFFs."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np

from scenequery.errors import GEO_EXTRA, SceneQueryError
from scenequery.files import StrPath, replacing
from scenequery.pipeline.model import BLANK
from scenequery.pipeline.outputs import output_folder
from scenequery.pipeline.photos.geography import placement_of
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.grammar import parse_sums

NODATA = 255


def maps_folder(folder: StrPath, collection: Collection) -> Path:
    if not find_spec("rasterio"):
        raise SceneQueryError(f"Writing maps needs {GEO_EXTRA}.")
    if (
        (target := output_folder(folder, empty=True))
        .resolve()
        .is_relative_to(collection.index.root)
    ):
        raise SceneQueryError(f"{target} is inside the indexed folder. Choose one outside it.")
    return target


def export_maps(
    collection: Collection,
    folder: StrPath,
    concepts: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write a GeoTIFF of each image: a pixel for each patch, a band in percent for each sum."""
    target, catalogue = maps_folder(folder, collection), collection.catalogue
    sums: list[tuple[str, ...]] = (
        [(n,) for n in collection.featured]
        if concepts is None
        else parse_sums(concepts, collection.lexicon)
    )
    names, written = catalogue.names(np.arange(len(catalogue))), []
    for name, own in groupby(range(len(names)), lambda row: split_tile(names[row])[0]):
        rows = np.array(list(own))
        written.append(path := target / f"{name}.map.tif")
        with replacing(path) as draft:
            _write_map(draft, collection, str(collection.folder / name), rows, sums)
        progress("Writing maps", rows[-1] + 1, len(names))
    return written


def _write_map(
    path: Path, collection: Collection, source: str, rows: np.ndarray, sums: list[tuple[str, ...]]
) -> None:
    import rasterio

    grid, boxes = collection.model.extractor.grid, np.array(collection.catalogue.boxes(rows))
    size = (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    counts = np.rint(size / boxes[:, 2:].mean(axis=0)).astype(int)
    bands = np.full((len(sums), counts[1], grid, counts[0], grid), NODATA, np.uint8)
    for some in np.array_split(np.arange(len(rows)), -(-len(rows) // 500)):
        digests = collection.catalogue.digests_of(rows[some])
        across, down = np.rint(boxes[some, :2] * counts / size).astype(int).T
        empty = collection.concept(BLANK).maps(digests) == 255
        for band, names in zip(bands, sums, strict=True):
            levels = sum(part.maps(digests).astype(int) for part in collection.parts(names))
            percent = np.rint(np.minimum(levels, 255) / 2.55)
            percent[empty & (BLANK not in names)] = NODATA
            band[down, :, across] = percent.reshape(-1, grid, grid)
    placement, scale = placement_of(source), rasterio.Affine.scale(*(size / counts / grid))
    where = {"crs": placement.crs, "transform": placement.transform * scale} if placement else {}
    width, height = (counts * grid).tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        options = {"nodata": NODATA, "compress": "deflate", "photometric": "minisblack"}
        with rasterio.open(
            path, "w", "GTiff", width, height, len(sums), dtype="uint8", **where, **options
        ) as file:
            file.write(bands.reshape(len(sums), height, width))
            file.descriptions = [" + ".join(names) for names in sums]
