import json
import shutil
import subprocess
from datetime import UTC, datetime

import pillow_heif
import pytest
from PIL import ExifTags, Image

from scenequery.pipeline.photos.companions import sidecar_of
from scenequery.pipeline.photos.metadata import Metadata, read_metadata

NOON = int(datetime(2021, 6, 30, 12, tzinfo=UTC).timestamp())
SOUTH_WEST = {1: "S", 2: (33.0, 27.0, 0.0), 3: "W", 4: (70.0, 39.0, 36.0)}


def photo(path, taken=None, gps=None, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.DateTime] = (
        orientation,
        "2025:01:01 00:00:00",
    )
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken} if taken else {}
    exif[ExifTags.IFD.GPSInfo] = gps or {}
    image = Image.new("RGB", (64, 48))
    if path.suffix == ".heic":
        pillow_heif.from_pillow(image).save(path, exif=exif.tobytes())
    else:
        image.save(path, exif=exif.tobytes())
    return str(path)


@pytest.mark.parametrize("suffix", ["jpg", "heic", "png", "webp", "tif"])
def test_time_and_a_south_western_position(tmp_path, suffix):
    found = read_metadata(photo(tmp_path / f"a.{suffix}", "2021:06:30 12:00:00", SOUTH_WEST))
    assert found == pytest.approx(Metadata(NOON, -33.45, -70.66, 64, 48))


@pytest.mark.parametrize(
    "taken", [None, "0000:00:00 00:00:00", "    :  :     :  :  ", "2021:13:40 00:00:00"]
)
def test_what_is_missing_or_zeroed_is_unknown(tmp_path, taken):
    nowhere = {1: "N", 2: (0.0, 0.0, 0.0), 3: "E", 4: (0.0, 0.0, 0.0)}
    assert read_metadata(photo(tmp_path / "a.jpg", taken, nowhere, 6)) == Metadata(
        width=48, height=64
    )


@pytest.mark.parametrize(
    "content", ["", "[]", '{"geoData": 3}', '{"photoTakenTime": {"timestamp": "x"}}']
)
def test_a_sidecar_that_says_nothing_changes_nothing(tmp_path, content):
    (sidecar := tmp_path / "a.json").write_text(content)
    assert read_metadata(photo(tmp_path / "a.jpg"), str(sidecar)) == Metadata(width=64, height=48)


def test_the_photos_own_word_comes_before_its_sidecars(tmp_path):
    content = {"photoTakenTime": {"timestamp": "1"}, "geoData": {"latitude": 1.5, "longitude": 2.5}}
    (sidecar := tmp_path / "a.json").write_text(json.dumps(content))
    assert read_metadata(photo(tmp_path / "a.jpg", "2021:06:30 12:00:00"), str(sidecar))[:3] == (
        NOON,
        1.5,
        2.5,
    )


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        (
            "PXL_20230815_123456789.PORTRAIT.jpg",
            "PXL_20230815_123456789.PORTRAIT.jpg.supplement.json",
        ),
    ],
)
def test_takeouts_names(name, sidecar):
    assert sidecar_of(name, {sidecar, "b.jpg.json", "a.jpg(2).json"}) == sidecar


def test_real_photos_agree_with_exiftool(data):
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not on PATH")
    paths = [*data.glob("located/*.jpg"), *data.glob("formats/**/*.hei[cf]")]
    command = ["exiftool", "-json", "-n", "-EXIF:DateTimeOriginal", "-Composite:GPSL*itude", *paths]
    entries = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert sum("GPSLatitude" in entry for entry in entries) >= 4
    for entry in entries:
        found = read_metadata(entry["SourceFile"])
        taken = found.taken and datetime.fromtimestamp(found.taken, UTC).strftime(
            "%Y:%m:%d %H:%M:%S"
        )
        assert taken == entry.get("DateTimeOriginal")
        assert found[1:3] == pytest.approx((entry.get("GPSLatitude"), entry.get("GPSLongitude")))
