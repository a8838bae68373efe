"""A feedback loop's answers: saving them, taking them back and doubting them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import scenequery
from scenequery import Collection, FeedbackLoop, SceneQueryError
from scenequery.cli import app
from scenequery.features.packing import pack_embeddings
from scenequery.pipeline.search.feedback.examples import current_example

FIXTURES = Path(__file__).parents[2] / "fixtures"
QUERY = "sky 20-30%"
KINDS = 10


@pytest.fixture
def made_up(collection):
    """Makes a collection of embeddings alone, in which a row's kind is its last digit."""

    def make(count, spread=0.7):
        random, rows = np.random.default_rng(0), np.arange(count)
        centres = random.normal(size=(KINDS, 128))[rows % KINDS]
        catalogue = replace(
            collection.catalogue,
            digests=random.integers(0, 2**63, (count, 2), np.uint64),
            embeddings=pack_embeddings(centres + random.normal(0, spread, centres.shape)),
            name_text=np.frombuffer("".join(f"{row:05}" for row in rows).encode(), np.uint8),
            name_spans=np.c_[rows, rows + 1] * 5,
        )
        return SimpleNamespace(
            catalogue=catalogue, folder=collection.folder, model=collection.model
        )

    return make


def answered(collection, rows):
    """A search for row 0's kind, with true answers about these rows."""
    loop = FeedbackLoop(collection, [0])
    for row in rows:
        loop.label(row, row % KINDS == 0)
    return loop


def state(loop):
    return loop.ranks().tolist(), loop.questions(), loop.doubted(99)


def rows_of(images):
    return [image.row for image in images]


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


def test_nos_alone_presume_nothing_relevant(collection):
    loop = scenequery.similar(collection, where="sky >10%")
    found, before = rows_of(loop.results(99)), loop.ranks()
    loop.label(found[0], False)
    points = collection.catalogue.embeddings[found] / 127
    expected = before - (points @ points[0]).clip(0, 1)
    np.testing.assert_allclose(loop.ranks()[1:], expected[1:], atol=0.002)


def test_a_no_on_a_copy_of_the_example_leaves_the_example(collection):
    shutil.copy(collection.folder / "000.jpg", copy := collection.folder / "copy.jpg")
    collection.update()
    loop = scenequery.similar(collection, "000.jpg")
    (first, *others), questions = loop.results(99), loop.questions(99)
    assert first.path == str(copy) and first.row not in rows_of(questions)
    loop.label(copy, False)
    assert loop.results(99) == [*others, replace(first, rank=-1)]
    assert loop.questions(99) == questions


@pytest.mark.parametrize("strategy", ["default", "uncertain"])
def test_a_session_goes_on_when_its_only_yes_becomes_a_no(collection, strategy):
    loop = scenequery.similar(collection, relevant="004.jpg", strategy=strategy)
    loop.label("004.jpg", False)
    assert len(loop.ask()) == 8 and loop.results(99)[-1].row == 4


def test_questions_change_nothing_and_leave_out_what_they_are_told_to(collection):
    loop = scenequery.similar(collection, "000.jpg")
    first = loop.questions()
    others = loop.questions(99, collection.catalogue.digests_of(rows_of(first)))
    assert sorted(rows_of(first + others)) == list(range(1, 70))
    assert loop.questions() == first == loop.ask() != loop.ask()


def test_undo_gives_back_the_questions_that_followed(collection):
    loop = scenequery.similar(collection, "000.jpg")
    batch = rows_of(loop.ask())
    for row in batch:
        loop.label(row, row % 2 == 0)
    following = loop.ask()
    loop.undo()
    loop.label(batch[-1], batch[-1] % 2 == 0)
    assert loop.ask() == following

    loop.undo()
    loop.undo()
    loop.label(batch[0], None)
    assert set(range(1, 70)) - set(rows_of(loop.ask(99))) == set(batch[1:-2])


@pytest.mark.parametrize("examples", [[0], []])
def test_a_large_ranking_owes_nothing_to_its_history(made_up, examples):
    collection = made_up(6000, spread=2)
    loop, states = FeedbackLoop(collection, examples), []
    # The Yeses leave the example's kind, and with it the first shortlist.
    answers = [(1, True), (10, False), (11, True), (21, True), (20, False), (2, True), (30, False)]
    for row, relevant in answers:
        loop.label(row, relevant)
        states.append(state(loop))
    assert np.mean([row % KINDS == 1 for row in rows_of(loop.results(100))]) > 0.9

    replayed = FeedbackLoop(collection, examples)
    for example in reversed(loop.labels.values()):
        replayed.label(example, example.relevant)
    assert state(replayed) == states.pop()
    while states:
        loop.undo()
        assert state(loop) == states.pop()


def test_an_answer_outlasts_its_image_and_its_features(collection):
    loop = scenequery.similar(collection, "000.jpg")
    example = loop.example("005.jpg")
    assert example == loop.example(5)
    assert current_example(collection, replace(example, embedding=b""), "others") == example
    (collection.folder / "005.jpg").unlink()
    collection.update()
    loop = scenequery.similar(collection, "000.jpg")
    before = loop.ranks()
    loop.label(example, True)
    assert len(loop.ranks()) == 69 and (loop.ranks() != before).any()


@pytest.mark.parametrize("count", [300, 2000])
@pytest.mark.parametrize(("row", "slip"), [(50, False), (51, True)])
def test_a_contradicted_answer_is_doubted_until_it_is_given_again(
    made_up, tmp_path, count, row, slip
):
    loop, sign = answered(collection := made_up(count), range(1, 41)), 1 if slip else -1
    assert not loop.doubted()
    loop.label(row, slip)
    [doubted], in_doubt = loop.doubted(), loop.ranks()
    assert doubted.row == row and 0 < sign * doubted.rank < 0.5
    assert set(in_doubt[1:41]) == {1, -1}

    loop.label(row, slip)
    assert not loop.doubted() and loop.ranks()[row] == sign
    assert sign * (loop.ranks()[row + KINDS] - in_doubt[row + KINDS]) > 0
    loop.save(tmp_path / "loop.json")
    assert state(FeedbackLoop.load(tmp_path / "loop.json", collection)) == state(loop)

    loop.undo()
    assert loop.doubted() == [doubted]
    for relevant in (slip, None, slip):
        loop.label(row, relevant)
    assert loop.doubted() == [doubted]


def test_yeses_on_a_second_kind_bear_each_other_out(made_up):
    loop = answered(made_up(300), [10, 20, 2, 3, 4, 5, 6])
    for row in (1, 11, 21):
        loop.label(row, True)
    assert not loop.doubted() and (loop.ranks()[1::KINDS] > 0).all()


def test_the_first_yes_after_many_nos_is_not_doubted(made_up):
    loop = FeedbackLoop(made_up(300))
    for row in range(1, 11):
        loop.label(row, row == 10)
    assert not loop.doubted() and {row % KINDS for row in rows_of(loop.results())} == {0}


@pytest.mark.parametrize("saved", [False, True])
def test_a_mark_is_confirmed_by_giving_it_twice_not_by_repeating_the_command(
    collection, model_file, tmp_path, capsys, saved
):
    loop = scenequery.similar(collection, "000.jpg")
    ranked = [image.path for image in loop.results(99)]
    slip = ranked[0]
    command = ["similar", collection.folder, "000.jpg", "--model", model_file]
    command += ["--session", tmp_path / "loop.json"] if saved else []
    command += [f"--relevant={path}" for path in ranked[1:5]]
    command += [f"--irrelevant={path}" for path in [*ranked[-5:], slip]]

    def run(*more):
        app.main([*map(str, command), *more], standalone_mode=False)
        return capsys.readouterr()

    def doubted(*more):
        return [entry["path"] for entry in json.loads(run("--json", *more).out)["doubted"]]

    assert doubted()[0] == slip
    assert f"confirm it:\n  {slip}\n" in run().err
    assert slip not in doubted(f"--irrelevant={slip}")
    assert (slip in doubted()) != saved
