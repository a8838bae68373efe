"""A model's file: named arrays in safetensors, with a JSON description and a checksum of both."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scenequery.errors import SceneQueryError
from scenequery.retrieval.calibrated.calibration import NO_REGIONS, UNRECORDED

FORMAT = 2

Arrays = dict[str, np.ndarray]
Groups = dict[str, Arrays]


def serialise(description: dict[str, Any], groups: Groups) -> bytes:
    arrays = {
        f"{group}/{name}": np.ascontiguousarray(array)
        for group, members in groups.items()
        for name, array in members.items()
    }
    digest = checksum(arrays, json.dumps(description))
    # One entry, because safetensors writes several in no fixed order.
    header = json.dumps({"format": FORMAT, "checksum": digest, "model": description})
    return save(arrays, {"scenequery": header})


def read_model_file(path: Path) -> tuple[dict[str, Any], Groups]:
    if not path.is_file():
        raise SceneQueryError(
            f"There is no model file at {path}. `scenequery train` makes one, and the built-in "
            "models are fast and accurate."
        )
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
        if header["checksum"] != checksum(arrays, json.dumps(header["model"])):
            raise damaged
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise damaged from None
    groups: Groups = {}
    for name, array in arrays.items():
        group, _, member = name.partition("/")
        groups.setdefault(group, {})[member] = array
    return (
        _from_format_1(header["model"], groups)
        if header["format"] == 1
        else (header["model"], groups)
    )


def checksum(arrays: Arrays, text: str) -> str:
    digest = xxhash.xxh3_64(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _from_format_1(description: dict[str, Any], groups: Groups) -> tuple[dict[str, Any], Groups]:
    concepts, calibration = description["concepts"], groups["calibration"]
    detail = np.full(calibration["truth"].shape, UNRECORDED, np.int32)
    calibration |= {"detail": detail, "regions": NO_REGIONS}
    return description | {"featured": concepts, "measured": concepts, "synonyms": {}}, groups
