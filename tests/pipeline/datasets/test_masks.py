"""Masks, class lists and configs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scenequery import SceneQueryError
from scenequery.pipeline.datasets.class_list import read_class_list
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.datasets.formats import mask_files

IDS = np.repeat([0, 1, 2], [20, 30, 50]).astype(np.uint8)[:, None].repeat(200, axis=1)
NAMES = "sky\ntree\nroad\n"
EXPECTED = {"sky": 20, "tree": 30, "road": 50}
VOC = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
OWN = np.array([[70, 130, 180], [20, 90, 20], [90, 90, 90]], np.uint8)
LABELMAP = "# label:color_rgb:parts:actions\nsky:70,130,180::\ntree:20,90,20::\nroad:90,90,90::\n"


def write(folder, masks, classes=NAMES, images=None, list_name="classes.txt"):
    """`masks` maps a file name to an array or picture. Images default to one for each mask."""
    for name in images or [name.replace(".png", ".jpg") for name in masks]:
        (path := folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (200, 100), "grey").save(path)
    for name, mask in masks.items():
        (path := folder / "masks" / name).parent.mkdir(parents=True, exist_ok=True)
        (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(path)
    (folder / list_name).write_bytes(classes.encode())
    return folder


def coverage(source):
    return pytest.approx(read_datasets(source).mean_coverage(), abs=0.01)


def paletted(colours):
    image = Image.fromarray(IDS)
    image.putpalette(colours.tobytes())
    return image


@pytest.mark.parametrize(
    "mask",
    [
        IDS,
        IDS.astype(np.uint16),
        IDS[::2, ::2],
        Image.fromarray(IDS).convert("RGB"),
        Image.fromarray(IDS).convert("RGBA"),
        Image.fromarray(IDS).convert("P"),
        Image.fromarray(IDS).convert("RGB").quantize(3),
        paletted(VOC),
        paletted(OWN),
        paletted(np.uint8([[0] * 3, [128] * 3, [255] * 3])),
        VOC[IDS],
    ],
)
def test_an_index_mask_in_any_mode(tmp_path, mask):
    assert coverage(write(tmp_path, {"a.png": mask})) == EXPECTED


@pytest.mark.parametrize(
    "mask", [OWN[IDS], paletted(OWN), Image.fromarray(OWN[IDS]).quantize(3), IDS]
)
def test_a_colour_mask_in_any_mode(tmp_path, mask):
    assert (
        coverage(write(tmp_path, {"a.png": mask}, LABELMAP, list_name="labelmap.txt")) == EXPECTED
    )


@pytest.mark.parametrize(
    "classes",
    [
        "\ufeffSky\r\nTREE \r\n\r\nRoad\r\n\r\n",
        "sky\rtree\rroad",
        'Class names\n"sky",,\n"tree",,\n,,\n"road",,\n',
        "id;name\n2;road\n0;sky\n1;tree\n",
        "My street survey\nname,id\nsky,0\ntree,1\nroad,2\n",
        'Notes,Class_ID,Name\nblue,0,sky\n,1.0,tree\n"a, b",2,road',
        "id,name,colour\n0,sky,#010203\n1,tree,#0a0b0c\n2,road,#FFFF00",
        "0: sky\n1: tree\n2: road",
        "name,r,g,b\nsky,1,2,3\ntree,4,5,6\nroad,7,8,9",
        "Classes\nsky\ntree\nroad",
        "My label list\nSky\nTree\nRoad",
        "Street survey:\nsky\ntree\nroad",
        "Street survey\n-----\nsky\ntree\nroad",
        "# Street survey\nsky\ntree\nroad",
        "Street survey\n0 sky\n1 tree\n2 road",
        "Colour,Name,Id\n#010203,sky,0\n#0a0b0c,tree,1\n#ffff00,road,2",
        'name,color\nsky,"(1, 2, 3)"\ntree,4,5,6\nroad,7 8 9',
    ],
)
def test_class_lists_as_people_save_them(tmp_path, classes):
    assert coverage(write(tmp_path, {"a.png": IDS}, classes)) == EXPECTED


@pytest.mark.parametrize(
    "names",
    [
        ["label", "shelf", "wall"],
        ["bottle", "label", "wall"],
        ["bottle", "price labels", "wall"],
        ["name", "class", "value"],
        ["car", "2 wheeler", "3 wheeler"],
        ["sky", "road", "4 wheel drive"],
        ["4 wheel drive", "sky", "road"],
        ["sky", "16:9 screen", "road"],
        ["sky", "#1 seed", "road"],
        ["1", "10", "2"],
    ],
)
def test_a_name_that_looks_like_a_heading_or_an_id_keeps_its_place(tmp_path, names):
    folder = write(tmp_path, {"a.png": IDS}, "\n".join(names))
    assert coverage(folder) == dict(zip(names, EXPECTED.values(), strict=True))


@pytest.mark.parametrize(
    "classes",
    [
        "label\n" + NAMES,
        "My street survey\n" + NAMES,
        "Street survey\n" + NAMES,
        "survey\n\n" + NAMES,
        "Klassen\n" + NAMES,
        "Legend\nSky\nTree\nRoad",
        "streets 2024\n" + NAMES,
        "camvid\nbackground\ntree\nroad",
        "#survey\n" + NAMES,
        "__ignore__\nbackground\ntree\nroad",
        "background\n1 euro\n2 euro",
        "10 mph\n20 mph\n30 mph",
        "background\ntree:4,5,6\nroad:7,8,9",
        "sky,tree,road",
    ],
)
def test_a_list_with_two_readings_is_refused_with_both(tmp_path, classes):
    with pytest.raises(SceneQueryError, match=r"classes\.txt can be read in two ways.*its id"):
        read_datasets(write(tmp_path, {"a.png": IDS}, classes))


@pytest.mark.parametrize(
    "classes",
    [
        "Sky\ntree\nroad\nwater",
        "Void\ntree\nroad\nwater",
        "bare soil\ntree\nroad\nwater",
        "algae\nbackground\nroad\nwater",
        "Quay\nTree\nRoad\nWater",
    ],
)
def test_a_clean_list_may_end_in_a_class_that_no_mask_shows(tmp_path, classes):
    found = read_datasets(write(tmp_path, {"a.png": IDS}, classes)).mean_coverage()
    assert (found["road"], found["water"]) == (50, 0)


@given(st.lists(st.sampled_from(["label", "1 euro", "Names", "#1", "a: b", "sky"]), min_size=1))
def test_the_remedy_for_a_doubtful_list_always_works(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("list") / "classes.txt"
    path.write_text("\n".join(f"{number},{name}" for number, name in enumerate(names)))
    classes = read_class_list(path)
    assert list(classes.by_id.values()) == [name.lower() for name in names] and not classes.doubt


@pytest.mark.parametrize(
    ("classes", "expected", "unknown"),
    [
        ("__ignore__\nsky\ngrass\nwater", {"sky": 30, "grass": 50, "water": 0}, 20),
        ("__ignore__\n_background_\nsky\ngrass", {"sky": 30, "grass": 50}, 0),
    ],
)
def test_ignore_is_minus_one_only_in_labelmes_own_list(tmp_path, classes, expected, unknown):
    assert coverage(write(tmp_path, {"a.png": IDS}, classes)) == expected
    assert read_datasets(tmp_path).readings[0].unknown == pytest.approx(unknown)


def test_classes_that_no_image_shows_take_no_room_but_are_known_to_be_absent(tmp_path):
    classes = NAMES + "\n".join(f"thing{number}" for number in range(1000))
    first = write(tmp_path / "first", {"a.png": IDS}, classes)
    dataset = read_datasets([first, write(tmp_path / "second", {"a.png": IDS})])
    assert dataset.present.shape == (2, 100, 3) and len(dataset.vocabulary) == 1003
    truth = dataset.subset(np.array([1, 0])).with_concepts(["thing7", "sky", "unicorn"]).truth
    np.testing.assert_allclose(truth, [[np.nan, 0.2, np.nan], [0, 0.2, np.nan]])


@pytest.mark.parametrize("mask", [Image.fromarray(IDS.astype(np.uint16)), paletted(OWN), VOC[IDS]])
def test_a_large_mask_is_sampled_and_then_turned(tmp_path, monkeypatch, mask):
    monkeypatch.setattr(mask_files, "LONGEST_SIDE", 40)
    write(tmp_path, {"a.png": mask})
    exif = Image.Exif()
    exif[274] = 6
    path = tmp_path / "masks/a.png"
    Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    assert coverage(tmp_path) == EXPECTED
    assert read_datasets(tmp_path).present[0, :20, 0].min() == pytest.approx(1)


def test_a_faulty_line_of_a_label_map_is_no_title(tmp_path):
    with pytest.raises(SceneQueryError, match="sky:70,n/a,180"):
        read_datasets(write(tmp_path, {"a.png": IDS}, LABELMAP.replace("130", "n/a")))


def test_ids_above_255_survive(tmp_path):
    mask = np.array([300, 44, 65535], np.uint16)[IDS]
    dataset = read_datasets(write(tmp_path, {"a.png": mask}, "44 tree\n300 sky\n"))
    assert dataset.mean_coverage() == pytest.approx({"tree": 30, "sky": 20})
    assert dataset.readings[0].unknown == pytest.approx(50)


@pytest.mark.parametrize("classes", ["water", "background\nwater"])
@pytest.mark.parametrize("mode", ["L", "1", "RGB", "P"])
def test_a_0_255_mask_with_one_class_means_that_class(tmp_path, classes, mode):
    mask = Image.fromarray(np.uint8([255, 0, 0])[IDS]).convert(mode)
    assert coverage(write(tmp_path, {"a.png": mask}, classes)) == {"water": 20}


def test_elsewhere_255_is_unknown(tmp_path):
    masks = {"a.png": np.uint8([255, 0, 0])[IDS], "b.png": np.uint8([0, 1, 255])[IDS]}
    dataset = read_datasets(write(tmp_path, masks, "background\nwater"))
    np.testing.assert_allclose(dataset.present.mean(axis=1).ravel(), [0, 0.3], atol=1e-6)
    np.testing.assert_allclose(dataset.truth.ravel(), [0, np.nan])


@pytest.mark.parametrize(
    ("mask", "classes", "named"),
    [
        (IDS + 1, NAMES, "id 3"),
        (OWN[IDS] + 1, LABELMAP, "colour 21,91,21"),
        (paletted(VOC + 9), LABELMAP, "colour 9,9,9"),
    ],
)
def test_a_value_missing_from_the_list_is_named_with_its_file(tmp_path, mask, classes, named):
    with pytest.raises(SceneQueryError, match=rf"odd\.png has .*{named}"):
        read_datasets(write(tmp_path, {"odd.png": mask}, classes))


def test_a_rotated_photo_lines_up_with_its_upright_mask(tmp_path):
    write(tmp_path, {"a.png": IDS})
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (100, 200)).save(tmp_path / "images/a.jpg", exif=exif)
    assert read_datasets(tmp_path).present[0, :20, 0].min() == pytest.approx(1)


def test_another_aspect_ratio_names_both_files(tmp_path):
    with pytest.raises(SceneQueryError, match=r"a\.png.*a\.jpg.*aspect ratio"):
        read_datasets(write(tmp_path, {"a.png": IDS[:, :150]}))


def test_namesakes_never_take_each_others_mask(tmp_path):
    images = ["a.jpg", "a.png", "x/b.jpg", "y/b.jpg", "z/b.jpg"]
    names = ["a.jpg.png", "a.png.png", "x/b.png", "y/B_mask.PNG"]
    masks = {name: np.full_like(IDS, number % 3) for number, name in enumerate(names)}
    dataset = read_datasets(write(tmp_path, masks, images=images))
    assert dataset.truth.argmax(axis=1).tolist() == [0, 1, 2, 0]
    assert dataset.readings[0].unlabelled == [str(tmp_path / "images/z/b.jpg")]


@pytest.mark.parametrize("images", [["a.jpg", "a.png"], ["x/a.jpg", "y/a.jpg"]])
def test_a_mask_that_fits_two_images_is_an_error(tmp_path, images):
    with pytest.raises(SceneQueryError, match="could belong to"):
        read_datasets(write(tmp_path, {"a.png": IDS}, images=images))


def test_stanfords_text_masks(tmp_path):
    write(tmp_path, {}, images=["a.jpg"])
    (tmp_path / "labels").mkdir()
    np.savetxt(tmp_path / "labels/a.regions.txt", np.array([0, 1, -1])[IDS], "%d")
    np.savetxt(tmp_path / "labels/a.layers.txt", IDS, "%d")
    assert coverage(tmp_path) == {"sky": 20, "tree": 30, "road": 0}


def test_a_concept_that_a_dataset_does_not_label_is_unknown_there(tmp_path):
    first = write(tmp_path / "first", {"a.png": IDS})
    second = write(tmp_path / "second", {"a.png": IDS}, "background\nsky\nsnow")
    dataset = read_datasets([first, second])
    assert dataset.concepts == ["sky", "tree", "road", "snow"]
    np.testing.assert_allclose(dataset.truth, [[0.2, 0.3, 0.5, np.nan], [0.3, np.nan, np.nan, 0.5]])
    assert dataset.mean_coverage()["snow"] == pytest.approx(50)


def test_a_config_names_folders_and_changes_classes(tmp_path):
    write(tmp_path / "my set", {"a.png": IDS})
    (tmp_path / "my set/masks").rename(tmp_path / "my set/truth")
    (config := tmp_path / "c.toml").write_bytes(
        "\ufeff[[datasets]]\r\npath = '.\\my set'\r\nMasks = 'truth'\r\nunknown = 'Sky'\r\n"
        "rename = { tree = ['plant', 'land'], road = 'Land' }\r\n".encode()
    )
    assert coverage(config) == {"plant": 30, "land": 80}
    assert read_datasets(config).readings[0].unknown == pytest.approx(20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[datasets]]\npath = '.'\nrenam = {}", "'renam'.*'rename'"),
        ("presset = 'fast'", "'presset'.*'preset'"),
        ("[[datasets]]\npath = '.'\nunknown = ['skye']", "'skye'"),
        ("[[datasets]]\npath = '.'\nlabels = 'masks'\nmasks = 'masks'", "give one"),
        ("[[datasets]]\npath = '.'\nunknown = 'sky'\nbackground = 'sky'", "more than one"),
        ('datasets = "C:\\Users"', "single quotes"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    (write(tmp_path, {"a.png": IDS}) / "c.toml").write_text(text)
    with pytest.raises(SceneQueryError, match=message):
        read_datasets(tmp_path / "c.toml")
