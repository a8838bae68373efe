"""Annotation tools' exports. Each marks the top fifth of a 200x100 photo as sky."""

import base64
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from scenequery import SceneQueryError
from scenequery.pipeline.datasets.dataset import read_datasets

CORNERS = [[0, 0], [200, 0], [200, 20], [0, 20]]
SKY = np.arange(100)[:, None].repeat(200, axis=1) < 20


def export(folder, files):
    """The photo is stored on its side, so every format is also tested against EXIF rotation."""
    exif = Image.Exif()
    exif[274] = 6
    (folder / "images").mkdir()
    Image.new("RGB", (100, 200)).save(folder / "images/a.jpg", exif=exif)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(
            (content if isinstance(content, str) else json.dumps(content)).encode()
        )
    return folder


def labelme(**shape):
    shapes = [
        {"label": "Sky", **shape},
        {"label": "pole", "shape_type": "line", "points": CORNERS[:2]},
    ]
    return {
        "images/a.json": {
            "shapes": shapes,
            "imagePath": "..\\old\\a.jpg",
            "imageWidth": 200,
            "imageHeight": 100,
        }
    }


def coco(segmentation, category=7):
    return {
        "annotations/instances.json": {
            "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
            "categories": [{"id": 7, "name": "sky"}],
            "annotations": [{"image_id": 1, "category_id": category, "segmentation": segmentation}],
        }
    }


def yolo(line):
    return {"data.yaml": "names:\n  7: sky\n", "labels/a.txt": line}


def patch_table(header="image,row,column,concept", line="a.jpg,{},{},{}", end="\n"):
    rows = [
        line.format(r, c, "sky" if r < 2 else "background") for r in range(10) for c in range(10)
    ]
    return {"labels.csv": end.join([header, *rows])}


def png_text(mask):
    Image.fromarray(mask).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


GOOD = {
    "labelme polygon": labelme(points=CORNERS),
    "labelme rectangle": labelme(shape_type="rectangle", points=[[200, 20], [0, 0]]),
    "labelme mask": labelme(shape_type="mask", points=[[0, 0], [199, 19]], mask=png_text(SKY[:20])),
    "coco polygon": coco([np.ravel(CORNERS).tolist()]),
    "coco runs": coco({"size": [100, 200], "counts": [0, *[20, 80] * 200]}),
    "coco compressed runs": coco(
        {"size": [100, 200], "counts": coco_mask.encode(np.asfortranarray(SKY))["counts"].decode()}
    ),
    "yolo": yolo("\r\n7 0 0 1 0 1 0.2 0 0.2\r\n\r\n"),
    "patches": patch_table(),
    "patches without a header": patch_table(header=""),
    "patches from a spreadsheet": patch_table(
        "\ufeffSurvey, day 2;;;\r\n;;;\r\nConcept;Image;Row;Column",
        '"{2}"; A.JPG ;{0}.0;{1}',
        "\r\n;;;\r\n",
    ),
}


@pytest.mark.parametrize("name", GOOD)
def test_every_format_gives_the_same_patches(tmp_path, name):
    dataset = read_datasets(export(tmp_path, GOOD[name]))
    assert dataset.concepts == ["sky"]
    np.testing.assert_allclose(dataset.present[0, :, 0], np.arange(100) < 20, atol=0.02)
    assert dataset.known.min() == pytest.approx(1)


def test_a_labelme_circle_has_its_area(tmp_path):
    dataset = read_datasets(
        export(tmp_path, labelme(shape_type="circle", points=[[100, 50], [100, 90]]))
    )
    assert dataset.truth[0, 0] == pytest.approx(np.pi * 40**2 / 20_000, abs=0.002)


def test_unlisted_patches_are_unknown(tmp_path):
    dataset = read_datasets(export(tmp_path, {"a.csv": "a.jpg,0,1,sky\na.jpg,9,9,road"}))
    assert np.flatnonzero(dataset.known[0, :, 0]).tolist() == [1, 99]
    assert np.argwhere(dataset.present[0]).tolist() == [[1, 1], [99, 0]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (yolo("7 0.5 0.5 0.2 0.2"), "Boxes"),
        (yolo("3 0 0 1 0 1 1"), r"a\.txt, line 1: id 3"),
        (yolo("7 0 0 200 0 200 20"), "fractions"),
        (coco([]), "Boxes"),
        (coco([[0, 0, 5, 0, 5, 5]], category=8), "id 8"),
        (coco([[0, 0, 1e30, 0, 5, 5]]), "far outside"),
        (coco({"size": [100, 200], "counts": [5, 5]}), "does not fit"),
        (coco({"size": [200, 100], "counts": [20_000]}), "aspect ratio"),
        (labelme(shape_type="blob", points=CORNERS), "blob"),
        ({"a.csv": "a.jpg,10,0,sky"}, "line 1.*0 to 9"),
        ({"a.csv": "b.jpg,0,0,sky"}, "no image 'b.jpg'"),
        ({"a.json": '{"shapes": ' + "[" * 9999}, r"a\.json"),
        ({}, "Found no labels"),
    ],
)
def test_what_cannot_be_read_is_explained(tmp_path, files, message):
    with pytest.raises(SceneQueryError, match=message):
        read_datasets(export(tmp_path, files))


TEXT_MASKS = {
    "classes.txt": "id,name\n0,sky\n1,road",
    "labels/a.regions.txt": "0 0 1 1\n1 1 -1 1\n",
}
JUNK = st.sampled_from([*'"[]{},:;-.\n\0 ', "", "-1", "1e999", "null", "9" * 30, "nan"]) | st.text(
    max_size=3
)


@given(st.sampled_from([*GOOD.values(), TEXT_MASKS]), st.data())
def test_a_damaged_label_file_gives_labels_or_a_message(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    text = files[name] if isinstance(files[name], str) else json.dumps(files[name])
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(JUNK) + text[start + data.draw(st.integers(0, 4)) :]
    with tempfile.TemporaryDirectory() as folder:
        try:
            dataset = read_datasets(export(Path(folder), files | {name: damaged}))
        except SceneQueryError as error:
            assert folder in str(error)
        else:
            assert ((dataset.present >= 0) & (dataset.present <= dataset.known + 1e-5)).all()
