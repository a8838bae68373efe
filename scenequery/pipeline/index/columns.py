"""The cache of columns: some numbers for each image of a catalogue, computed when first asked for.

A column outlives its catalogue. When the folder changes, only new contents are computed.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from scenequery.pipeline.index.array_files import Arrays, load_arrays, save_arrays
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.workers import Progress, map_in_batches

Compute = Callable[[list[bytes]], Sequence[Arrays]]
"""Digests to one set of arrays for each column that was asked for, a row for each digest."""


class ColumnKey(NamedTuple):
    """A column takes the place of one with the same `name` and another `version`."""

    name: str
    version: str


def columns(
    catalogue: Catalogue, keys: Sequence[ColumnKey], compute: Compute, progress: Progress
) -> list[Arrays]:
    """Several columns at once, since reading the records costs more than computing them."""
    saved = [_saved(catalogue, key) for key in keys]
    if all(arrays and arrays["revision"][0] == catalogue.revision for arrays in saved):
        return [_values(arrays) for arrays in saved]
    places = [_places(catalogue, arrays) for arrays in saved]
    missing = np.flatnonzero(np.any(np.less(places, 0), axis=0))
    parts = map_in_batches(
        lambda rows: compute(catalogue.digests_of(rows)), missing, "Reading the index", progress
    )
    filled = []
    for number, (key, arrays, old_rows) in enumerate(zip(keys, saved, places, strict=True)):
        column = {name: values[old_rows] for name, values in _values(arrays).items()}
        for name in parts[0][number] if parts else ():
            new = np.concatenate([part[number][name] for part in parts])
            column.setdefault(name, new)[missing] = new
        _save(catalogue, key, column)
        filled.append(column)
    return filled


def _path(catalogue: Catalogue, key: ColumnKey) -> Path:
    return catalogue.path.with_name(f"c{xxhash.xxh3_128_hexdigest(os.fsencode(key.name))}.column")


def _version(catalogue: Catalogue, key: ColumnKey) -> np.ndarray:
    return np.frombuffer(f"{key.version} {catalogue.generation}".encode(), np.uint8)


def _saved(catalogue: Catalogue, key: ColumnKey) -> Arrays:
    arrays = load_arrays(_path(catalogue, key))
    return arrays if arrays and np.array_equal(arrays["version"], _version(catalogue, key)) else {}


def _save(catalogue: Catalogue, key: ColumnKey, column: Arrays) -> None:
    about = {
        "version": _version(catalogue, key),
        "revision": np.array([catalogue.revision]),
        "contents": catalogue.content_keys,
    }
    with suppress(OSError):  # A column that cannot be kept only costs time.
        save_arrays(_path(catalogue, key), about | column)


def _values(arrays: Arrays) -> Arrays:
    return {
        n: values for n, values in arrays.items() if n not in ("version", "revision", "contents")
    }


def _places(catalogue: Catalogue, arrays: Arrays) -> np.ndarray:
    """The row of each of the catalogue's contents in a saved column, or -1."""
    if not arrays:
        return np.full(len(catalogue), -1)
    wanted, held = catalogue.content_keys, arrays["contents"]
    # Sorted needles stay in the processor's cache, which is several times faster.
    needles, order, places = wanted.argsort(), held.argsort(), np.empty(len(wanted), np.intp)
    places[needles] = order[np.searchsorted(held[order], wanted[needles]).clip(max=len(held) - 1)]
    return np.where(held[places] == wanted, places, -1)
