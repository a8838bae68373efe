"""A listing holds each photo once, and nothing that only lies beside the photos."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from scenequery.errors import SceneQueryError
from scenequery.pipeline.photos import listing
from scenequery.pipeline.photos.listing import exclusion, is_unchanged, list_files


def touch(folder, *names):
    for size, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bytes(size))


def names(found):
    return sorted(name.replace(os.sep, "/") for name in found.names)


@pytest.mark.parametrize(
    "companion",
    [
        "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg",
        "#recycle/deleted.jpg",
        "trip/#snapshot/monday/a.jpg",
        "@Recycle/a.jpg",
        "$Recycle.Bin/S-1-5/$R1.JPG",
        "__MACOSX/a.jpg",
        "Catalog Previews.lrdata/0/a.jpg",
        "Catalog Smart Previews.lrdata/0/a.dng",
        "Photos Library.photoslibrary/resources/derivatives/A/a.jpeg",
        "iPhoto Library.photolibrary/Thumbnails/a.jpg",
        "iPhoto Library/Modified/a.jpg",
        "Work.cocatalog/Cache/a.jpg",
        "Capture/CaptureOne/Cache/a.jpg",
        "a.CR2",
    ],
)
def test_companions_are_passed_over_and_counted(tmp_path, companion):
    touch(tmp_path, "a.jpg", companion)
    found = list_files(tmp_path)
    assert (names(found), found.passed_over, found.counted_all) == (["a.jpg"], 1, True)


def test_originals_and_ordinary_folders_stay(tmp_path):
    photos = [
        *("P.photoslibrary/originals/A/a.jpeg", "I.photolibrary/Masters/a.jpg"),
        *("W.cocatalog/Originals/a.nef", "CaptureOne/a.jpg", "Cache/a.jpg", "Trash/a.jpg"),
        *("Recycler/a.jpg", "resources/a.jpg", "thumbs/a.jpg", "@home/a.jpg", "#1/a.jpg"),
    ]
    touch(tmp_path, *photos)
    assert (names(found := list_files(tmp_path)), found.passed_over) == (sorted(photos), 0)


def test_trash_beside_a_capture_one_session_is_passed_over(tmp_path):
    touch(tmp_path, "Shoot.cosessiondb", "Trash/a.jpg", "Capture/b.jpg")
    assert names(list_files(tmp_path)) == ["Capture/b.jpg"]


def test_a_folder_that_is_named_is_searched(tmp_path):
    library = tmp_path / "P.photoslibrary"
    touch(tmp_path, "#recycle/old/a.jpg")
    touch(library, "originals/b.jpg", "resources/derivatives/c.jpg")
    assert names(list_files(tmp_path / "#recycle")) == ["old/a.jpg"]
    assert names(list_files(library)) == ["originals/b.jpg"]
    assert names(list_files(library / "resources")) == ["derivatives/c.jpg"]


def test_counting_stops_in_a_huge_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_COUNTED_ENTRIES", 10)
    touch(tmp_path, *(f"@eaDir/{number}.jpg" for number in range(30)))
    found = list_files(tmp_path)
    assert 10 <= found.passed_over < 30 and not found.counted_all


def test_a_pair_is_listed_once(tmp_path):
    kept = ["a.JPG", "b.heic", "c.nef", "c.png", "other/a.dng", "p.RAW-01.COVER.jpg"]
    touch(tmp_path, "a.dng", "b.ARW", "p.RAW-02.ORIGINAL.dng", *kept)
    found = list_files(tmp_path)
    assert (names(found), found.passed_over) == (kept, 3)
    assert all(map(is_unchanged, (tmp_path / name for name in found.names), found.stamps))
    assert "a.dng" in list_files(tmp_path, exclude=["*.JPG"]).names


TREE = ["#1/e.jpg", "a.jpg", "old/b.png", "old/deep/c.jpg", "older/a.jpg", "trip/old/d.jpg"]


@pytest.mark.parametrize(
    ("globs", "gone"),
    [
        ([], []),
        (["old"], ["old/b.png", "old/deep/c.jpg", "trip/old/d.jpg"]),
        (["old/"], ["old/b.png", "old/deep/c.jpg", "trip/old/d.jpg"]),
        (["/old"], ["old/b.png", "old/deep/c.jpg"]),
        (["./old/"], ["old/b.png", "old/deep/c.jpg"]),
        (["old/*"], ["old/b.png", "old/deep/c.jpg"]),
        (["a.jpg"], ["a.jpg", "older/a.jpg"]),
        (["a.jpg/"], []),
        (["*.png", "trip/**/d.*"], ["old/b.png", "trip/old/d.jpg"]),
        (["*/[ab].*"], ["old/b.png", "older/a.jpg"]),
        (["#1"], ["#1/e.jpg"]),
        ("deep", ["old/deep/c.jpg"]),
        (["a.jpg", "!/a.jpg"], ["older/a.jpg"]),
        (["/old", "!c.jpg"], ["old/b.png", "old/deep/c.jpg"]),
    ],
)
def test_the_walk_and_the_filter_exclude_alike(tmp_path, globs, gone):
    touch(tmp_path, *TREE)
    is_excluded = exclusion(globs)
    assert [name for name in TREE if is_excluded(name.replace("/", os.sep))] == gone
    assert names(list_files(tmp_path, exclude=globs)) == sorted(set(TREE) - set(gone))


def test_a_bad_glob_is_refused():
    with pytest.raises(SceneQueryError, match="glob"):
        exclusion(["[z-a]"])


def test_stamps_keep_the_values_that_indexes_hold(tmp_path):
    touch(tmp_path, "a.jpg")
    status = (tmp_path / "a.jpg").stat()
    expected = hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    assert list(list_files(tmp_path).stamps) == [expected]


def test_an_entry_without_a_change_time_gets_the_files_stamp(tmp_path, monkeypatch):
    """As on Windows under Python 3.12.0 to 3.12.2."""

    class Entry:
        def __init__(self, entry):
            self.entry = entry

        def __getattr__(self, name):
            return getattr(self.entry, name)

        def stat(self):
            true = self.entry.stat()
            return SimpleNamespace(
                st_size=true.st_size, st_mtime_ns=true.st_mtime_ns, st_ctime_ns=0
            )

    @contextmanager
    def scandir(path, real=os.scandir):
        with real(path) as entries:
            yield map(Entry, entries)

    touch(tmp_path, "a.jpg")
    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", scandir)
        (stamp,) = list_files(tmp_path).stamps
    assert is_unchanged(tmp_path / "a.jpg", stamp)
