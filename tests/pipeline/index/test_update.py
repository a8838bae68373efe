import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from scenes import write_photos

import scenequery
from scenequery import SceneQueryError
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.index import update


def shares(folder, model, **options):
    answer = scenequery.search(folder, "sky 0-100%", model=model, **options)
    return {os.path.relpath(match.path, folder): match.coverage["sky"] for match in answer}


def counts(folder, model, **options):
    report = scenequery.index(folder, model=model, **options)
    return report.indexed, report.reused, len(report.skipped)


def test_nothing_is_computed_twice_or_written_among_the_photos(photos, model):
    before = sorted(photos.rglob("*"))
    assert counts(photos, model) == (12, 0, 0)
    assert counts(photos, model) == (0, 12, 0)
    assert sorted(photos.rglob("*")) == before


def test_moved_renamed_and_copied_files_are_not_computed_again(photos, model):
    before = shares(photos, model)
    moved = photos.rename(photos.with_name("moved"))
    (moved / "deep").mkdir()
    (moved / "000.jpg").rename(moved / "deep/new.JPG")
    shutil.copy(moved / "001.jpg", moved / "copy.jpg")
    assert counts(moved, model) == (0, 13, 0)
    after = shares(moved, model)
    assert (after["deep/new.JPG"], after["copy.jpg"]) == (before["000.jpg"], before["001.jpg"])
    assert counts(moved / "deep", model) == (0, 1, 0)


def test_edited_files_are_computed_again_and_deleted_ones_leave(tmp_path, model):
    folder = write_photos(tmp_path / "photos", 2, seed=0)
    Image.new("RGB", (99, 99), (110, 160, 230)).save(edited := folder / "a.bmp")
    before, status = shares(folder, model), edited.stat()
    Image.open(folder / "000.jpg").resize((99, 99)).save(edited)
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / "001.jpg").unlink()
    assert counts(folder, model) == (1, 1, 0)
    after = shares(folder, model)
    assert set(after) == {"000.jpg", "a.bmp"} and after["a.bmp"] != before["a.bmp"]


def test_bad_files_are_named_shift_nothing_and_wait_for_a_change(photos, model, tmp_path, decoded):
    clean = shares(photos, model, index=tmp_path / "clean")
    whole = (photos / "003.jpg").read_bytes()
    for name, content in {
        "002b.jpg": whole[:900],
        "005b.png": b"",
        "007b.jpg": b"text",
        "008b.jpg": b"text",
    }.items():
        (photos / name).write_bytes(content)
    (photos / "gone.jpg").symlink_to("nowhere")
    skipped = {Path(problem.path).name for problem in scenequery.index(photos, model=model).skipped}
    assert skipped == {"002b.jpg", "005b.png", "007b.jpg", "008b.jpg", "gone.jpg"}
    assert shares(photos, model) == clean
    decoded.clear()
    (photos / "002b.jpg").write_bytes(whole + b"\0")
    assert counts(photos, model) == (1, 12, 4)
    assert decoded == ["002b.jpg"]


def test_raising_the_pixel_limit_tries_refused_images_again(photos, model):
    assert counts(photos, model, max_megapixels=0.01) == (0, 0, 12)
    assert counts(photos, model) == (12, 0, 0)


def test_a_file_that_changes_while_it_is_read_is_not_stored(photos, model, monkeypatch):
    identify = update._identify

    def then_overwrite(folder, files):
        identified = identify(folder, files)
        if any(file.name == "000.jpg" for file in files):
            shutil.copy(folder / "001.jpg", folder / "000.jpg")
        return identified

    with monkeypatch.context() as patch:
        patch.setattr(update, "_identify", then_overwrite)
        assert counts(photos, model) == (11, 0, 1)
    after = shares(photos, model)
    assert after["000.jpg"] == after["001.jpg"]


def test_hidden_files_loops_pipes_and_odd_names(photos, model):
    odd = ["-a b\n'\"é漢.JPG", os.fsdecode(b"\xff.jpg")]
    (photos / ".cache").mkdir()
    for name in [*odd, "._000.jpg", ".cache/a.jpg", "notes.txt"]:
        shutil.copy(photos / "000.jpg", photos / name)
    (photos / "loop").symlink_to(photos)
    (photos / "up").symlink_to("..")
    write_photos(photos.with_name("private"), 1, seed=9)
    os.mkfifo(photos / "pipe.jpg")
    assert set(shares(photos, model)) == {*odd, *(f"{n:03}.jpg" for n in range(12))}


def test_a_folder_whose_name_starts_like_another_stays_apart(photos, model):
    shares(write_photos(photos.with_name("photos2"), 3, seed=5), model)
    assert len(shares(photos, model)) == 12


def test_an_unplugged_drive_or_a_mistyped_folder_erases_nothing(photos, model):
    before = shares(photos, model)
    away = photos.rename(photos.with_name("away"))
    with pytest.raises(SceneQueryError, match="no folder"):
        shares(photos, model)
    assert shares(photos, model, update=False) == before
    photos.mkdir()  # An empty mount point.
    with pytest.raises(SceneQueryError, match="--no-update"):
        shares(photos, model)
    assert shares(photos, model, update=False) == before
    away.replace(photos)
    assert counts(photos, model) == (0, 12, 0)


def test_a_read_only_folder(photos, model):
    photos.chmod(0o555)
    assert counts(photos, model) == (12, 0, 0)
    photos.chmod(0o755)


def test_a_new_detector_opens_no_image_and_is_never_mixed_with_the_old(
    photos, model, held_out, tmp_path, decoded
):
    other = scenequery.train(held_out, config=TrainConfig(preset="classic", folds=2, epochs=1))
    first = shares(photos, model)
    decoded.clear()
    second = shares(photos, other)
    assert decoded == [] and second != first
    assert second == shares(photos, other, index=tmp_path / "fresh")
    assert shares(photos, model) == first


def test_a_folder_that_is_away_for_a_while_loses_no_photo(photos, model, monkeypatch):
    identify, away = update._identify, photos.with_name("away")

    def after_moving(folder, files):
        if any(file.name == "006.jpg" for file in files):
            photos.rename(away)
        return identify(folder, files)

    with monkeypatch.context() as patch:
        patch.setattr(update, "_identify", after_moving)
        assert counts(photos, model, jobs=1)[2] >= 6
    away.rename(photos)
    assert sum(counts(photos, model)) == len(shares(photos, model)) == 12


@pytest.mark.parametrize("failure", [PermissionError(13, "Permission denied"), MemoryError()])
def test_a_passing_failure_is_reported_and_tried_again(photos, model, monkeypatch, failure):
    def fail(*arguments, **options):
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", fail)
        patch.setattr("cv2.imdecode", fail)
        assert counts(photos, model) == (0, 0, 12)
    assert counts(photos, model) == (12, 0, 0)


def test_an_export_is_not_emptied_by_a_mount_point_or_another_model(
    photos, model_file, tmp_path, cli
):
    export = "export", photos, "-o", (table := tmp_path / "table.csv")
    cli(*export, "--model", model_file)
    good = table.read_bytes()
    assert "has indexed 0 of the 12" in cli(*export, "--no-update", status=2).stderr
    shutil.rmtree(photos)
    photos.mkdir()
    assert "--no-update" in cli(*export, "--model", model_file, status=2).stderr
    assert table.read_bytes() == good
    cli(*export, "--model", model_file, "--no-update")
    assert table.read_bytes() == good


def test_exclusions_hide_photos_and_forget_none(photos, model):
    write_photos(photos / "private", 3, seed=5)
    assert len(shares(photos, model)) == 15
    assert len(shares(photos, model, exclude=["private", "00[01].jpg"])) == 10
    assert len(shares(photos, model, exclude=["private"], update=False)) == 12
    assert counts(photos, model) == (0, 15, 0)


def test_a_catalogue_that_builds_on_the_last_equals_a_fresh_one(collection, photos, monkeypatch):
    store, read = collection.index.store, []
    embeddings = store.embeddings
    monkeypatch.setattr(store, "embeddings", lambda *a: read.extend(a[1]) or embeddings(*a))
    shutil.copytree(photos, collection.folder / "030")
    (collection.folder / "010.jpg").unlink()
    collection.update()
    stored = store.features(collection.model, collection.catalogue.digests_of(range(81)))
    assert (collection.catalogue.embeddings == stored.embeddings).all() and len(read) == 12
