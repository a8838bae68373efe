"""Choosing among photos that have no labels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import PhotosConfig
from scenequery.pipeline.photos.listing import content_digest, list_files
from scenequery.retrieval.estimates import even_sample

MOST_DIGESTED = 20_000


def photo_paths(folders: Sequence[PhotosConfig]) -> list[Path]:
    """Each content once. Choosing by digest keeps the choice when `most` grows or names change."""
    chosen: dict[bytes, Path] = {}
    for folder in folders:
        if not folder.path.is_dir():
            raise SceneQueryError(f"There is no folder {folder.path}.")
        names, found = sorted(list_files(folder.path).names), {}
        for row in even_sample(len(names), max(folder.most, MOST_DIGESTED)):
            with suppress(OSError):  # It is only a sample.
                found[content_digest(folder.path / names[row])] = folder.path / names[row]
        if not found:
            raise SceneQueryError(f"{folder.path} holds no images.")
        chosen |= sorted(found.items())[: folder.most]
    return list(chosen.values())
