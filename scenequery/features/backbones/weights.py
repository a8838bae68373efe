"""Pretrained weights: found, downloaded and checked."""

import hashlib
import os
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from scenequery.errors import SceneQueryError

FOLDER_VARIABLE = "SCENEQUERY_WEIGHTS"
FILE_NAME = "model.safetensors"


def load_weights(repository: str, sha256: str) -> dict[str, np.ndarray]:
    """Read a hub repository's weights, from the user's folder if one is named."""
    folder = os.environ.get(FOLDER_VARIABLE)
    candidates = sorted(Path(folder).rglob("*.safetensors")) if folder else [_download(repository)]
    for path in candidates:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == sha256:
                return load_file(path)
    raise SceneQueryError(
        f"{folder or candidates[0]} does not hold the weights of {repository} (SHA-256 {sha256}). "
        + _remedy(repository)
    )


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SceneQueryError(
            f"Could not download {repository} ({type(error).__name__}). It is needed once. "
            f"{_remedy(repository)} Models trained with --preset classic need no download."
        ) from error


def _remedy(repository: str) -> str:
    return (
        f"Save https://huggingface.co/{repository}/resolve/main/{FILE_NAME} in a folder and set "
        f"{FOLDER_VARIABLE} to that folder."
    )
