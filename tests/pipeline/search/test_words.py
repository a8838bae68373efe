"""The built-in vocabulary, wherever concepts work."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

import scenequery
from scenequery import Collection, Model, SceneQueryError
from scenequery.pipeline.reports.demo import write_demo_photos
from scenequery.pipeline.teaching.paintings import Painting, put_painting


@pytest.fixture(scope="module")
def samples(backbone, tmp_path_factory):
    backbone("mobilenet")
    return write_demo_photos(tmp_path_factory.mktemp("samples"))


@pytest.fixture
def library(samples):
    library = Collection(samples)
    library.update()
    return library


def photos_in(answer):
    return {path.rpartition("/")[2].partition("-")[0] for path in answer.paths}


def shares(library, *sums):
    return np.array(library.coverage([names.split(" + ") for names in sums])) / 655.35


@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_a_built_in_model_has_a_thousand_measured_words(name):
    model = Model.load(name)
    entries = scenequery.words(model=model)
    assert len(entries) >= 1000 and {entry.against for entry in entries} == {"masks", "teacher"}
    assert sum(entry.quality >= 0.2 for entry in entries) > len(entries) / 2
    assert "model-labelled" in model.card["about"] and len(model.featured) == 8
    assert not [
        s for s in model.card["sources"] if s.endswith("test") or s.startswith(("msrc", "camvid"))
    ]
    asked = "beach mountains food dog landscapes forest cars people ocean couch vehicle vegetation"
    assert all(map(model.lexicon.meaning, asked.split()))


def test_words_find_their_photos_with_a_forecast(library):
    for query, photo in (
        ("cats >30%", "chelsea"),
        ("motorbike >20%", "motorcycle_left"),
        ("flowers >10%", "flower"),
    ):
        answer = scenequery.search(library, query)
        assert photos_in(answer) == {photo} and answer.forecast.precision_interval


def test_a_general_word_covers_its_kinds_and_a_sum_counts_no_pixel_twice(library):
    cat, animal, both, person, dressed = shares(
        library, "cat", "animal", "cat + animal", "person", "person + jacket"
    )
    assert (animal >= cat).all() and cat.max() > 50 and (both == animal).all()
    assert (dressed >= person).all() and (
        dressed <= person + shares(library, "jacket")[0] + 0.01
    ).all()


def test_a_word_costs_one_column_and_opens_no_photo(library, home, decoded):
    scenequery.search(library, "dog >10%, no people")
    assert len(list(home.glob("index/columns/*/*.column"))) == 2 and decoded == []


def test_exports_keep_eight_columns_and_take_words_and_sums(library):
    def header(**options):
        scenequery.export(library, text := io.StringIO(), **options)
        return next(csv.reader(io.StringIO(text.getvalue())))

    assert header()[1:9] == ["sky", "tree", "grass", "water", "building", "road", "person", "snow"]
    assert header(concepts="dogs, cat + bird") == ["path", "dog", "cat + bird"]


def test_teaching_starts_from_the_words_own_guess(library):
    row = int(shares(library, "cat")[0].argmax())
    assert library.teach("cats").look(row).guess.mean() > 0.5


def test_a_concept_that_was_taught_before_it_was_a_word_keeps_its_meaning(
    library, samples, tmp_path
):
    row = int(shares(library, "flower")[0].argmax())
    [digest], mask = (
        library.catalogue.digests_of([row]),
        library.teach("flower").look(row).guess >= 0.5,
    )
    library.labels.note_model("cat", library.model, correction=False)
    with library.labels.file.writing() as connection:
        put_painting(connection, "cat", Painting(digest, mask.tobytes(), False, "a.jpg"))
    (other := tmp_path / "other").mkdir()
    for path in {*samples.iterdir()} - {samples / library.paths([row])[0]}:
        shutil.copy(path, other)
    answer = scenequery.search(other, "cat >20%")
    assert answer.plan["taught"] == ["cat"] and photos_in(answer) == {"flower"}


def test_a_second_look_is_bounded_and_kept(library, backbone, decoded):
    backbone("dinov2")
    answer = scenequery.search(library, "sky 20-50%", second_look="accurate")
    assert 0 < answer.as_dict()["looked_again"] == len(decoded) <= len(library) // 5
    decoded.clear()
    again = scenequery.search(library, "sky 20-50%", second_look="accurate")
    assert (list(again), again.forecast, decoded) == (list(answer), answer.forecast, [])
    with pytest.raises(SceneQueryError, match="another model"):
        scenequery.search(library, "sky", second_look="fast")


def test_the_words_command(cli):
    listed = json.loads(cli("words", "Dogs", "--json").stdout)["words"]
    assert listed[0]["word"] == "dog" and "animal" in listed[0]["kind_of"] and len(listed) > 5
    assert "--words" in cli("words", "xylograph").stderr
