"""Where a georeferenced image lies. Without the extra `geo`, none is."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from scenequery.pipeline.photos.formats.rasters import first_page, is_map
from scenequery.pipeline.photos.formats.windows import open_raster
from scenequery.pipeline.photos.listing import stamp_of
from scenequery.pipeline.photos.tiles import Box


@dataclass(frozen=True)
class Placement:
    """`transform` goes from pixels to coordinates in `crs`."""

    crs: Any
    transform: Any
    whole: Box

    def outline(self, box: Box | None) -> list[tuple[float, float]]:
        """A closed ring of longitudes and latitudes, anticlockwise as GeoJSON has it."""
        x, y, width, height = box or self.whole
        ring = [(x, y), (x, y + height), (x + width, y + height), (x + width, y), (x, y)]
        points = self._on_earth(ring if self.transform.determinant < 0 else ring[::-1])
        # Across the date line it runs past 180, and not the long way round.
        if self.crs.is_projected and max(points)[0] - min(points)[0] > 340:
            return [(east % 360, north) for east, north in points]
        return points

    def centre(self, box: Box | None) -> tuple[float, float]:
        x, y, width, height = box or self.whole
        return self._on_earth([(x + width / 2, y + height / 2)])[0]

    def _on_earth(self, pixels: list[Any]) -> list[tuple[float, float]]:
        from rasterio import transform, warp

        columns, rows = zip(*pixels, strict=True)
        east, north = transform.xy(self.transform, rows, columns, offset="ul")
        return list(zip(*warp.transform(self.crs, "EPSG:4326", east, north), strict=True))


def placement_of(path: str) -> Placement | None:
    if (
        not path.lower().endswith((".tif", ".tiff"))
        or not find_spec("rasterio")
        or not os.path.isfile(path)
    ):
        return None
    return _placement(path, stamp_of(os.stat(path)))


def needs_extra(path: str) -> bool:
    """Whether a file is georeferenced, and only the lack of rasterio hides where it lies."""
    if not path.lower().endswith((".tif", ".tiff")) or find_spec("rasterio"):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return (page := first_page(file)) is not None and is_map(page)
    return False


@lru_cache(maxsize=16)
def _placement(path: str, stamp: int) -> Placement | None:
    from rasterio.errors import RasterioError

    try:
        with open_raster(path) as dataset:
            crs, whole = dataset.crs, Box(0, 0, dataset.width, dataset.height)
            known = (
                crs
                and (crs.is_geographic or crs.is_projected)
                and not dataset.transform.is_identity
            )
            return Placement(crs, dataset.transform, whole) if known else None
    except RasterioError:
        return None
