"""A collection's means, and the tables that carry its figures away."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from scenes import FLOWERS, flower_patches, mask_of, write_photos

import scenequery
from scenequery import SceneQueryError
from scenequery.retrieval.calibrated.means import Means, Sample, corrected_means, unlabelled_means


def true_mean(dataset, class_id):
    return 100 * np.mean([(mask_of(dataset, f"{n:03}.jpg") == class_id).mean() for n in range(70)])


def locate(path, taken, north):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (north, 0.0, 0.0), 3: "W", 4: (3.0, 30.0, 0.0)}
    Image.open(path).copy().save(path, exif=exif)


@pytest.mark.parametrize(("labelled", "slope"), [(30, 1), (30, 0), (100, 0.6)])
def test_corrected_intervals_hold_nine_times_in_ten_whatever_the_bias(labelled, slope):
    random = np.random.default_rng(0)
    estimates, parts = random.beta(2, 5, 600), np.zeros(600, int)
    truth = (0.1 + slope * estimates + random.normal(0, 0.05, 600)).clip(0, 1)
    prior, held = Means(np.ones(1), np.ones(1), np.full(1, 0.05**2)), []
    for _ in range(2000):
        rows = random.choice(600, labelled, replace=False)
        sample = Sample(truth[rows], estimates[rows], parts[rows])
        low, high = corrected_means(estimates, parts, sample, prior).intervals().ravel()
        held.append(low <= truth.mean() <= high)
    assert 0.87 <= np.mean(held) <= 0.93


def test_means_and_sums_hold_the_truth(collection, held_out):
    sky, both = scenequery.measure(collection, "sky, grass + sky").rows
    assert (sky.group, sky.concept, sky.images, both.concept) == ("all", "sky", 70, "grass + sky")
    assert sky.interval[0] <= true_mean(held_out, 0) <= sky.interval[1] < sky.interval[0] + 8
    assert both.mean == pytest.approx(true_mean(held_out, 0) + true_mean(held_out, 1), abs=2)


def test_a_spread_gives_each_groups_percentiles(photos, model):
    write_photos(photos / "north", 1, seed=5)
    write_photos(photos / "south", 4, seed=6)
    rows = scenequery.measure(photos, "sky + grass", by="folder", spread=True, model=model).rows
    scenequery.export(
        photos, text := io.StringIO(), concepts="sky + grass", details=True, model=model
    )
    images = list(csv.DictReader(io.StringIO(text.getvalue())))
    assert len(rows) == 3
    for row in rows:
        own = [float(i["sky + grass"]) for i in images if i["folder"] == row.group]
        assert row.spread == pytest.approx(np.percentile(own, [10, 25, 50, 75, 90]), abs=0.011)
    assert scenequery.measure(photos, "sky", model=model).rows[0].spread is None


def test_labels_correct_a_mean_to_the_users_own_meaning(collection, held_out, tmp_path):
    labels = shutil.copytree(
        held_out, tmp_path / "labels", ignore=shutil.ignore_patterns("0[3-9]?.*")
    )
    (labels / "classes.txt").write_text("sky\ngrass\nsky\nbackground")  # This user's walls are sky.
    [plain], [row] = (
        scenequery.measure(collection, "sky", labels=own).rows for own in (None, labels)
    )
    assert (
        plain.interval[1]
        < row.interval[0]
        <= true_mean(held_out, 0) + true_mean(held_out, 2)
        <= row.interval[1]
    )
    assert row.labelled == 30
    with pytest.raises(SceneQueryError, match="none of these"):
        scenequery.measure(collection, "brick wall", labels=labels)


def test_labels_of_other_images_are_refused(collection, held_out, tmp_path):
    labels = shutil.copytree(
        held_out, tmp_path / "labels", ignore=shutil.ignore_patterns("0[2-9]?.*")
    )
    for path in labels.glob("images/*"):  # As a labelling tool saves them again.
        Image.open(path).copy().save(path, quality=90)
    assert scenequery.measure(collection, "sky", labels=labels).rows[0].labelled == 20
    for path in labels.glob("images/*"):
        Image.open(path).convert("L").save(path)
    with pytest.raises(SceneQueryError, match="random sample"):
        scenequery.measure(collection, "sky", labels=labels)


def test_a_scenes_tiles_err_together(collection):
    belief, whole = collection.belief(collection.parts(["sky"])), np.zeros(70, int)
    deviation, scenes = np.sqrt(unlabelled_means(belief, np.arange(70)).spread), np.arange(70) // 9
    together = (scenes == scenes[:, None]) & ~np.eye(70, dtype=bool)
    added = belief.errors.scene_share * deviation @ together @ deviation / 70**2
    tiled, apart = (unlabelled_means(belief, whole, own).variance for own in (scenes, None))
    assert added > 0 and tiled - apart == pytest.approx(added, rel=1e-4)


def test_a_plot_of_periods_is_kept_out_of_the_measured_folder(photos, model, tmp_path):
    locate(photos / "000.jpg", "2019:05:01 10:00:00", 55.0)
    measurement = scenequery.measure(photos, "sky", by="month", model=model)
    scenequery.plot(measurement, tmp_path / "a.png")
    with pytest.raises(SceneQueryError, match="inside the measured folder"):
        scenequery.plot(measurement, photos / "a.png")


def test_random_paintings_correct_a_taught_concept(collection, held_out):
    lesson = collection.teach("flowers")
    for _ in range(14):
        offer = lesson.offer(random=True)
        lesson.paint(offer.row, flower_patches(held_out, offer.path))
    [row] = scenequery.measure(collection, "flowers").rows
    assert row.labelled == 14 and row.mean == pytest.approx(true_mean(held_out, FLOWERS), abs=2)


def test_groups_a_plot_and_a_sample_from_the_command(photos, model_file, cli, tmp_path):
    write_photos(photos / "north/$东$", 3, seed=5)
    locate(photos / "000.jpg", "2019:05:01 10:00:00", 55.0)
    locate(photos / "001.jpg", "2020:07:01 10:00:00", 56.0)

    def groups(*options):
        rows = json.loads(
            cli("measure", photos, "sky", "--model", model_file, "--json", *options).stdout
        )
        return {row["group"]: row["images"] for row in rows["rows"]}

    assert groups("--by", "month") == {"2019-05": 1, "2020-07": 1, "undated": 13}
    files = "--plot", tmp_path / "a.png", "--draw", 4, "-o", tmp_path / "sample"
    assert groups("--by", "folder", *files) == {".": 12, "north/$东$": 3}
    assert (
        Image.open(tmp_path / "a.png").width > 600 and len([*tmp_path.glob("sample/images/*")]) == 4
    )
    Image.new("RGB", (9, 9)).save(mine := tmp_path / "mine.png")
    assert "not an earlier plot" in cli("measure", photos, "sky", "--plot", mine, status=2).stderr


def test_details_in_each_format(photos, model, tmp_path):
    pyarrow = pytest.importorskip("pyarrow.parquet")
    locate(photos / "000.jpg", "2019:05:01 10:00:00", 55.0)
    for suffix in 2 * ("csv", "geojson", "parquet"):  # The second round replaces the first.
        scenequery.export(photos, tmp_path / f"a.{suffix}", model=model, details=True, ranges=True)
    first, second, *_ = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text()))
    assert (first["taken"], first["longitude"], second["taken"]) == (
        "2019-05-01T10:00:00",
        "-3.5",
        "",
    )
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [f["geometry"] for f in features[:2]] == [
        {"type": "Point", "coordinates": [-3.5, 55]},
        None,
    ]
    stored = pyarrow.read_table(tmp_path / "a.parquet").to_pylist()
    assert stored[0]["taken"].year == 2019 and stored[1]["latitude"] is None
    assert stored[0]["geometry"].hex() == "01010000000000000000000cc00000000000804b40"
    assert stored[1]["geometry"] is None and first["folder"] == "."
    about = json.loads(pyarrow.read_schema(tmp_path / "a.parquet").metadata[b"geo"])
    assert about["columns"][about["primary_column"]]["encoding"] == "WKB"
    assert stored[0]["sky_low"] == features[0]["properties"]["sky_low"] == float(first["sky_low"])


def test_a_row_says_if_its_image_is_foreign(collection):
    noise = np.random.default_rng(0).integers(0, 2, (5, 120, 160, 1), np.uint8).repeat(3, axis=3)
    for number, pixels in enumerate(noise):
        Image.fromarray(255 * pixels).save(collection.folder / f"noise-{number}.png")
    scenequery.export(collection, text := io.StringIO(), update=True)
    flagged = [
        row["path"]
        for row in csv.DictReader(io.StringIO(text.getvalue()))
        if row["foreign"] == "True"
    ]
    assert len(flagged) == 5 and all("noise" in path for path in flagged)
