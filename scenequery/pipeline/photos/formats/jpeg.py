"""JPEGs that hold their whole picture but lack the marker that ends the file."""

import io
import re

from PIL import Image, ImageFile

_END = b"\xff\xd9"
# The decoder reads up to eight bytes ahead of what it needs.
_LOOKAHEAD = bytes(16)
_NOISE = bytes(range(1, 255))
# The header of a one-component scan that brings a range of AC coefficients to full precision.
_FINAL_AC_SCAN = re.compile(rb"\xff\xda\x00\x08\x01..([\x01-\x3f])(.)[\x00\x10]", re.DOTALL)


def with_ending(content: bytes) -> ImageFile.ImageFile:
    """Open a JPEG that ends early, such that it loads only if none of its picture is missing.

    An end marker alone would not do: the decoder would then paint what is missing grey.
    """
    header = _open(content)
    if not header.info.get("progressive"):
        return _open(content + _LOOKAHEAD)
    return _open(content + _END) if _has_every_scan(content, len(header.getbands())) else header


def _has_every_scan(content: bytes, components: int) -> bool:
    scans = _FINAL_AC_SCAN.findall(content)
    if sum(ord(last) - ord(first) + 1 for first, last in scans) < 63 * components:
        return False
    # If the last scan is whole, nothing that follows it is taken for part of it.
    return _open(content + _END).tobytes() == _open(content + _NOISE + _END).tobytes()


def _open(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=["JPEG"])
