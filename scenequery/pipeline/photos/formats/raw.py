"""Camera RAW files, read from the preview that the camera made where there is one."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, BinaryIO, cast

from PIL import Image

from scenequery.errors import UnreadableImageError
from scenequery.pipeline.photos.companions import RAW_SUFFIXES
from scenequery.pipeline.photos.formats.bitmaps import read_bitmap
from scenequery.pipeline.photos.frames import Frame, reduced
from scenequery.pipeline.photos.opening import Size, check_size, first_bytes, turned, turned_size

if TYPE_CHECKING:
    from rawpy import RawPy
    from tifffile import TiffPage

_SIGNATURE = re.compile(
    rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
    re.DOTALL,
)
_SENSOR_PHOTOMETRICS = (32803, 34892)
_ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
_SRGB_CURVE = (2.4, 12.92)
_BLOWN_OUT = 1e-4  # The share of pixels that developing may clip; LibRaw's 1% overexposes.
MIN_PREVIEW = 240
"""The shorter side of a preview that is always good enough. Smaller ones are mere icons."""


def is_raw(file: IO[bytes], page: "TiffPage | None") -> bool:
    """`page` is the file's first if it is a TIFF, as most RAW files are."""
    if _SIGNATURE.match(first_bytes(file, 16)):
        return True
    if page is None:
        return False
    if "DNGVersion" in page.tags or str(getattr(file, "name", "")).lower().endswith(RAW_SUFFIXES):
        return True
    pages = [page, *(page.pages or ())] if "Make" in page.tags else []
    return any(each.aspage().photometric in _SENSOR_PHOTOMETRICS for each in pages)


def raw_size(file: IO[bytes]) -> Size:
    with _opened(file) as raw:
        sizes = raw.sizes
        # Intel Macs have only older releases of rawpy, which may not report the camera's crop.
        size = (
            getattr(sizes, "crop_width", 0) or sizes.width,
            getattr(sizes, "crop_height", 0) or sizes.height,
        )
        return turned_size(size, _ORIENTATION_OF_FLIP[sizes.flip])


def read_raw(file: IO[bytes], side: int, max_megapixels: float) -> Frame:
    with _opened(file) as raw:
        check_size((raw.sizes.width, raw.sizes.height), max_megapixels)
        frame = _preview(raw, side, max_megapixels)
        if frame is None or min(frame.image.size) < min(side, MIN_PREVIEW):
            is_large = min(raw.sizes.width, raw.sizes.height) >= 4 * side
            developed = raw.postprocess(
                half_size=is_large,
                use_camera_wb=True,
                gamma=_SRGB_CURVE,
                auto_bright_thr=_BLOWN_OUT,
            )
            frame = Frame(reduced(Image.fromarray(developed), "RGB", 1, side))
    return Frame(frame.image, frame.to_srgb, reinterpreted=True)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator["RawPy"]:
    import rawpy

    file.seek(0)
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(cast(BinaryIO, file))
            yield raw
    except rawpy.LibRawUnsufficientMemoryError as error:
        raise MemoryError from error
    except rawpy.LibRawError as error:
        raise UnreadableImageError("a damaged RAW file, or one from an unknown camera") from error


def _preview(raw: "RawPy", side: int, max_megapixels: float) -> Frame | None:
    import rawpy

    try:
        preview = raw.extract_thumb().data
        if isinstance(preview, bytes):
            frame = read_bitmap(io.BytesIO(preview), side, max_megapixels, orientation=1)
        else:
            frame = Frame(reduced(Image.fromarray(preview.squeeze()), "RGB", 1, side))
    except (rawpy.LibRawNonFatalError, OSError):  # None, or a damaged one: the sensor may still do.
        return None
    width, height = frame.image.size
    if (width - height) * (raw.sizes.width - raw.sizes.height) < 0:  # It was stored upright.
        return frame
    return Frame(turned(frame.image, _ORIENTATION_OF_FLIP[raw.sizes.flip]), frame.to_srgb)
