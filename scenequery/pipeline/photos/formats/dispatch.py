"""Which reader a file needs, going by its content."""

from typing import IO

from scenequery.pipeline.photos.formats import bitmaps, rasters, raw
from scenequery.pipeline.photos.formats.samples import is_dim
from scenequery.pipeline.photos.frames import Frame
from scenequery.pipeline.photos.opening import (
    Size,
    check_size,
    open_header,
    orientation_of,
    turned_size,
)


def read_frame(file: IO[bytes], side: int, max_megapixels: float) -> Frame:
    """Decode a file with no more effort than `side` pixels on its shorter side call for."""
    page = rasters.first_page(file)
    if raw.is_raw(file, page):
        return raw.read_raw(file, side, max_megapixels)
    if page is not None and rasters.is_raster(page):
        return rasters.read_raster(page, side, max_megapixels)
    frame = bitmaps.read_bitmap(file, side, max_megapixels)
    # Pillow keeps the high byte of 16 bits, which a sensor of 10 to 14 leaves nearly empty.
    if page is not None and page.bitspersample == 16 and rasters.can_read(page):
        if not page.iccprofile and is_dim(frame.image):
            return rasters.read_raster(page, side, max_megapixels)
    elif bitmaps.is_deep_png(file) and is_dim(frame.image):
        return bitmaps.read_deep_png(file, side, max_megapixels) or frame
    return frame


def frame_size(file: IO[bytes], max_megapixels: float) -> Size:
    """The upright width and height, from the header."""
    page = rasters.first_page(file)
    if raw.is_raw(file, page):
        size = raw.raw_size(file)
    elif page is not None:
        size = rasters.raster_size(page)
    else:
        image = open_header(file, max_megapixels)
        size = turned_size(image.size, orientation_of(image))
    check_size(size, max_megapixels)
    return size
