"""Whole exports, laid out as their tools lay them out. Every picture is 100x100."""

import json

import numpy as np
import pytest
from PIL import Image

from scenequery import SceneQueryError
from scenequery.pipeline.config import DatasetConfig
from scenequery.pipeline.datasets.dataset import read_datasets

PHOTO = np.zeros((100, 100, 3), np.uint8)
WATER = "0 0 0 1 0 1 .4 0 .4"


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def summary(source):
    """The number of images, and the whole percent of each concept that they show."""
    dataset = read_datasets(source)
    return len(dataset.images), {c: round(v) for c, v in dataset.mean_coverage().items() if v}


def bands(*values):
    """Three bands of 30 rows and one of 10."""
    return np.repeat(np.uint8(values), [30, 30, 30, 10], axis=0)[:, None].repeat(100, axis=1)


def rows(top, bottom):
    return [[0, top], [100, top], [100, bottom], [0, bottom]]


def coco(category, heights, size=100):
    """`heights` gives each file name the rows that the category fills, from the top."""
    return {
        "images": [
            {"id": i, "file_name": name, "width": size, "height": size}
            for i, name in enumerate(heights)
        ],
        "annotations": [
            {"image_id": i, "category_id": 1, "segmentation": [np.ravel(rows(0, height)).tolist()]}
            for i, height in enumerate(heights.values())
            if height
        ],
        "categories": [{"id": 1, "name": category}],
    }


@pytest.mark.parametrize(
    ("later", "expected"),
    [("building", {"sky": 20, "building": 80}), ("_background_", {"sky": 20})],
)
def test_a_later_labelme_shape_covers_an_earlier_one(tmp_path, later, expected):
    shapes = [{"label": "sky", "points": rows(0, 60)}, {"label": later, "points": rows(20, 100)}]
    assert summary(write(tmp_path, {"a.jpg": PHOTO, "a.json": {"shapes": shapes}})) == (1, expected)


@pytest.mark.parametrize("classes", [["Bottle", "Label", "Shelf"], ["Label", "Names", "Shelf"]])
def test_label_studios_class_list_has_only_names(tmp_path, classes):
    files = {
        "classes.txt": "\n".join(classes),
        "notes.json": {"categories": [], "info": {}},
        "images/a.jpg": PHOTO,
        "labels/a.txt": WATER + "\n1 0 .5 1 .5 1 .6 0 .6",
    }
    assert summary(write(tmp_path, files)) == (1, {classes[0].lower(): 40, classes[1].lower(): 10})


def test_every_split_of_a_roboflow_export_is_read_unless_one_is_named(tmp_path):
    files = {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['water']"}
    for split in ("train", "valid", "test"):
        files |= {f"{split}/images/a.jpg": PHOTO, f"{split}/labels/a.txt": WATER}
    assert summary(write(tmp_path, files)) == summary(tmp_path / "data.yaml") == (3, {"water": 40})
    assert summary(tmp_path / "test") == (1, {"water": 40})


def test_to_ultralytics_an_image_without_a_label_file_shows_nothing(tmp_path):
    files = {f"images/{name}.jpg": PHOTO for name in ("train/a", "train/b", "train/c", "train/x/d")}
    files |= {"labels/train/a.txt": WATER, "images/test/e.jpg": PHOTO}
    files["data.yaml"] = "train: images/train\ntest: images/test\nnames: [water]"
    assert summary(write(tmp_path, files)) == (4, {"water": 10})
    assert read_datasets(tmp_path).readings[0].unlabelled == [str(tmp_path / "images/test/e.jpg")]
    (tmp_path / "data.yaml").unlink()
    assert summary(write(tmp_path, {"classes.txt": "water"})) == (1, {"water": 40})


@pytest.mark.parametrize(
    ("described", "images", "labels"),
    [
        ("path: datasets/d\ntrain: images/x", "datasets/d/images/x", "datasets/d/labels/x"),
        ("path: d\ntrain: [images/x]", "datasets/d/images/x", "datasets/d/labels/x"),
        ("path: C:\\gone\\d\ntrain: list.txt", "d/images", "d/labels"),
        ("path: /gone\ntrain: images/x\ntest:", "images/x", "labels/x"),
        ("train: x", "x", "x"),
    ],
)
def test_a_data_yaml_leads_to_its_folders(tmp_path, described, images, labels):
    files = {f"{images}/a.jpg": PHOTO, f"{labels}/a.txt": WATER}
    write(tmp_path, files | {"data.yaml": described + "\nnames: [water]"})
    assert summary(tmp_path) == (1, {"water": 40})


@pytest.mark.parametrize(
    ("described", "points"), [("kpt_shape: [2, 2]", ".2 .2 .8 .9"), ("", ".2 .2 2 .8 .9 1")]
)
def test_key_points_are_refused(tmp_path, described, points):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": f"0 .5 .5 .8 .8 {points}"}
    with pytest.raises(SceneQueryError, match=r"key points.*not areas"):
        read_datasets(write(tmp_path, files | {"data.yaml": described + "\nnames: [tiger]"}))


@pytest.mark.parametrize(
    ("photo", "listed", "absent"),
    [
        ("day/1.jpg", "day/1.jpg", "night/1.jpg"),
        ("1.jpg", "1.jpg", "night/1.jpg"),
        ("train/1.jpg", "1.jpg", "1.jpg"),
    ],
)
def test_labels_of_an_absent_photo_never_go_to_its_namesake(tmp_path, photo, listed, absent):
    files = {
        f"images/{photo}": PHOTO,
        "annotations/instances_train.json": coco("sky", {listed: 20}),
        "annotations/instances_val.json": coco("sky", {absent: 90}),
    }
    assert summary(write(tmp_path, files)) == (1, {"sky": 20})
    assert read_datasets(tmp_path).readings[0].unmatched == [absent]


def test_a_coco_files_categories_are_unknown_in_images_that_it_does_not_list(tmp_path):
    files = {
        "images/a.jpg": PHOTO,
        "images/b.jpg": PHOTO,
        "annotations/instances.json": coco("person", {"a.jpg": 25, "b.jpg": 0}),
        "annotations/stuff.json": coco("sky", {"a.jpg": 50}),
    }
    dataset = read_datasets(write(tmp_path, files))
    np.testing.assert_allclose(dataset.truth, [[0.25, 0.5], [0, np.nan]])
    assert [use.share for use in dataset.readings[0].classes] == [12.5, 50]
    merged = DatasetConfig(path=tmp_path, rename={"person": "any", "sky": "any"})
    np.testing.assert_allclose(read_datasets(merged).truth, [[0.5], [np.nan]])


@pytest.mark.parametrize(
    ("labels", "photo"),
    [
        ("annotations/instances_{}.json", "images/{}/frame.png"),
        ("{}/_annotations.coco.json", "{}/frame.png"),
    ],
)
def test_one_file_name_in_two_subsets(tmp_path, labels, photo):
    for subset, height in (("Train", 25), ("Validation", 50)):
        document = coco("sky", {"frame.png": height})
        write(tmp_path, {labels.format(subset): document, photo.format(subset): PHOTO})
    np.testing.assert_allclose(read_datasets(tmp_path).truth, [[0.25], [0.5]])


def test_label_studios_null_sizes(tmp_path):
    document = coco("Sky", {"images\\a.jpg": 30, "/data/upload/1/b.jpg": 0}, size=None)
    files = {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, "result.json": document}
    assert summary(write(tmp_path, files)) == (2, {"sky": 15})


@pytest.mark.parametrize("pngs", ["annotations/panoptic_val", "panoptic_val"])
def test_coco_panoptic(tmp_path, pngs):
    segments = [{"id": id_, "category_id": 1} for id_ in (7, 1 + 2 * 256 + 3 * 256**2)]
    document = coco("sky", {"1.jpg": 0})
    document["annotations"] = [{"image_id": 0, "file_name": "1.png", "segments_info": segments}]
    png = bands((7, 0, 0), (1, 2, 3), (0, 0, 0), (0, 0, 0))
    files = {"val/1.jpg": PHOTO, f"{pngs}/1.png": png, "annotations/panoptic_val.json": document}
    assert summary(write(tmp_path, files)) == (1, {"sky": 60})
    [reading] = read_datasets(tmp_path).readings
    assert reading.unknown == pytest.approx(40) and not reading.unlabelled
    with pytest.raises(SceneQueryError, match=r"1\.png has segment 8"):
        read_datasets(write(tmp_path, {f"{pngs}/1.png": png + (png == 7)}))


def test_roboflows_masks_beside_their_photos(tmp_path):
    classes = "Pixel Value, Class\n0, background\n1, sky\n2, grass\n"
    for split in ("train", "valid"):
        files = {"a_jpg.rf.0a.jpg": PHOTO, "a_jpg.rf.0a_mask.png": bands(1, 1, 0, 2)}
        write(tmp_path / split, files | {"_classes.csv": classes})
    assert summary(tmp_path) == (2, {"sky": 60, "grass": 10})
    assert summary(tmp_path / "valid") == (1, {"sky": 60, "grass": 10})
    with pytest.raises(SceneQueryError, match="differ"):
        read_datasets(write(tmp_path, {"valid/_classes.csv": classes.replace("sky", "sea")}))


def test_ade20k(tmp_path):
    names = ["wall", "building, edifice", "sky"]
    table = [f"{i}\t0.1\t11\t2\t{name}" for i, name in enumerate(names, 1)]
    files = {
        "objectInfo150.txt": "\n".join(["Idx\tRatio\tTrain\tVal\tName", *table]),
        "images/training/ADE_train_1.jpg": PHOTO,
        "annotations/training/ADE_train_1.png": bands(1, 2, 3, 0),
    }
    assert summary(write(tmp_path, files)) == (1, {"wall": 30, "building": 30, "sky": 30})
    assert read_datasets(tmp_path).readings[0].unknown == pytest.approx(10)


@pytest.mark.parametrize(
    ("kind", "ids"), [("labelIds", (23, 11, 33, 1)), ("labelTrainIds", (10, 2, 18, 255))]
)
def test_cityscapes(tmp_path, kind, ids):
    frame = "train/ulm/ulm_000000_000019"
    files = {
        f"leftImg8bit/{frame}_leftImg8bit.png": PHOTO,
        f"gtFine/{frame}_gtFine_{kind}.png": bands(*ids),
        f"gtFine/{frame}_gtFine_color.png": PHOTO,
        f"gtFine/{frame}_gtFine_instanceIds.png": bands(7, 7, 7, 7),
    }
    assert summary(write(tmp_path, files)) == (1, {"sky": 30, "building": 30, "bicycle": 30})
    [reading] = read_datasets(tmp_path).readings
    assert reading.unknown == pytest.approx(10) and not reading.unmatched
