"""Checking an answer by saying yes or no."""

import csv
import io
import json
import os

import pytest
from scenes import mask_of, write_dataset

import scenequery
from scenequery import SceneQueryError
from scenequery.pipeline.search.replies import read_answers

QUERY = "sky 20-40%"
CLEAN = {"a.jpg": True, "b, c.jpg": False}


def truthful(paths, dataset):
    return {path: 0.2 <= (mask_of(dataset, path) == 0).mean() <= 0.4 for path in paths}


@pytest.mark.parametrize(
    "text",
    [
        'path,match\na.jpg,yes\n"b, c.jpg",no\n',
        "\ufeffPath;Match\r\n\r\na.jpg; YES \r\nb, c.jpg;No\r\nd.jpg;\r\n;\r\n",
        "My answers\nnote\tmatch\tpath\nx\tTRUE\ta.jpg\n\t0\tb, c.jpg\n",
        'a.jpg,y\n"b, c.jpg",n\na.jpg,1',
    ],
)
def test_a_file_as_people_save_it(text, tmp_path):
    (file := tmp_path / "answers.csv").write_bytes(text.encode())
    assert read_answers(file) == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [("path,match\na.jpg,maybe", "line 2.*'maybe'"), ("a.jpg,yes\na.jpg,no", "both")],
)
def test_what_cannot_be_read_is_named(text, cause, tmp_path):
    (file := tmp_path / "answers.csv").write_text(text)
    with pytest.raises(SceneQueryError, match=cause):
        read_answers(file)


def test_an_answered_image_is_placed_as_answered_and_not_asked_again(collection):
    first = scenequery.search(collection, QUERY, ask=70)
    best, worst = first.paths[0], collection.paths(first.outlook.ranking.order[-1:])[0]
    said = {best: False, os.path.basename(worst): True, "deleted.jpg": True}
    for options in ({}, {"goal": "precision"}, {"goal": "recall"}):
        answer = scenequery.search(collection, QUERY, answers=said, ask=70, **options)
        assert answer.paths[0] == worst and best not in answer.paths
    assert {*answer.questions} == {*first.questions} - {best, worst}
    assert "deleted.jpg" in answer.notes()[-1]
    with pytest.raises(SceneQueryError, match="No answer is about"):
        scenequery.search(collection, QUERY, answers={"elsewhere.jpg": True})


def test_answers_give_a_forecast_where_there_was_none(held_out, tmp_path):
    model = scenequery.train(write_dataset(tmp_path / "few", 4, seed=3), preset="classic")
    first = scenequery.search(held_out / "images", QUERY, model=model, ask=20)
    assert "--ask" in first.forecast.reason and len({*first.questions}) == 20
    answer = scenequery.search(first.collection, QUERY, answers=truthful(first.questions, held_out))
    right = list(truthful(answer.paths, held_out).values())
    low, high = answer.forecast.precision_interval
    assert low <= sum(right) / len(right) <= high


def test_the_printed_form_can_be_filled_in_and_given_back(
    cli, collection, held_out, model_file, tmp_path
):
    search, file = ("search", collection.folder, QUERY, "--model", model_file), tmp_path / "a.csv"
    file.write_text("path,match\n")
    form = cli(*search, "--ask", 5, "--answers", file, "--html", tmp_path / "a.html").stdout
    paths = [row["path"] for row in csv.DictReader(io.StringIO(form))]
    assert (tmp_path / "a.html").read_text().count("<figure>") == len(paths) == 5
    said = truthful(paths, held_out)
    file.write_text("".join(f"{path},{'yes' if yes else 'no'}\n" for path, yes in said.items()))
    reply = json.loads(cli(*search, "--ask", 5, "--answers", file, "--json").stdout)
    found = {result["path"] for result in reply["results"]}
    assert {path: path in found for path in said} == said
    assert len(reply["questions"]) == 5 and not {*reply["questions"]} & {*said}


def test_a_saved_loop_keeps_the_answers_that_confine_it(collection, tmp_path):
    refused = scenequery.search(collection, QUERY).paths[0]
    answer = scenequery.search(collection, QUERY, answers={refused: False})
    scenequery.FeedbackLoop(collection, where=answer).save(tmp_path / "loop.json")
    resumed = scenequery.FeedbackLoop.load(tmp_path / "loop.json", collection)
    assert {image.path for image in resumed.results(70)} == {*answer.paths}
