"""One tile of an image. A large TIFF is read by windows, and anything else once and whole."""

import os
import threading
import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from typing import IO, Any

import numpy as np

from scenequery.errors import GEO_EXTRA, UnreadableImageError
from scenequery.pipeline.photos.formats import rasters, raw
from scenequery.pipeline.photos.formats.dispatch import frame_size, read_frame
from scenequery.pipeline.photos.formats.samples import as_image, white_level
from scenequery.pipeline.photos.frames import Frame, reduced
from scenequery.pipeline.photos.listing import stamp_of
from scenequery.pipeline.photos.opening import Size, reading
from scenequery.pipeline.photos.tiles import Box

GDAL_CACHE_MEGABYTES = 256
WINDOWS_FROM_MEGAPIXELS = 25
FULL_SIZE = 1 << 30

_one_at_a_time = threading.Lock()


def read_tile(path: str, box: Box, side: int, max_megapixels: float) -> Frame:
    with reading(path) as file, _one_at_a_time:
        scene = _scene(path, stamp_of(os.fstat(file.fileno())), max_megapixels)
        if isinstance(scene, _Raster):
            return scene.window(box, side)
        corners = box.x, box.y, box.x + box.width, box.y + box.height
        size = frame_size(file, np.inf)  # A RAW file's preview may be smaller.
        scaled = np.rint(np.multiply(corners, np.tile(np.divide(scene.image.size, size), 2)))
        return replace(scene, image=scene.image.crop(tuple(scaled.tolist())))


def tiled_size(path: str, max_megapixels: float) -> Size:
    """The pixel limit is for what has to be held whole."""
    with reading(path) as file:
        if _has_windows(file):
            return frame_size(file, np.inf)
        try:
            return frame_size(file, max_megapixels)
        except UnreadableImageError as error:
            if rasters.first_page(file) is None or find_spec("rasterio"):
                raise
            raise UnreadableImageError(f"{error}; or read it by windows with {GEO_EXTRA}") from None


def open_raster(path: str) -> Any:
    import rasterio

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        # So that no name is taken for an address, and no file for a list of others to fetch.
        return rasterio.open(os.path.abspath(path), driver="GTiff")


@dataclass(frozen=True)
class _Raster:
    """`bands` count from 1. `white` holds for the whole scene, so that its tiles match."""

    dataset: Any
    bands: list[int]
    white: float

    def window(self, box: Box, side: int) -> Frame:
        colours, valid = _read(self.dataset, self.bands, box)
        if valid.all():
            return Frame(reduced(as_image(colours, self.white), "RGB", 1, side))
        return Frame(reduced(as_image(colours, self.white, valid * np.uint8(255)), "RGBa", 1, side))


def _read(dataset: Any, bands: list[int], box: Box) -> tuple[np.ndarray, np.ndarray]:
    import rasterio

    window = rasterio.windows.Window(*box)
    with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_MEGABYTES << 20), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NodataShadowWarning)
        colours = np.moveaxis(dataset.read(bands, window=window), 0, -1)
        valid = dataset.read_masks(bands, window=window).any(axis=0)
    return colours, valid & np.isfinite(colours).all(axis=-1)


@lru_cache(maxsize=2)
def _scene(path: str, stamp: int, max_megapixels: float) -> _Raster | Frame:
    with reading(path) as file:
        if not _has_windows(file) or (page := rasters.first_page(file)) is None:
            return read_frame(file, FULL_SIZE, max_megapixels)
        dataset, bands = open_raster(path), [band + 1 for band in rasters.colour_bands(page)]
    lefts, tops = (np.linspace(0, max(n - 64, 0), 8).astype(int) for n in dataset.shape[::-1])
    samples = [_read(dataset, bands, Box(x, y, 64, 64)) for y in tops for x in lefts]
    values = np.concatenate([colours[valid] for colours, valid in samples])
    return _Raster(dataset, bands, white_level(values, measured=True))


def _has_windows(file: IO[bytes]) -> bool:
    page = rasters.first_page(file)
    if page is None or raw.is_raw(file, page) or not rasters.can_read(page):
        return False
    plain = not page.iccprofile and page.tags.valueof("Orientation", 1) == 1
    large = page.imagewidth * page.imagelength > WINDOWS_FROM_MEGAPIXELS * 1e6
    return plain and large and find_spec("rasterio") is not None
