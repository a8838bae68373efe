"""Every image's coverages as a table: CSV, GeoJSON or Parquet."""

import json
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from scenequery.errors import GEO_EXTRA, SceneQueryError
from scenequery.files import StrPath, replacing
from scenequery.pipeline.model import BLANK, ModelLike
from scenequery.pipeline.outputs import COVERAGES, FEATURES, PARQUET, output_file
from scenequery.pipeline.photos.tiles import Box, split_tile
from scenequery.pipeline.search.collection import Collection, FolderLike, opened_collection
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.workers import Progress, silent
from scenequery.retrieval.estimates import FULL
from scenequery.retrieval.grammar import parse_sums

BLOCK = 16_384
GEOMETRY = "geometry"
KINDS = {kind.suffix: kind for kind in (COVERAGES, FEATURES, PARQUET)}

Columns = dict[str, Callable[[np.ndarray], np.ndarray]]
"""Each gives its values in some rows. What is not known is NaN or NaT."""
Shape = dict[str, Any]
"""A GeoJSON geometry."""


def export(
    folder: FolderLike,
    output: StrPath | IO[str],
    *,
    concepts: str | Sequence[str] | None = None,
    ranges: bool = False,
    details: bool = False,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    update: bool | None = None,
    progress: Progress = silent,
) -> None:
    """Write every image's estimated coverages in percent, in the format that the suffix names.

    `concepts` are words or sums, as in "dog, tree + grass"; the default is the featured ones.
    `ranges` adds their 90% ranges, and `details` each image's folder, time and position.
    """
    if isinstance(output, str | os.PathLike):
        output = table_file(output)
    collection = opened_collection(folder, model, index, exclude, tile, update, progress)
    if not len(collection):
        raise SceneQueryError(f"There is no readable image to export under {collection.folder}.")
    columns = _columns(collection, concepts, ranges, details, progress)
    if not isinstance(output, Path):
        _write_csv(output, collection, columns)
        return
    with replacing(output) as draft:
        if (suffix := output.suffix.lower()) == PARQUET.suffix:
            _write_parquet(draft, collection, columns, details)
            return
        with draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            (_write_features if suffix == FEATURES.suffix else _write_csv)(
                file, collection, columns
            )


def table_file(path: StrPath) -> Path:
    kind = KINDS.get(Path(path).suffix.lower(), COVERAGES)
    if kind is PARQUET and not find_spec("pyarrow"):
        raise SceneQueryError(f"Parquet needs {GEO_EXTRA}.")
    return output_file(path, kind)


def _columns(
    collection: Collection,
    concepts: str | Sequence[str] | None,
    ranges: bool,
    details: bool,
    progress: Progress,
) -> Columns:
    if concepts is not None:
        sums = parse_sums(concepts, collection.lexicon)
    else:
        sums = [(name,) for name in collection.featured]
        # Blank is a column only where it explains why an image's shares are small.
        if collection.coverage([*sums, (BLANK,)], progress)[-1].max() >= FULL / 100:
            sums = list(dict.fromkeys([*sums, (BLANK,)]))
    shares: Columns = {}
    for names, coverage in zip(sums, collection.coverage(sums, progress), strict=True):
        shares[name := " + ".join(names)] = partial(_percent, coverage, 100 / FULL)
        if ranges:
            belief = collection.belief(collection.parts(names))
            low, high = belief.coverage_range() * (np.nan if belief.obstacle else 1)
            shares |= {
                f"{name}_low": partial(_percent, low, 1),
                f"{name}_high": partial(_percent, high, 1),
            }

    def files(rows: np.ndarray) -> np.ndarray:
        paths = collection.paths(rows)
        return np.array(
            [split_tile(p)[0] for p in paths] if collection.index.tile else paths, object
        )

    about, facts = {"path": files} | _boxes(collection), collection.catalogue.facts
    extra: Columns = {}
    if details:
        folders = np.array([name.rstrip("/") or "." for name in facts.folders], object)
        extra["folder"] = lambda rows: folders[facts.folder[rows]]
        extra |= {name: getattr(facts, name).take for name in ("taken", "latitude", "longitude")}
    foreign = collection.belief(collection.parts(collection.model.featured[:1])).foreign()
    if details or foreign.any():
        extra["foreign"] = foreign.take
    taken = {*about, *extra, GEOMETRY}
    return (
        about
        | {f"{name}_share" if name in taken else name: f for name, f in shares.items()}
        | extra
    )


def _percent(values: np.ndarray, scale: float, rows: np.ndarray) -> np.ndarray:
    return (values[rows].astype(float) * scale).round(2)


def _boxes(collection: Collection) -> Columns:
    if not collection.index.tile:
        return {}
    boxes = np.array(collection.catalogue.boxes(np.arange(len(collection))))
    return {name: column.take for name, column in zip(Box._fields, boxes.T, strict=True)}


def _blocks(collection: Collection) -> Iterator[np.ndarray]:
    return iter(np.array_split(np.arange(len(collection)), -(-len(collection) // BLOCK)))


def _plain_rows(columns: Columns, rows: np.ndarray) -> Iterator[tuple]:
    """With None for what is not known, and times as text."""

    def plain(values: np.ndarray) -> list:
        if values.dtype.kind not in "fM":
            return values.tolist()
        shown = values.astype(str if values.dtype.kind == "M" else float).astype(object)
        return np.where(np.isnan(values), None, shown).tolist()  # type: ignore[call-overload]

    return zip(*(plain(column(rows)) for column in columns.values()), strict=True)


def _write_csv(file: IO[str], collection: Collection, columns: Columns) -> None:
    write_csv(file, [columns])
    for rows in _blocks(collection):
        write_csv(file, _plain_rows(columns, rows))


def _shapes(collection: Collection, rows: np.ndarray) -> Iterator[Shape | None]:
    """A georeferenced image or tile is a polygon, and a photo with a position is a point."""
    from scenequery.pipeline.photos.geography import needs_extra, placement_of

    facts = collection.catalogue.facts
    for row, path in zip(rows, collection.paths(rows), strict=True):
        source, box = split_tile(path)
        if placement := placement_of(source):
            yield {"type": "Polygon", "coordinates": [placement.outline(box)]}
        elif np.isfinite(facts.latitude[row]):
            yield {"type": "Point", "coordinates": [facts.longitude[row], facts.latitude[row]]}
        elif needs_extra(source):
            raise SceneQueryError(f"Finding where {source} lies needs {GEO_EXTRA}.")
        else:
            yield None


def _write_features(file: IO[str], collection: Collection, columns: Columns) -> None:
    separator = "\n"
    file.write('{"type": "FeatureCollection", "generator": "scenequery", "features": [')
    for rows in _blocks(collection):
        for shape, cells in zip(_shapes(collection, rows), _plain_rows(columns, rows), strict=True):
            properties = dict(zip(columns, cells, strict=True))
            feature = {"type": "Feature", "geometry": shape, "properties": properties}
            file.write(separator + json.dumps(feature))
            separator = ",\n"
    file.write("\n]}\n")


def _write_parquet(path: Path, collection: Collection, columns: Columns, located: bool) -> None:
    """If `located`, it is GeoParquet, whose default is longitude and latitude."""
    import pyarrow
    from pyarrow import parquet

    metadata = {"generator": "scenequery export"}
    if located:
        about = {GEOMETRY: {"encoding": "WKB", "geometry_types": []}}
        metadata["geo"] = json.dumps(
            {"version": "1.0.0", "primary_column": GEOMETRY, "columns": about}
        )

    def array(values: np.ndarray) -> Any:
        if values.dtype == object:  # Parquet's text must be valid Unicode.
            return [os.fsencode(text).decode(errors="backslashreplace") for text in values]
        return pyarrow.array(values, from_pandas=True)

    def table(rows: np.ndarray) -> Any:
        content = {name: array(column(rows)) for name, column in columns.items()}
        if located:
            shapes = [shape and _well_known_binary(shape) for shape in _shapes(collection, rows)]
            content[GEOMETRY] = pyarrow.array(shapes, pyarrow.binary())
        return pyarrow.table(content, metadata=metadata)

    with parquet.ParquetWriter(path, table(np.arange(1)).schema) as writer:
        for rows in _blocks(collection):
            writer.write_table(table(rows))


def _well_known_binary(shape: Shape) -> bytes:
    if shape["type"] == "Point":
        return struct.pack("<BI2d", 1, 1, *shape["coordinates"])
    [ring] = shape["coordinates"]
    return struct.pack("<B3I", 1, 3, 1, len(ring)) + np.array(ring, "<f8").tobytes()
