"""Paintings as a dataset of patch labels."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.pipeline.index.folder import IndexedFolder
from scenequery.pipeline.photos.tiles import split_tile
from scenequery.pipeline.spreadsheet import write_csv
from scenequery.pipeline.teaching.paintings import Painting


def export_paintings(
    concept: str, paintings: Sequence[Painting], index: IndexedFolder, target: Path
) -> Path:
    if not paintings:
        raise SceneQueryError(f"There are no paintings of {concept!r} to export.")
    sources = [_file_of(painting, index) for painting in paintings]
    (target / "images").mkdir(parents=True)
    table: list[Sequence[object]] = [("image", "row", "column", "concept")]
    for painting, source in zip(paintings, sources, strict=True):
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
    return target


def _file_of(painting: Painting, index: IndexedFolder) -> Path:
    for path in [*index.paths(index.catalogue.rows_of(painting.digest)), painting.path]:
        if Path(split_tile(path)[0]).is_file() and index.locate(path)[1] == painting.digest:
            return Path(path)
    raise SceneQueryError(
        f"The painted image {painting.path} has moved or changed. Export from a folder that "
        "holds it."
    )
