"""Paintings as a dataset of patch labels."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.teaching.paintings import Painting

MISSING = "missing.txt"


def export_paintings(
    concept: str, paintings: Sequence[Painting], index: IndexedFolder, target: Path
) -> Path:
    if not paintings:
        raise SceneQueryError(f"There are no paintings of {concept!r} to export.")
    sources = {painting: path for painting in paintings if (path := _file_of(painting, index))}
    if not sources:
        raise SceneQueryError(
            f"Every painted image has moved or changed, such as {paintings[0].path}. Export from "
            "a folder that holds them."
        )
    (target / "images").mkdir(parents=True)
    table: list[Sequence[object]] = [("image", "row", "column", "concept")]
    for painting, source in sources.items():
        name = f"{painting.digest.hex()[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', source.name)[-80:]}"
        if split_tile(source)[1]:
            from scenequery.pipeline.photos.decoding import save_tile

            save_tile(str(source), target / "images" / (name := f"{name}.png"))
        else:
            shutil.copyfile(source, target / "images" / name)
        grid = round(len(painting.patches) ** 0.5)
        for patch, shown in enumerate(painting.mask):
            table.append((name, *divmod(patch, grid), concept if shown else "background"))
    with (target / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, table)
    if missing := [painting.path for painting in paintings if painting not in sources]:
        (target / MISSING).write_bytes(os.fsencode("".join(f"{path}\n" for path in missing)))
    return target


def _file_of(painting: Painting, index: IndexedFolder) -> Path | None:
    for path in [*index.paths(index.catalogue.rows_of(painting.digest)), painting.path]:
        if Path(split_tile(path)[0]).is_file() and index.locate(path)[1] == painting.digest:
            return Path(path)
    return None
