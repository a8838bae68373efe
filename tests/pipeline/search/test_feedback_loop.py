"""Saving and resuming a feedback loop."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import scenequery
from scenequery import Collection, FeedbackLoop, SceneQueryError

FIXTURES = Path(__file__).parents[2] / "fixtures"
QUERY = "sky 20-30%"


@pytest.mark.parametrize(
    "options",
    [
        {"goal": "recall"},
        {"method": "plain"},
        {"top": 30},
        {"goal": "precision", "min_recall": 0.1},
        {"method": "stage2", "distribution": np.r_[9900, np.ones(100)]},
    ],
)
def test_a_resumed_loop_searches_as_it_did(collection, photos, tmp_path, options):
    answer = scenequery.search(collection, QUERY, **options)
    assert answer.paths != scenequery.search(collection, QUERY).paths
    scenequery.similar(collection, where=answer).save(path := tmp_path / "loop.json")
    resumed = scenequery.similar(collection, where=answer, resume=path)
    assert [image.path for image in resumed.results(99)] == answer.paths
    assert resumed.scope.options.keys() == options.keys()

    resumed.save(path)
    shutil.copytree(photos, collection.folder / "more")
    collection.update()
    grown = [image.path for image in FeedbackLoop.load(path, collection).results(99)]
    assert grown == scenequery.search(collection, QUERY, **options).paths


def test_arguments_that_contradict_a_saved_loop_are_refused(collection, tmp_path):
    saved = {"images": ["000.jpg", "001.jpg"], "where": QUERY, "strategy": "rocchio"}
    scenequery.similar(collection, **saved).save(path := tmp_path / "loop.json")
    assert scenequery.similar(collection, resume=path, **saved).strategy == "rocchio"
    for other in (
        {"images": "000.jpg"},
        {"images": "002.jpg"},
        {"strategy": "default"},
        {"where": "grass"},
        {"where": scenequery.search(collection, QUERY, goal="recall")},
    ):
        with pytest.raises(SceneQueryError, match="holds another search"):
            scenequery.similar(collection, resume=path, **other)


def test_an_answer_about_other_images_is_refused(collection, photos, model):
    with pytest.raises(SceneQueryError, match="other images"):
        scenequery.similar(collection, where=scenequery.search(photos, "grass", model=model))
    answer = scenequery.search(collection.folder, QUERY, model=model)
    assert len(scenequery.similar(collection, where=answer).ranks()) == len(answer)


def test_one_path_is_one_label_and_a_row_must_exist(collection):
    loop = scenequery.similar(collection, relevant="004.jpg", irrelevant=Path("005.jpg"))
    first, *_, last = (Path(image.path).name for image in loop.results(99))
    assert (first, last) == ("004.jpg", "005.jpg")
    with pytest.raises(SceneQueryError, match="no row -1"):
        loop.label(-1, True)


def test_a_format_1_loop_opens_whole(tmp_path):
    photos = shutil.copytree(FIXTURES / "format-1/photos", tmp_path / "photos")
    collection = Collection(photos, FIXTURES / "format-1/model.safetensors")
    collection.update()
    path = Path(shutil.copy(FIXTURES / "outputs-1/loop.json", tmp_path))
    before, loop = json.loads(path.read_text()), FeedbackLoop.load(path, collection)
    loop.save(path)
    after = json.loads(path.read_text())
    assert after["settings"] == before["settings"] | {"search": {}}
    assert all(after[key] == before[key] for key in ("queries", "labels", "asked"))
    ranks = {Path(image.path).name: image.rank for image in loop.results()}
    assert ranks == pytest.approx({"001.jpg": -0.5792, "003.jpg": -0.9864, "002.jpg": -1}, abs=0.01)
    assert [Path(image.path).name for image in loop.ask()] == ["003.jpg"]


def test_damaged_and_newer_loops_get_a_clear_message(collection, tmp_path):
    whole, path = (FIXTURES / "outputs-1/loop.json").read_text(), tmp_path / "loop.json"
    for text, message in ((whole[:-9], "damaged"), ("[]", "damaged"), ('{"format": 3}', "newer")):
        path.write_text(text)
        with pytest.raises(SceneQueryError, match=message):
            FeedbackLoop.load(path, collection)
