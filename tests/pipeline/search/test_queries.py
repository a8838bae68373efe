"""Logic, regions, facts and distinct images, through `search`."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from scenes import mask_of

import scenequery
from scenequery import SceneQueryError
from scenequery.retrieval import distinct

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1"


def names(answer):
    return {Path(path).name for path in answer.paths}


def stamp(path, taken):
    with Image.open(path) as image:
        exif = image.getexif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        image.copy().save(path, exif=exif, quality=92)


@pytest.mark.parametrize(
    "same",
    [
        (
            "sky 20-40%",
            "sky <=40%, sky >=20%",
            "not (sky <20% or sky >40%)",
            "sky 20-30% or sky 25-40%",
        ),
        ("sky >30% or brick wall >10%", "not (brick wall <=10% and not sky >30%)"),
        (
            "grass >40%, sky >30% or brick wall",
            "brick wall and grass >40% or grass >40% and sky >30%",
        ),
        ("sky + grass >90%", "grass + sky >90%, brick wall or no brick wall"),
    ],
)
def test_queries_that_mean_the_same_get_the_same_answer(collection, same):
    first, *others = (scenequery.search(collection, query) for query in same)
    assert 0 < len(first) < 70
    assert all((other.paths, other.forecast) == (first.paths, first.forecast) for other in others)


def test_a_region_is_a_share_of_that_region_with_a_forecast_of_its_own(collection, held_out):
    answer = scenequery.search(collection, "sky 30-80% in the top half")
    shares = {
        path: (mask_of(held_out, path)[:60] == 0).mean() for path in collection.paths(range(70))
    }
    wanted = {path for path, share in shares.items() if 0.3 <= share <= 0.8}
    assert len(wanted ^ {*answer.paths}) <= 4 < len(wanted)
    assert all(abs(m.coverage["sky in the top half"] / 100 - shares[m.path]) < 0.1 for m in answer)
    low, high = answer.forecast.precision_interval
    assert low <= len(wanted & {*answer.paths}) / len(answer) <= high


def test_an_older_model_searches_regions_and_says_why_it_has_no_forecast(
    held_out, model, training_set
):
    stored = scenequery.Model.load(FORMAT_1 / "model.safetensors")
    answer = scenequery.search(held_out / "images", "sky >80% in the top third", model=stored)
    assert len(answer) > 10 and "by region" in answer.forecast.reason
    renewed = scenequery.calibrate(held_out, model=stored)
    assert scenequery.search(
        held_out / "images", "sky >80% in the top third", model=renewed
    ).forecast.recall


def test_dates_leave_out_their_period_and_undated_images(photos, model):
    for number, taken in enumerate(
        ("2019:12:31 23:59:59", "2020:06:01 00:00:00", "2021:01:01 00:00:00")
    ):
        stamp(photos / f"00{number}.jpg", taken)
    for query, expected in {
        "after 2020": [2],
        "before 2020": [0],
        "in 2020-06": [1],
        "before 2020-06": [0],
        "not in 2020": [0, 2],
        "in 2019 or in 2021, sky 0-100%": [0, 2],
        "in 1990": [],
    }.items():
        answer = scenequery.search(photos, query, model=model)
        assert names(answer) == {f"00{number}.jpg" for number in expected}
        assert "9 images have no date" in " ".join(answer.notes())
    assert (
        "100% of them right; finds 100%"
        in scenequery.search(photos, "in 2020", model=model).summary()
    )


def test_a_sub_folder_is_searched_as_if_it_were_all(collection, photos, model):
    shutil.copytree(photos, collection.folder / "Trips/Côte d'Azur")
    collection.update()
    narrowed = scenequery.search(collection, 'sky 10-40% in folder "côte d\'azur"', ask=3)
    alone = scenequery.search(collection.folder / "Trips", "sky 10-40%", model=model, ask=3)
    assert (list(narrowed), narrowed.forecast, narrowed.questions) == (
        list(alone),
        alone.forecast,
        alone.questions,
    )
    with pytest.raises(SceneQueryError, match="called 'trip'"):
        scenequery.search(collection, "in folder trip")


def test_a_sidecar_that_arrives_later_is_taken_in_without_decoding(photos, model, decoded):
    near = "near -33.86,151.21 within 2 km, in 2017"
    assert not len(scenequery.search(photos, near, model=model))
    decoded.clear()
    content = {
        "photoTakenTime": {"timestamp": "1500000000"},
        "geoData": {"latitude": -33.87, "longitude": 151.2},
    }
    (sidecar := photos / "003.jpg.supplemental-metadata.json").write_text(json.dumps(content))
    assert names(scenequery.search(photos, near, model=model)) == {"003.jpg"} and decoded == []
    assert not len(scenequery.search(photos, near.replace("2 km", "1 km"), model=model))
    sidecar.unlink()
    assert not len(scenequery.search(photos, near, model=model))


def test_an_older_index_gains_the_facts_without_decoding(tmp_path, decoded):
    stored = shutil.copytree(FORMAT_1, tmp_path / "stored")
    options = {"model": stored / "model.safetensors", "index": stored / "index"}
    answer = scenequery.search(stored / "photos", "landscape format, wider than 159 px", **options)
    assert len(answer) == 4 and decoded == []
    assert not len(scenequery.search(stored / "photos", "wider than 160 px", **options))


def test_under_no_the_images_with_least_of_it_come_first(collection):
    shares = [
        match.coverage["brick wall"] for match in scenequery.search(collection, "no brick wall")
    ]
    assert max(shares[: len(shares) // 3]) <= min(shares[-len(shares) // 3 :])


def test_distinct_keeps_the_best_of_each_set_of_near_copies(backbone, tmp_path, cli):
    backbone("mobilenet")
    from skimage import data

    for name, copies in (("astronaut", 4), ("coffee", 2), ("rocket", 1)):
        photo = Image.fromarray(getattr(data, name)())
        for copy in range(copies):
            photo.crop((4 * copy, 0, *photo.size)).save(tmp_path / f"{name}-{copy}.jpg")
    printed = cli("search", tmp_path, "sky 0-100%", "--distinct", "--csv").stdout
    counts = {
        Path(row["path"]).name: row["stands_for"] for row in csv.DictReader(io.StringIO(printed))
    }
    assert counts == {"astronaut-0.jpg": "4", "coffee-0.jpg": "2", "rocket-0.jpg": "1"}
    assert names(scenequery.search(tmp_path, "sky 0-100%", distinct=True, top=2)) == {
        "astronaut-0.jpg",
        "coffee-0.jpg",
    }


@pytest.mark.parametrize("most_compared", [10_000, 100])
def test_copies_are_found_among_many_and_a_burst_needs_less_likeness(monkeypatch, most_compared):
    monkeypatch.setattr(distinct, "BLOCK", 50)
    monkeypatch.setattr(distinct, "MOST_COMPARED", most_compared)
    random = np.random.default_rng(0)
    looks = np.tile(random.normal(0, 20, (200, 128)), (2, 1))
    looks[1] = looks[0] + random.normal(0, 20, 128)
    taken = np.full(400, np.datetime64("NaT", "s"))
    assert len({*distinct.leaders_of(looks, taken, np.arange(400))}) == 201
    taken[:2] = np.array(["2020-01-01T12:00:00", "2020-01-01T12:00:02"], "M8[s]")
    leaders = distinct.leaders_of(looks, taken, np.arange(400))
    assert leaders[:3].tolist() == [0, 0, 2] and leaders[202:].tolist() == list(range(2, 200))


def test_similar_leaves_by_the_same_doors_as_search(cli, collection, model_file, tmp_path):
    similar = "similar", collection.folder, "000.jpg", "--model", model_file
    files = "--html", tmp_path / "a.html", "--link-to", tmp_path / "links"
    done = cli(*similar, "--min-rank", 0, "--csv", *files)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert (
        rows
        and all(float(row["rank"]) >= 0 for row in rows)
        and f"{len(rows)} rank above 0" in done.stderr
    )
    assert (
        (tmp_path / "a.html").read_text().count("<figure>")
        == len(rows)
        == len([*(tmp_path / "links").iterdir()])
    )
    assert cli(*similar, "--top", 1, "-0").stdout == rows[0]["path"] + "\0"
