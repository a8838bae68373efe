"""Pretrained weights: found, downloaded and checked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from scenequery.errors import SceneQueryError

FOLDER_VARIABLE = "SCENEQUERY_WEIGHTS"
FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A repository on the Hugging Face hub at one commit, and the SHA-256 of its weights."""

    repository: str
    revision: str
    sha256: str


def load_weights(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Read a checkpoint's weights, from the user's folder if one is named."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        candidates = sorted(Path(folder).rglob("*.safetensors"))
    else:
        try:
            candidates = [download(checkpoint.repository, checkpoint.revision, FILE_NAME)]
        except SceneQueryError as error:
            raise SceneQueryError(
                f"{error} {_remedy(checkpoint)} "
                "Models trained with --preset classic need no download."
            ) from error
    for path in candidates:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == checkpoint.sha256:
                return load_file(path)
    raise SceneQueryError(
        f"{folder or candidates[0]} does not hold the weights of {checkpoint.repository} "
        f"(SHA-256 {checkpoint.sha256}). {_remedy(checkpoint)}"
    )


def download(repository: str, revision: str, file_name: str) -> Path:
    """One file of a hub repository. The files of one revision share a folder.

    `revision` is a full commit hash, which lets a cached file be used without asking the hub.
    """
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # In case it was imported before we were.
    try:
        return Path(hf_hub_download(repository, file_name, revision=revision))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SceneQueryError(
            f"Could not download {repository} ({type(error).__name__}). "
            f"Its {file_name} is needed once."
        ) from error


def _remedy(checkpoint: Checkpoint) -> str:
    return (
        f"Save https://huggingface.co/{checkpoint.repository}/resolve/{checkpoint.revision}/"
        f"{FILE_NAME} in a folder and set {FOLDER_VARIABLE} to that folder."
    )
